"""Constructed pairs of voice and word scores, and the fusion MLP that is fitted on them.

No corpus has emotional voices saying emotional words, so scores of unrelated clips and texts are put side by side.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.fusion.words import NO_WORDS, fusion_inputs
from carmood.training.mlp import fit_mlp

#: The share of each case. It is our assumption about talk in a car, not a measurement.
MIX = {
    "neutral_wording": 0.48,
    "misheard": 0.20,
    "no_words": 0.10,
    "agreement": 0.10,
    "flat_voice": 0.08,
    "conflict": 0.04,
}
#: The score that words need to confirm a voice, and to overrule one. Questions and small talk often reach 0.7.
_CONFIRMS = 0.5
_OVERRULES = 0.85
#: How much more a pair with such plain words counts: we take drivers to be blunter than the corpora's writers.
_PLAIN_WEIGHT = 6.0


class Pairs(NamedTuple):
    #: (pairs, classes) log-probabilities and (pairs, 7) scores.
    voice: np.ndarray
    words: np.ndarray
    #: (pairs,) the driver's class. In a conflict it is the voice's or the words', with equal chance.
    labels: np.ndarray
    #: (pairs,) keys of `MIX`.
    cases: np.ndarray
    #: (pairs,) whether the words plainly tell the label.
    told: np.ndarray


def construct_pairs(
    voice: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    *,
    words_parts: Mapping[str, Part],
    class_of: Mapping[str, str],
    mix: Mapping[str, float] = MIX,
    count: int = 60_000,
    half: int | None = None,
    seed: int = 0,
) -> Pairs:
    """Pair rows of `voice` with the held-out scores in `words_parts`; `half`, 0 or 1, picks disjoint halves of those.

    `class_of` maps emotions to classes. A case that the classes do not allow, such as a flat voice without a neutral
    class, is left out.
    """
    rng = np.random.default_rng(seed)
    scores, emotions, misheard = _held_out(words_parts, half)
    class_index = np.array([classes.index(class_of[name]) if name in class_of else -1 for name in EMOTIONS])
    neutral = EMOTIONS.index(NEUTRAL)
    meant, calm = class_index[emotions], class_index[neutral]
    support = (class_index[scores.argmax(axis=1)] == meant) * scores.max(axis=1)
    emotional = (meant >= 0) & (meant != calm)
    voiced = emotional & np.isin(meant, labels)
    text_pools = {
        "neutral_wording": (emotions == neutral) & ~misheard,
        "misheard": misheard,
        "no_words": emotions == neutral,
        "agreement": voiced,
        "flat_voice": emotional & (labels == calm).any(),
        "conflict": emotional & (labels != calm).any(),
    }

    def draw(pool: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
        """Rows of the pool, with each of their groups equally likely."""
        rows = np.flatnonzero(pool)
        odds = 1 / np.bincount(groups[rows])[groups[rows]]
        return rng.choice(rows, size, p=odds / odds.sum())

    built = []
    for case, share in mix.items():
        size = round(count * share / sum(mix.values()))
        if not size or not text_pools[case].any():
            continue
        texts = draw(text_pools[case], emotions, size)
        if case == "agreement":
            clips = np.zeros(size, int)
            for label in np.unique(meant[texts]):
                clips[meant[texts] == label] = draw(labels == label, labels, (meant[texts] == label).sum())
        else:
            clip_pools = {"flat_voice": labels == calm, "conflict": labels != calm}
            clips = draw(clip_pools.get(case, labels >= 0), labels, size)
        by_words = rng.random(size) < {"agreement": 1.0, "flat_voice": 1.0, "conflict": 0.5}.get(case, 0.0)
        words = np.tile(NO_WORDS, (size, 1)) if case == "no_words" else scores[texts]
        truth = np.where(by_words, meant[texts], labels[clips])
        told = by_words & (support[texts] > (_CONFIRMS if case == "agreement" else _OVERRULES))
        built.append((voice[clips], words, truth, np.full(size, case), told))
    return Pairs(*(np.concatenate(column) for column in zip(*built, strict=True)))


def _held_out(words_parts: Mapping[str, Part], half: int | None) -> tuple[np.ndarray, ...]:
    scores, labels, misheard = (
        np.concatenate(
            [
                np.array_split(part[f"held_out_{name}"], 1 if half is None else 2)[half or 0]
                for part in words_parts.values()
            ]
        )
        for name in ("scores", "labels", "misheard")
    )
    return scores.astype(float), labels.astype(int), misheard


def fit_fusion(
    voice: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    *,
    words_parts: Mapping[str, Part],
    class_of: Mapping[str, str],
    mix: Mapping[str, float] = MIX,
    half: int | None = None,
    seed: int = 0,
) -> Part:
    """The bundle part `fusion`, from calibrated out-of-fold log-probabilities (clips, classes) of the voice."""
    pairs = construct_pairs(
        voice, labels, classes, words_parts=words_parts, class_of=class_of, mix=mix, half=half, seed=seed
    )
    # Where the words do not tell, the right answer is the voice's own, which is the last output.
    targets = np.eye(len(classes) + 1)[np.where(pairs.told, pairs.labels, len(classes))]
    plain = np.isin(pairs.cases, ("agreement", "flat_voice", "conflict")) & (pairs.words.max(axis=1) > _OVERRULES)
    weights = np.where(plain & (pairs.told | (pairs.cases == "conflict")), _PLAIN_WEIGHT, 1.0)
    inputs = fusion_inputs(pairs.voice, pairs.words)
    return fit_mlp(inputs, targets, hidden=100, weights=weights, steps=8000, decay=5e-5, seed=seed)
