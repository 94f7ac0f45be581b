"""From a recipe and labelled clips to a bundle."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from carmood.bundle import Bundle, Manifest, load_bundle
from carmood.corpora.clips import Clip
from carmood.corpora.intonation import construct_surprise
from carmood.errors import CarmoodError
from carmood.training.cache import code_digest, digest, files_digest
from carmood.training.experts import check_options
from carmood.training.folds import fit_experts
from carmood.training.fusion.stages import fit_fusions
from carmood.training.parts import fit_parts
from carmood.training.recipe import Recipe, matching
from carmood.voice.experts import expert_class
from carmood.voice.trunk import Tokens


def build(recipe: Recipe, clips: Sequence[Clip], cache: Path) -> Bundle:
    """Train on `clips`. Finished steps are kept in the folder `cache`, so a second call resumes."""
    classes = recipe.classes_of(clips)
    _check(recipe, clips)
    dev = recipe.clips(recipe.data, ("dev",)) if recipe.held_out != "folds" and recipe.data else []
    dev = [clip for clip in dev if clip.emotion in classes]
    if recipe.held_out == "dev" and not dev:
        raise CarmoodError('the recipe holds out the split `dev`, and no clip is of it; give `held_out = "folds"`')
    parts = fit_parts(recipe, clips, cache)
    sources = [clip for clip in clips if clip.corpus in recipe.intoned and "surprise" in classes]
    folder = (
        cache / f"intoned-{digest(files_digest(c.path for c in sources), code_digest(construct_surprise), recipe.seed)}"
    )
    known = [*clips, *construct_surprise(sources, folder, recipe.seed)]
    experts, held_out = fit_experts(
        recipe, known, dev if recipe.held_out == "dev" else [*clips, *dev], classes, parts, cache
    )
    parts |= experts | fit_fusions(recipe, classes, held_out, parts)
    manifest = Manifest(
        name=recipe.name,
        classes=classes,
        experts={expert.title: expert.kind for expert in recipe.experts},
        training_data=recipe.credits or _describe(clips),
        licence=recipe.licence,
        alerts=recipe.alerts,
        notices=recipe.notices if recipe.borrows_nothing else load_bundle().manifest.notices | recipe.notices,
    )
    return Bundle(manifest, parts)


def _check(recipe: Recipe, clips: Sequence[Clip]) -> None:
    """Refuse now what would otherwise fail after long work."""
    corpora = {clip.corpus for clip in clips}
    groups = () if isinstance(recipe.held_out, str) else recipe.held_out
    named = {
        *recipe.intoned,
        *(corpus for group in groups for corpus in group),
        *(corpus for expert in recipe.experts for corpus in expert.corpora),
    }
    if unknown := sorted(named - corpora - {f"{corpus}_intoned" for corpus in recipe.intoned}):
        raise CarmoodError(f"the recipe names the corpus {unknown[0]}, and no clip is of it")
    for expert in recipe.experts:
        check_options(expert.kind, expert.options)
        if recipe.trunk and expert_class(expert.kind).extractor is Tokens and not expert.options.get("epochs"):
            raise CarmoodError(f"on a new [trunk], {expert.title} must learn anew: give it the option `epochs`")
    if recipe.trunk and not recipe.sounds:
        raise CarmoodError("on a new [trunk], the kinds of sound must be learnt anew: add the table [sounds]")
    matching(
        recipe.cabin.steady
        + recipe.cabin.passing
        + (recipe.sounds.songs + recipe.sounds.others if recipe.sounds else ())
    )
    if len({clip.group for clip in clips}) < 2:
        raise CarmoodError(
            "all clips are of one speaker, and calibration needs a speaker that the experts have not heard; "
            "add a second one, or name each recording session as a speaker"
        )


def _describe(clips: Sequence[Clip]) -> tuple[str, ...]:
    counts = Counter(clip.corpus or "own recordings" for clip in clips)
    return tuple(f"{corpus}: {count} clips" for corpus, count in sorted(counts.items()))
