"""Fits the voice experts, and scores speakers whom they have not heard, for the fusion to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from carmood.bundle import Part
from carmood.corpora.clips import Clip, deal
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.training.cache import digest, examples_digest, remember
from carmood.training.examples import Examples
from carmood.training.experts import expert_digest, fit_expert, vote_on
from carmood.training.extraction import Extracted, extract, features_of
from carmood.training.recipe import ExpertRecipe, Recipe
from carmood.voice.experts import expert_class


@dataclass(frozen=True)
class HeldOut:
    """One row for each utterance of a held-out speaker."""

    clips: list[Clip]
    seconds: np.ndarray
    drives: np.ndarray
    #: Expert -> (rows, classes), NaN where it had nothing to judge.
    scores: dict[str, np.ndarray]
    contrasts: dict[str, np.ndarray]


def fit_experts(
    recipe: Recipe,
    clips: Sequence[Clip],
    classes: tuple[str, ...],
    parts: dict[str, Part],
    cache: Path,
    dev: Sequence[Clip] = (),
) -> tuple[dict[str, Part], HeldOut]:
    """Each expert's part, fitted on all `clips`, and its votes on `dev`, or without that on each fold of speakers.

    `parts` holds the detector and the trunk.
    """
    kinds = {expert.title: expert_class(expert.kind).extractor for expert in recipe.experts}
    copies = {each.title: recipe.cabin.copies if each.copies is None else each.copies for each in recipe.experts}
    fewest = min(copies.values())

    def heard(clips: Sequence[Clip], titles: Sequence[str], copies: int) -> Extracted:
        features = features_of((kinds[title] for title in titles), parts.get("trunk"))
        detector = parts["detector"] if recipe.cutting == "detector" else None
        cabin = replace(recipe.cabin, copies=copies)
        return extract(clips, features, cache, detector=detector, cabin=cabin, seed=recipe.seed)

    shared = heard(clips, list(kinds), fewest)
    if len(set(shared.labels(classes))) < 2 or len(set(shared.speakers)) < 2:
        raise CarmoodError("too few of the clips hold speech: two emotions and two speakers are needed at least")
    scored = heard(dev, list(kinds), fewest) if dev else shared
    folds = [set(scored.speakers)] if dev else deal(clips, recipe.folds)
    masks = [np.isin(scored.speakers, list(fold)) for fold in folds]

    fitted, scores, contrasts = {}, {}, {}
    for expert in recipe.experts:
        title = expert.title
        own = shared if copies[title] == fewest else heard(clips, [title], copies[title])
        examples, asked = own.examples(kinds[title], classes, recipe.shares), scored.examples(kinds[title], classes)
        if expert.corpora:
            examples = examples.select(np.isin(examples.corpora, expert.corpora))
        fit = partial(_fit, expert, recipe.seed, cache)
        fitted[title], votes = fit(examples), []
        for fold, mask in zip(track(folds, f"{title}: folds"), masks, strict=True):
            part = fitted[title] if dev else fit(examples.select(~np.isin(examples.speakers, list(fold))))
            votes.append(vote_on(expert.kind, part, asked.select(mask)))
        scores[title], contrasts[title] = np.concatenate(votes, axis=1)
    rows = np.concatenate([np.flatnonzero(mask) for mask in masks])
    return fitted, HeldOut(
        [scored.clips[row] for row in rows], scored.seconds[rows], scored.drives[rows], scores, contrasts
    )


def _fit(expert: ExpertRecipe, seed: int, cache: Path, examples: Examples) -> Part:
    key = digest(examples_digest(examples), expert_digest(expert.kind), expert.options, seed)
    return remember(
        cache / f"{expert.kind}-{key}.npz", partial(fit_expert, expert.kind, examples, seed=seed, **expert.options)
    )
