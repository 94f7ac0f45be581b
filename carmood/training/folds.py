"""Fits the voice experts, and scores speakers whom they have not heard, for the fusion to learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from carmood import __version__
from carmood.bundle import Part, load_bundle
from carmood.corpora.clips import Clip
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.training.cache import code_digest, digest, files_digest, part_digest, remember, sound_digest
from carmood.training.encoder.head import embed, fit_head
from carmood.training.examples import Examples
from carmood.training.features import Extracted, cabin_digest, extract
from carmood.training.papers.experts import fit_expert, score_examples
from carmood.training.recipe import ExpertRecipe, Recipe
from carmood.voice.encoder import head_scores
from carmood.voice.experts import expert_class


@dataclass(frozen=True)
class HeldOut:
    """One row for each utterance of a held-out speaker."""

    clips: list[Clip]
    seconds: np.ndarray
    #: Expert -> (rows, classes), NaN where it had nothing to judge.
    scores: dict[str, np.ndarray]


def deal(clips: Sequence[Clip], folds: int) -> list[set[str]]:
    """The speakers of each fold, dealt in turn so that each corpus and sex is spread evenly."""
    speakers = list(dict.fromkeys(group for *_, group in sorted((c.corpus, c.sex, c.group) for c in clips)))
    return [set(speakers[fold::folds]) for fold in range(min(folds, len(speakers)))]


def row_weights(clips: Sequence[Clip], shares: dict[str, float]) -> np.ndarray:
    """Weights that sum to 1: each corpus by its share (by size where not given), and its classes alike within it."""
    sizes = Counter(clip.corpus for clip in clips)
    cells = Counter((clip.corpus, clip.emotion) for clip in clips)
    kinds = Counter(corpus for corpus, _ in cells)
    share = {corpus: shares.get(corpus, size / len(clips)) / kinds[corpus] for corpus, size in sizes.items()}
    weights = np.array([share[clip.corpus] / cells[clip.corpus, clip.emotion] for clip in clips])
    return weights / weights.sum()


def data_digest(recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...]) -> str:
    sources = files_digest(clip.path for clip in clips), cabin_digest(recipe.cabin)
    labels = [(clip.emotion, clip.group, clip.corpus, clip.sex) for clip in clips]
    return digest(__version__, sources, labels, classes, recipe.folds, recipe.seed)


def fit_experts(
    recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], detector: Part, cache: Path
) -> tuple[dict[str, Part], HeldOut]:
    """Each expert's part, fitted on all clips, and the out-of-fold scores."""
    folds = deal(clips, recipe.folds)
    finetuned = [expert for expert in recipe.experts if expert.kind == "encoder" and recipe.finetune]
    others = [expert for expert in recipe.experts if expert not in finetuned]
    # Fine-tuning once for each fold would take too long, so with it only the first fold is held out.
    folds = folds[:1] if finetuned else folds
    features_of = partial(extract, detector=detector, folder=cache, cabin=recipe.cabin, seed=recipe.seed)
    extracted = features_of(clips, kinds=[expert_class(expert.kind).extractor for expert in recipe.experts])
    if len(set(extracted.labels(classes))) < 2 or len(set(extracted.speakers)) < 2:
        raise CarmoodError("too few of the clips hold speech: two emotions and two speakers are needed at least")
    masks = [np.isin(extracted.speakers, list(fold)) for fold in folds]
    rows = np.concatenate([np.flatnonzero(mask) for mask in masks])

    key = digest(
        data_digest(recipe, clips, classes), part_digest(detector), sound_digest(), recipe.cabin.copies, len(folds)
    )
    parts, scores = {}, {}
    for expert in others:
        parts[expert.title], scores[expert.title] = _cross_fit(expert, recipe, extracted, classes, masks, cache, key)
    for expert in finetuned:
        from carmood.training.encoder.finetune import finetune

        early, parts[expert.title] = finetune(recipe, clips, classes, folds[0], cache)
        examples = extracted.examples(expert_class(expert.kind).extractor, classes).select(masks[0])
        path = cache / f"encoder-scores-{digest(key, part_digest(early))}.npz"
        scores[expert.title] = remember(path, partial(_score, expert.kind, early, examples))["scores"]
    ordered = {expert.title: scores[expert.title] for expert in recipe.experts}
    return parts, HeldOut([extracted.clips[row] for row in rows], extracted.seconds[rows], ordered)


def _cross_fit(
    expert: ExpertRecipe,
    recipe: Recipe,
    extracted: Extracted,
    classes: tuple[str, ...],
    masks: list[np.ndarray],
    cache: Path,
    key: str,
) -> tuple[Part, np.ndarray]:
    runtime = expert_class(expert.kind)
    examples = extracted.examples(runtime.extractor, classes)
    key = digest(key, expert.kind, expert.options, code_digest(runtime, runtime.extractor, fit_expert))
    if expert.kind == "encoder":
        # The shipped encoder under a new last layer, which needs no torch.
        shipped = load_bundle().parts["encoder"]
        path = cache / f"embeddings-{digest(key, part_digest(shipped))}.npz"
        embeddings = remember(path, partial(embed, shipped, examples.features))["embeddings"]
        heads = [fit_head(embeddings[~mask], examples.labels[~mask], len(classes)) for mask in masks]
        held = [head_scores(head, embeddings[mask]) for head, mask in zip(heads, masks, strict=True)]
        return shipped | fit_head(embeddings, examples.labels, len(classes)), np.concatenate(held)

    def fit(chosen: Examples) -> Part:
        return fit_expert(expert.kind, chosen, seed=recipe.seed, **expert.options)

    def held_out(mask: np.ndarray) -> Part:
        return _score(expert.kind, fit(examples.select(~mask)), examples.select(mask))

    held = [
        remember(cache / f"{expert.kind}-{key}-{fold}.npz", partial(held_out, mask))["scores"]
        for fold, mask in enumerate(track(masks, f"{expert.title}: folds"))
    ]
    return remember(cache / f"{expert.kind}-{key}.npz", partial(fit, examples)), np.concatenate(held)


def _score(kind: str, part: Part, examples: Examples) -> Part:
    return {"scores": score_examples(kind, part, examples)}
