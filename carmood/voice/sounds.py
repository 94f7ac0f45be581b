"""What an utterance is: speech, a song, a scream, laughter or some other sound."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax
from carmood.sound.melody import melody_cues
from carmood.sound.utterance import Utterance

Kind = Literal["speech", "song", "scream", "laughter", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)
#: These need a probability above their entry in the part's `thresholds`, and are tried in this order.
GUARDED: tuple[Kind, ...] = ("scream", "laughter", "speech")
#: The tokens that the second layer sees, from its own: a third of a second.
CONTEXT = np.array([-4, -2, 0, 2, 4])


class Sound(NamedTuple):
    kind: Kind
    probability: float


class Sounds:
    """Two rectified layers over the trunk's tokens and the melody's cues, pooled over time."""

    def __init__(self, part: Part) -> None:
        self._part = part

    def __call__(self, tokens: np.ndarray, utterance: Utterance) -> Sound:
        return self.decide(self.probabilities(tokens, melody_cues(utterance)))

    def probabilities(self, tokens: np.ndarray, cues: np.ndarray) -> np.ndarray:
        """(count, width) and (count, CUES) -> (kinds,)."""
        first = np.maximum(self._layer("first", np.hstack((tokens, cues))), 0)
        around = first[(np.arange(len(first))[:, None] + CONTEXT).clip(0, len(first) - 1)]
        second = np.maximum(self._layer("second", around.reshape(len(first), -1)), 0)
        pooled = np.concatenate((first.mean(axis=0), second.mean(axis=0), second.max(axis=0)))
        return np.exp(log_softmax(self._layer("output", pooled)))

    def decide(self, probabilities: np.ndarray) -> Sound:
        of = dict(zip(KINDS, probabilities.tolist(), strict=True))
        passed = (kind for kind, least in zip(GUARDED, self._part["thresholds"], strict=True) if of[kind] > least)
        kind = next(passed, None) or ("song" if of["song"] > of["other"] + of["scream"] + of["laughter"] else "other")
        return Sound(kind, of[kind])

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        """A layer's last row is its bias."""
        return inputs @ self._part[name][:-1] + self._part[name][-1]
