"""Fits the voice experts, and scores drives that they have not heard, for all that follows them to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path

import numpy as np

from carmood.bundle import Part, load_bundle
from carmood.corpora.clips import Clip, deal
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.training.cache import digest, examples_digest, part_digest, remember
from carmood.training.drives import Style
from carmood.training.examples import Examples
from carmood.training.experts import expert_digest, fit_expert, vote_on
from carmood.training.extraction import Extracted, extract, features_of
from carmood.training.recipe import ExpertRecipe, Recipe, TrunkRecipe
from carmood.voice.experts import expert_class

#: A fold's encoder is tuned for this share of the epochs. More changes little on speech that it has not heard.
FOLD_EPOCHS = 0.4
#: With fewer utterances than this, the fits are done sooner than workers start.
MANY = 1000


@dataclass(frozen=True)
class HeldOut:
    """The utterances, and each expert's votes on them: (utterances, classes), NaN where it had nothing to judge."""

    heard: Extracted
    scores: dict[str, np.ndarray]
    contrasts: dict[str, np.ndarray]


def _styles(copies: int) -> list[Style]:
    return ["clean", *("loud" if copy % 2 else "harsh" for copy in range(copies))]  # type: ignore[list-item]


def fit_experts(
    recipe: Recipe,
    clips: Sequence[Clip],
    scored: Sequence[Clip],
    classes: tuple[str, ...],
    parts: dict[str, Part],
    cache: Path,
) -> tuple[dict[str, Part], HeldOut]:
    """Each expert's part, fitted on `clips`, and its votes on `scored`. `parts` holds the detector and the trunk."""
    kinds = {expert.title: expert_class(expert.kind).extractor for expert in recipe.experts}
    copies = {each.title: recipe.cabin.copies if each.copies is None else each.copies for each in recipe.experts}

    def hear(clips: Sequence[Clip], titles: Sequence[str], styles: Sequence[Style]) -> Extracted:
        features = features_of((kinds[title] for title in titles), parts["trunk"])
        return extract(clips, styles, features, cache, parts["detector"], recipe.cabin, recipe.seed)

    shared = hear(clips, list(kinds), _styles(fewest := min(copies.values())))
    if len(set(shared.labels(classes))) < 2 or len(set(shared.speakers)) < 2:
        raise CarmoodError("too few of the clips hold speech: two emotions and two speakers are needed at least")
    heard = hear(scored, list(kinds), ["usual" if fewest else "clean"])
    folds = _folds(recipe, clips, scored)
    masks = [np.isin(heard.speakers, list(fold)) for fold in folds]

    jobs = {}
    for expert in recipe.experts:
        title = expert.title
        own = shared if copies[title] == fewest else hear(clips, [title], _styles(copies[title]))
        examples, asked = own.examples(kinds[title], classes, recipe.shares), heard.examples(kinds[title], classes)
        if expert.corpora:
            examples = examples.select(np.isin(examples.corpora, expert.corpora))
        for index, (fold, mask) in enumerate(
            [(set(), np.zeros(len(heard.clips), bool)), *zip(folds, masks, strict=True)]
        ):
            known = examples.select(~np.isin(examples.speakers, list(fold)))
            whole = len(known.labels) == len(examples.labels)
            jobs[title, index] = partial(_fit, recipe, expert, cache, known, asked.select(mask), whole=whole)
    with Workers() as workers:
        results = (workers.map if len(shared.clips) > MANY else map)(call, list(jobs.values()))
        done = dict(zip(jobs, track(results, "experts", len(jobs)), strict=True))

    votes = {title: np.full((2, len(heard.clips), len(classes)), np.nan) for title in kinds}
    for title, each in votes.items():
        for index, mask in enumerate(masks, 1):
            each[:, mask] = done[title, index][1]
    scores, contrasts = ({title: each[head] for title, each in votes.items()} for head in (0, 1))
    return {title: done[title, 0][0] for title in kinds}, HeldOut(heard, scores, contrasts)


def _folds(recipe: Recipe, clips: Sequence[Clip], scored: Sequence[Clip]) -> list[set[str]]:
    """The speakers who are left out in turn."""
    if recipe.held_out == "folds":
        return list(map(set, deal(clips, recipe.folds)))
    if recipe.held_out == "dev":
        return [{clip.group for clip in scored}]
    everyone = (*clips, *scored)
    return [{c.group for c in everyone if c.corpus.removesuffix("_intoned") in group} for group in recipe.held_out]


def _fit(
    recipe: Recipe, expert: ExpertRecipe, cache: Path, examples: Examples, asked: Examples, *, whole: bool
) -> tuple[Part, np.ndarray]:
    options, context = dict(expert.options), ()
    if expert.kind == "encoder":
        options["epochs"] = options.get("epochs", 0) * (1 if whole else FOLD_EPOCHS)
        context = cache, recipe.trunk or TrunkRecipe()  # type: ignore[assignment]
    shipped = expert.kind == "encoder" and not options["epochs"] and part_digest(load_bundle().parts["encoder"])
    key = digest(examples_digest(examples), expert_digest(expert.kind), options, recipe.trunk, shipped, recipe.seed)
    fit = partial(fit_expert, expert.kind, examples, *context, seed=recipe.seed, **options)
    part = remember(cache / f"{expert.kind}-{key}.npz", fit)
    path = cache / f"votes-{digest(key, examples_digest(asked))}.npz"
    return part, remember(path, lambda: {"votes": vote_on(expert.kind, part, asked)})["votes"]
