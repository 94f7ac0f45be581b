"""From a recipe and labelled clips to a bundle."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from carmood import __version__
from carmood.bundle import Bundle, Manifest, Part, load_bundle
from carmood.corpora.clips import Clip
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.evaluation.metrics import uar
from carmood.fusion.voice import fuse_voice
from carmood.plumbing.progress import track
from carmood.sources.files import read_audio
from carmood.training.cache import code_digest, digest, files_digest, remember
from carmood.training.features import cabin_digest, cabin_of
from carmood.training.folds import HeldOut, fit_experts, row_weights
from carmood.training.fusion.habits import fit_habits
from carmood.training.fusion.logistic import fit_voice_fusion
from carmood.training.fusion.pairs import fit_fusion
from carmood.training.papers.experts import check_options
from carmood.training.recipe import Recipe, matching

log = logging.getLogger(__name__)

LANGUAGES = ("en", "de")


def build(recipe: Recipe, clips: Sequence[Clip], cache: Path) -> Bundle:
    """Train on `clips`. Finished steps are kept in the folder `cache`, so a second call resumes."""
    classes = recipe.classes_of(clips)
    _check(recipe, clips)
    parts = {"detector": _detector(recipe, clips, cache), **_words(recipe, cache)}
    experts, held_out = fit_experts(recipe, clips, classes, parts["detector"], cache)
    parts |= experts | _fusion(recipe, classes, held_out, parts)
    manifest = Manifest(
        name=recipe.name,
        classes=classes,
        experts={expert.title: expert.kind for expert in recipe.experts},
        training_data=recipe.credits or _describe(clips),
        licence=recipe.licence,
    )
    return Bundle(manifest, parts)


def _check(recipe: Recipe, clips: Sequence[Clip]) -> None:
    """Refuse now what would otherwise fail after long work."""
    for expert in recipe.experts:
        if expert.kind != "encoder":
            check_options(expert.kind, expert.options)
        elif expert.options:
            raise CarmoodError("the encoder takes no options; its settings are in the recipe's [finetune] table")
    matching(recipe.cabin.steady + recipe.cabin.passing)
    if len({clip.group for clip in clips}) < 2:
        raise CarmoodError(
            "all clips are of one speaker, and calibration needs a speaker that the experts have not heard; "
            "add a second one, or name each recording session as a speaker"
        )


def _detector(recipe: Recipe, clips: Sequence[Clip], cache: Path) -> Part:
    if (settings := recipe.detector) is None:
        return load_bundle().parts["detector"]
    from carmood.training.sounds.detector import fit_detector

    def fit() -> Part:
        sounds = [read_audio(clip.path) for clip in track(clips, "detector: reading")]
        return fit_detector(
            sounds, cabin_of(recipe.cabin), hours=settings.hours, epochs=settings.epochs, seed=recipe.seed
        )

    sources = files_digest(clip.path for clip in clips), cabin_digest(recipe.cabin), code_digest(fit_detector)
    return remember(cache / f"detector-{digest(settings, recipe.seed, sources)}.npz", fit)


def _words(recipe: Recipe, cache: Path) -> dict[str, Part]:
    if recipe.text is None:
        return {name: part for name, part in load_bundle().parts.items() if name.startswith("words_")}
    from carmood.training.words.network import fit_words

    key = digest(__version__, files_digest(matching((recipe.text / "*.csv",))), code_digest(fit_words))
    return {
        f"words_{language}": remember(cache / f"words-{language}-{key}.npz", partial(fit_words, recipe.text, language))
        for language in track(LANGUAGES, "words")
    }


def _fusion(recipe: Recipe, classes: tuple[str, ...], held_out: HeldOut, parts: dict[str, Part]) -> dict[str, Part]:
    """Everything that is fitted on scores of speakers whom the experts had not heard."""
    labels = np.array([classes.index(clip.emotion) for clip in held_out.clips])
    boost = {expert.title: expert.boost for expert in recipe.experts}
    weights = row_weights(held_out.clips, recipe.shares) * held_out.seconds
    voice_part = fit_voice_fusion(held_out.scores, labels, weights=weights, boost=boost)
    rows = [{name: scores[row] for name, scores in held_out.scores.items()} for row in range(len(labels))]
    voice = np.array([fuse_voice(voice_part, row) for row in rows])
    for name, scores in (held_out.scores | {"fused": voice}).items():
        log.info("%s: %.1f %% UAR on held-out utterances", name, 100 * uar(labels, np.nan_to_num(scores).argmax(1)))

    class_of = {name: target for name in EMOTIONS if (target := recipe.labels.get(name, name)) in classes}
    words = {name: part for name, part in parts.items() if name.startswith("words_")}
    fusion = fit_fusion(voice, labels, classes, words_parts=words, class_of=class_of, seed=recipe.seed)
    fitted = {"voice": voice_part, "fusion": fusion}
    if habits := fit_habits(held_out.clips, voice):
        fitted["baseline"] = habits
    return fitted


def _describe(clips: Sequence[Clip]) -> tuple[str, ...]:
    counts = Counter(clip.corpus or "own recordings" for clip in clips)
    return tuple(f"{corpus}: {count} clips" for corpus, count in sorted(counts.items()))
