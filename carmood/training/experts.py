"""Fitting any expert by its kind."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.errors import CarmoodError
from carmood.training.cache import code_digest
from carmood.training.encoder.fit import fit_encoder
from carmood.training.examples import Examples
from carmood.training.papers import mixtures, static
from carmood.voice.expert import Vote
from carmood.voice.experts import expert_class

#: Each takes examples in which every class occurs, a seed, and its options as keywords.
_FITTERS: dict[str, Callable[..., Part]] = {
    "encoder": fit_encoder,
    "cepstral_gmm": mixtures.fit_cepstral_gmm,
    "prosody_gmm": mixtures.fit_prosody_gmm,
    "prosody_ubm": mixtures.fit_prosody_ubm,
    "supervector_svm": mixtures.fit_supervector_svm,
    "nearest_mean": static.fit_nearest_mean,
    "nearest_neighbours": static.fit_nearest_neighbours,
    "static_gmm": static.fit_static_gmm,
    "static_mlp": static.fit_static_mlp,
    "static_svm": static.fit_static_svm,
    "svm_mlp": static.fit_svm_mlp,
    "svm_tree": static.fit_svm_tree,
}


def check_options(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options in their own types. An unknown kind, an unknown option or a value out of range is refused."""
    if kind not in _FITTERS:
        raise CarmoodError(f"there is no expert of kind '{kind}' to fit; the kinds are {', '.join(_FITTERS)}")
    parameters = inspect.signature(_FITTERS[kind]).parameters.values()
    known = {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}
    checked = {}
    for name, value in options.items():
        if name not in known:
            raise CarmoodError(f"{kind} has no option '{name}'; its options are {', '.join(known) or 'none'}")
        try:
            checked[name] = msgspec.convert(value, known[name])
        except msgspec.ValidationError as error:
            raise CarmoodError(f"option '{name}' of {kind} cannot be {value!r}: {error}") from error
    return checked


def fit_expert(kind: str, examples: Examples, *context: object, seed: int = 0, **options: Any) -> Part:
    """The part that `expert_class(kind)` runs. Utterances without features, and classes without any, are left out."""
    options = check_options(kind, options)
    usable = examples.select(np.array([len(rows) > (kind == "encoder") for rows in examples.features], bool))
    seen = np.bincount(usable.labels, minlength=len(examples.classes)) > 0
    if seen.sum() < 2:
        return {"seen": seen}
    names = tuple(name for name, occurs in zip(examples.classes, seen, strict=True) if occurs)
    compact = replace(usable, labels=(np.cumsum(seen) - 1)[usable.labels], classes=names)
    return _FITTERS[kind](compact, seed, *context, **options) | {"seen": seen}


def expert_digest(kind: str) -> str:
    """Changes with the code that fits this kind."""
    return code_digest(_FITTERS[kind], expert_class(kind))


def vote_on(kind: str, part: Part, examples: Examples) -> np.ndarray:
    """(2, utterances, classes): scores and contrasts as the monitor would get them; NaN where the expert abstains."""
    expert = expert_class(kind)(part)
    votes = np.full((2, len(examples.labels), len(examples.classes)), np.nan)
    for row, features in enumerate(examples.features):
        if isinstance(vote := expert.score(features), Vote):
            votes[:, row] = vote.scores, vote.compared
    return votes


def score_examples(kind: str, part: Part, examples: Examples) -> np.ndarray:
    return vote_on(kind, part, examples)[0]
