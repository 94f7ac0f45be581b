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
from carmood.training.fusion.logistic import fit_voice_fusion
from carmood.training.fusion.mood import fit_mood
from carmood.training.fusion.pairs import fit_fusion
from carmood.training.heads import anchored
from carmood.training.recipe import Recipe

#: The share of the plain scores in what the mood model hears. They tell more of a new voice, and contrasts of a change.
PLAIN = 0.5
log = logging.getLogger(__name__)


def fit_fusions(recipe: Recipe, classes: tuple[str, ...], held_out: HeldOut, parts: dict[str, Part]) -> dict[str, Part]:
    """The parts `voice`, `contrast`, `mood` and `fusion`."""
    heard = held_out.heard
    kept = (heard.labels(classes) >= 0) & np.isfinite([each[:, 0] for each in held_out.scores.values()]).any(axis=0)
    labels, drives = heard.labels(classes)[kept], heard.drives[kept]
    weights = row_weights([heard.clips[row] for row in np.flatnonzero(kept)], recipe.shares) * heard.seconds[kept]
    rows = Examples([], labels, drives, classes, drives=drives, weights=weights)
    alone = {name: each[kept] for name, each in held_out.scores.items()}
    relative = {name: anchored(each[kept], rows, recipe.seed) for name, each in held_out.contrasts.items()}
    # A left-out corpus takes classes and a sound of its own with it, so its biases are not those of the next one.
    boost, biased = {expert.title: expert.boost for expert in recipe.experts}, isinstance(recipe.held_out, str)
    plain, contrast = (
        fit_voice_fusion(scores, labels, weights=weights, boost=boost, biased=biased) for scores in (alone, relative)
    )
    voice = fuse_rows(plain, alone)
    for name, scores in (alone | {"fused": voice}).items():
        log.info("%s: %.1f %% UAR on held-out utterances", name, 100 * uar(labels, np.nan_to_num(scores).argmax(1)))

    class_of = {name: target for name in EMOTIONS if (target := recipe.labels.get(name, name)) in classes}
    words = {name: part for name, part in parts.items() if name.startswith("words_")}
    fusion = fit_fusion(voice, labels, classes, words_parts=words, class_of=class_of, seed=recipe.seed)
    # An expert that a fold lacks counts as silent, so that all rows are on the scale of the whole team.
    own, compared = (
        fuse_rows(part, {name: np.nan_to_num(each) for name, each in votes.items()})
        for part, votes in ((plain, held_out.scores), (contrast, held_out.contrasts))
    )
    mood = fit_mood(heard, compared + PLAIN * (own - compared), classes) | {"plain": np.array(PLAIN)}
    return {"voice": plain, "contrast": contrast, "mood": mood, "fusion": fusion}
