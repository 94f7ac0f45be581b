"""An utterance as a short vector that tells who speaks in any mood, and the odds that two are of one person."""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.onnx import open_model
from carmood.sound.utterance import Utterance
from carmood.speakers.timbre import Recurrent, supervector, unit

#: A vector is a unit vector of each of these lengths, one for each description of the voice, and then its agitation.
CEPSTRAL, RECURRENT = 79, 48
#: Odds beyond 3000 to 1 are more than the speakers that were measured can vouch for.
LIMIT = 8.0


class Voiceprints:
    """Vectors may be averaged, each by its seconds. A mean's weight is its seconds over `voices.UTTERANCE_S`."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._model = open_model(part)

    def __call__(self, utterance: Utterance) -> np.ndarray:
        return project(self._part, supervector(self._part, utterance.mel), utterance.features(self._recurrent))

    def _recurrent(self) -> Recurrent:
        return Recurrent(self._model, self._part["bands"])

    def log_ratio(self, a: np.ndarray, a_weight: float, b: np.ndarray, b_weight: float) -> float:
        """The natural log of how much likelier two means from one cabin are if they are of one person than of two."""
        return float(np.clip(evidence(a, a_weight, b, b_weight) @ self._part["calibration"], -LIMIT, LIMIT))


def project(part: Part, supervectors: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """The descriptions of an utterance, or rows of them -> (..., CEPSTRAL + RECURRENT + 1)."""

    def mapped(name: str, rows: np.ndarray) -> np.ndarray:
        return rows @ part[name][:-1] + part[name][-1]

    agitation = mapped("agitation", np.concatenate((supervectors, embeddings), axis=-1)).clip(0, 1)
    pieces = unit(mapped("cepstral", supervectors)), unit(mapped("recurrent", embeddings)), agitation
    return np.concatenate(pieces, axis=-1)


def evidence(a: np.ndarray, a_weight: np.ndarray | float, b: np.ndarray, b_weight: np.ndarray | float) -> np.ndarray:
    """(..., 12): the terms that the log-ratio is a weighted sum of.

    It is a line in the two cosines, whose slopes and offset depend on how much was heard and in what moods. More
    speech averages noise away but no mood, so `heard` only nears 1. It is 0 without speech, and so is the ratio.
    """
    heard = np.sqrt(a_weight / (a_weight + 1) * b_weight / (b_weight + 1))
    cosines = [(unit(a[..., each]) * unit(b[..., each])).sum(axis=-1) for each in np.s_[:CEPSTRAL, CEPSTRAL:-1]]
    conditions = 1, heard, np.abs(a[..., -1] - b[..., -1]), np.maximum(a[..., -1], b[..., -1])
    return np.array([heard * term * condition for term in (1, *cosines) for condition in conditions]).T
