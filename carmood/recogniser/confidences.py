"""Word confidences from an n-best list, for which Vosk gives none."""

import math
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from carmood.words.network import Slot
from carmood.words.spelling import split_words
from carmood.words.spotter import UNKNOWN

#: Texts with their unnormalised log scores, the best first.
Hypotheses = Sequence[tuple[str, float]]

#: Chosen on dev and checked by `python -m tools.measure.words confidences`: how often a word is right that all
#: hypotheses share, when there is one hypothesis and when there are ten.
TRUST = (0.98, 0.84)
#: A rival reading with less of the list behind it is not worth the work of following.
_LEAST_SHARE = 0.1


def word_slots(hypotheses: Hypotheses, language: str) -> list[Slot]:
    """Align the hypotheses with the best one, and give each reading the share of the scores that stands behind it.

    The truth is often in none of them, the more often the longer the list. That chance goes to an unknown word.
    """
    texts = [split_words(text, language) for text, _ in hypotheses]
    odds = [math.exp(score - hypotheses[0][1]) for _, score in hypotheses]
    # Even places are the gaps around the best hypothesis' words.
    shares: list[defaultdict[tuple[str, ...], float]] = [defaultdict(float) for _ in range(2 * len(texts[0]) + 1)]
    for words, weight in zip(texts, odds, strict=True):
        for place, reading in zip(shares, _align(texts[0], words), strict=True):
            place[reading] += weight / sum(odds)
    trust = TRUST[0] + (TRUST[1] - TRUST[0]) * math.log10(len(hypotheses))
    slots = []
    for index, place in enumerate(shares):
        best = next(iter(place))
        slot = [(words, trust * share) for words, share in place.items() if words == best or share >= _LEAST_SHARE]
        rest = 1 - sum(confidence for _, confidence in slot)
        if index % 2:
            slots.append([*slot, ((UNKNOWN,), rest)])
        elif len(slot) > 1:
            slots.append([((), slot[0][1] + rest), *slot[1:]])
    return slots


def _align(best: list[str], other: list[str]) -> list[tuple[str, ...]]:
    """What `other` has in each gap and in place of each word of `best`."""
    readings: list[tuple[str, ...]] = [()] * (2 * len(best) + 1)
    for _, start, stop, other_start, other_stop in SequenceMatcher(None, best, other, autojunk=False).get_opcodes():
        words = other[other_start:other_stop]
        for index, word in zip(range(start, stop), words, strict=False):
            readings[2 * index + 1] = (word,)
        readings[2 * stop] += tuple(words[stop - start :])
    return readings
