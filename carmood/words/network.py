"""The belief network of Schuller's section 5: words, super-words, phrases, super-phrases and one root per emotion.

Each root is a noisy AND of the super-phrases Q, so that, up to a factor that all roots share,

    P(root e) = P(e) * E[ prod over Q of P(e | Q) / P(e) ],    P(e | Q) ~ P(e) * exp(weight(Q, e) * length factor)

where the expectation is over the uncertain words. docs/words.md describes the layers.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from carmood.bundle import Bundle, Part
from carmood.config import WordsSettings
from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.errors import CarmoodError
from carmood.words.phrase_file import Lexicon, read_lexicon
from carmood.words.spotter import START, Context, Spotter, SuperPhrase

#: Uncertain evidence on one word node: each reading with its probability, the likeliest first. They sum to 1.
#: A reading is usually one word, but may be none or several.
Slot = list[tuple[tuple[str, ...], float]]

_LISTED_WEIGHT = 4.0
#: A denial speaks against its feeling, and for the one that it leaves.
_DENIED_WEIGHT = 1.5
_INSTEAD_WEIGHT = 1.5
_UNIT = dict(zip(EMOTIONS, np.eye(len(EMOTIONS)), strict=True))


def certain(words: Sequence[str]) -> list[Slot]:
    return [[((word,), 1.0)] for word in words]


def length_factor(words: int) -> float:
    """One word says more in a short utterance than in a long one."""
    return (10 / max(words, 4)) ** 0.5


def listed_weights(phrase: SuperPhrase) -> np.ndarray:
    """What the phrase file alone says about a phrase. Plainly denied joy is mild sadness, and other denials calm."""
    named = _UNIT[phrase.emotion or NEUTRAL]
    if phrase.negated:
        instead = _UNIT["sadness" if phrase.emotion == "joy" and not phrase.distant else NEUTRAL]
        return _INSTEAD_WEIGHT * instead - _DENIED_WEIGHT * named
    return _LISTED_WEIGHT * named


def phrase_key(phrase: SuperPhrase) -> str:
    """The name under which a part stores what was learnt about a phrase."""
    return f"{'-' * phrase.negated}{phrase.emotion + ':' if phrase.emotion else ''}{' '.join(phrase.words)}"


class BeliefNetwork:
    def __init__(self, part: Part, lexicon: Lexicon) -> None:
        self.spotter = Spotter(lexicon)
        #: The words of one super-word share a row.
        self._rows = dict(zip(part["keys"].tobytes().decode().split("\n"), part["rows"].tolist(), strict=True))
        self._weights = part["weights"] * part["weight_step"]
        self.prior = part["prior"].astype(float)
        self._step = lru_cache(maxsize=4096)(self._compute_step)
        self._ratio = lru_cache(maxsize=4096)(self._compute_ratio)

    def weights(self, phrase: SuperPhrase) -> np.ndarray:
        """(7,) log-odds that a super-phrase adds."""
        row = self._rows.get(phrase_key(phrase))
        learnt = np.zeros(len(EMOTIONS)) if row is None else self._weights[row]
        return phrase.extent * (learnt + listed_weights(phrase) if phrase.emotion else learnt)

    def infer(self, slots: Sequence[Slot]) -> np.ndarray:
        """(7,) the roots' beliefs, normalised. The forward pass sums over every reading exactly."""
        factor = length_factor(sum(len(slot[0][0]) for slot in slots))
        beliefs = {START: self.prior}
        for slot in slots:
            following: dict[Context, np.ndarray] = {}
            for context, belief in beliefs.items():
                for words, probability in slot:
                    after, ratio = self._step(context, words, factor, False)
                    share = belief * ratio * probability
                    following[after] = following[after] + share if after in following else share
            # A common scale keeps long texts within the range of a float.
            scale = np.max(list(following.values()))
            beliefs = {context: belief / scale for context, belief in following.items()}
        roots = np.sum(
            [belief * self._step(context, (), factor, True)[1] for context, belief in beliefs.items()], axis=0
        )
        return roots / roots.sum()

    def _compute_step(
        self, context: Context, words: tuple[str, ...], factor: float, last: bool
    ) -> tuple[Context, np.ndarray | float]:
        after, phrases = self.spotter.read(context, words, last=last)
        ratio: np.ndarray | float = 1.0
        for phrase in phrases:
            if phrase.emotion or phrase_key(phrase) in self._rows:
                ratio = ratio * self._ratio(phrase, factor)
        return after, ratio

    def _compute_ratio(self, phrase: SuperPhrase, factor: float) -> np.ndarray:
        """P(e | Q) / P(e)."""
        odds = np.exp(factor * self.weights(phrase))
        return odds / (odds @ self.prior)


def load_network(bundle: Bundle, settings: WordsSettings) -> BeliefNetwork:
    part = bundle.parts.get(f"words_{settings.language}")
    if part is None:
        raise CarmoodError(
            f"the bundle {bundle.manifest.name} has no words in `{settings.language}`; use another bundle"
        )
    return BeliefNetwork(part, read_lexicon(settings.language, settings.phrases))
