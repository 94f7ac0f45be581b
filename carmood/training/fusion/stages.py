"""Everything that is fitted on the votes for speakers whom the experts had not heard."""

import logging

import numpy as np

from carmood.bundle import Part
from carmood.emotions import EMOTIONS
from carmood.evaluation.metrics import uar
from carmood.fusion.voice import fuse_rows
from carmood.training.examples import Examples
from carmood.training.extraction import row_weights
from carmood.training.folds import HeldOut
from carmood.training.fusion.habits import fit_habits
from carmood.training.fusion.logistic import chosen_fusion, fit_voice_fusion
from carmood.training.fusion.pairs import fit_fusion
from carmood.training.heads import anchored
from carmood.training.recipe import Recipe

log = logging.getLogger(__name__)


def fit_fusions(recipe: Recipe, classes: tuple[str, ...], held_out: HeldOut, parts: dict[str, Part]) -> dict[str, Part]:
    """The parts `voice` and `fusion` and, where there is neutral speech, `anchored` and `baseline`."""
    labels = np.array([classes.index(clip.emotion) for clip in held_out.clips])
    weights = row_weights(held_out.clips, recipe.shares) * held_out.seconds
    if chosen := {expert.title: expert.weights for expert in recipe.experts if expert.weights}:
        seen = np.bincount(labels, minlength=len(classes)) > 0
        plain, compared = (chosen_fusion({name: both[i] for name, both in chosen.items()}, seen) for i in (0, 1))
    else:
        rows = Examples([], labels, held_out.drives, classes, drives=held_out.drives, weights=weights)
        relative = {name: anchored(each, rows, recipe.seed) for name, each in held_out.contrasts.items()}
        boost = {expert.title: expert.boost for expert in recipe.experts}
        plain, compared = (
            fit_voice_fusion(scores, labels, weights=weights, boost=boost) for scores in (held_out.scores, relative)
        )
    voice = fuse_rows(plain, held_out.scores)
    for name, scores in (held_out.scores | {"fused": voice}).items():
        log.info("%s: %.1f %% UAR on held-out utterances", name, 100 * uar(labels, np.nan_to_num(scores).argmax(1)))

    class_of = {name: target for name in EMOTIONS if (target := recipe.labels.get(name, name)) in classes}
    words = {name: part for name, part in parts.items() if name.startswith("words_")}
    fusion = fit_fusion(voice, labels, classes, words_parts=words, class_of=class_of, seed=recipe.seed)
    fitted = {"voice": plain, "fusion": fusion}
    if habits := fit_habits(held_out.clips, held_out.drives, fuse_rows(compared, held_out.contrasts)):
        fitted |= {"anchored": compared, "baseline": habits}
    return fitted
