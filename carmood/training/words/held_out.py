"""Word scores of texts that a network did not train on, under simulated recognition.

They are stored in the bundle, so that the fusion can be fitted for any classes without a text corpus.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from carmood.bundle import Part
from carmood.corpora.texts import Text
from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.words.network import BeliefNetwork, Slot
from carmood.words.spotter import UNKNOWN

#: About what fits into one utterance.
_MAX_WORDS = 16
_ROWS_PER_EMOTION = 500
_NEUTRAL_ROWS_PER_CORPUS = 400
_WORD_ERROR_RATE = 0.35


def held_out_scores(network: BeliefNetwork, texts: Sequence[Text], rng: np.random.Generator) -> Part:
    """Each text as heard rightly, and each neutral text also with wrong words in it."""
    counts = Counter(word for text in texts for word in text.words)
    # Flattening the frequencies draws more telling words than a recogniser's errors hold.
    odds = np.array(list(counts.values())) ** 0.75
    wrong = rng.choice(list(counts), 10_000, p=odds / odds.sum()).tolist()
    taken: Counter[str] = Counter()
    rows = []
    for index in rng.permutation(len(texts)):
        words, label, corpus = texts[index]
        neutral = EMOTIONS[label] == NEUTRAL
        group, most = (corpus, _NEUTRAL_ROWS_PER_CORPUS) if neutral else (EMOTIONS[label], _ROWS_PER_EMOTION)
        if not 0 < len(words) <= _MAX_WORDS or taken[group] == most:
            continue
        taken[group] += 1
        rows.append((network.infer([_heard(word, rng, doubt=0.15) for word in words]), label, False))
        if neutral:
            slots = [
                _heard(wrong[rng.integers(len(wrong))], rng, doubt=0.7)
                if rng.random() < _WORD_ERROR_RATE
                else _heard(word, rng, doubt=0.15)
                for word in words
            ]
            rows.append((network.infer(slots), label, True))
    scores, labels, misheard = zip(*rows, strict=True)
    return {
        "held_out_scores": np.array(scores, np.float16),
        "held_out_labels": np.array(labels, np.int8),
        "held_out_misheard": np.array(misheard),
    }


def _heard(word: str, rng: np.random.Generator, *, doubt: float) -> Slot:
    """`doubt` is the chance that the recogniser's hypotheses disagree about the word."""
    confidence = rng.uniform(0.2, 0.8) if rng.random() < doubt else rng.uniform(0.9, 0.99)
    return [((word,), confidence), ((UNKNOWN,), 1 - confidence)]
