"""Dumouchel's systems, all built on Gaussian mixtures."""

from typing import ClassVar

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.gmm import Mixtures
from carmood.sound.cepstra import STATICS, Cepstra
from carmood.sound.syllables import FORMANTS, PITCH, Syllables
from carmood.voice.classical import ClassicalExpert
from carmood.voice.expert import Abstention, Opinion, Scorer


def normalised_cepstra(frames: np.ndarray) -> np.ndarray:
    """Less the utterance's mean cepstrum, which is mostly the microphone, the cabin and the speaker's throat."""
    frames = frames.copy()
    frames[:, : STATICS - 1] -= frames[:, : STATICS - 1].mean(axis=0)
    return frames


def normalised_syllables(syllables: np.ndarray) -> np.ndarray:
    """Pitch and formants against the utterance's own. What is left is the melody, in any speaker's range."""
    syllables, levels = syllables.copy(), [PITCH, FORMANTS, FORMANTS + 1]
    syllables[:, levels] -= np.median(syllables[:, levels], axis=0)
    return syllables


class _MixturePerClass(ClassicalExpert):
    """Equation 2, divided by the length so that one fusion weight suits all lengths."""

    #: Rows added to that length, so that a very short utterance cannot be confident.
    _DOUBT: ClassVar[int]

    def _prepare(self, part: Part) -> None:
        self._mixtures = Mixtures(part)

    def _pool(self, likelihoods: np.ndarray) -> np.ndarray:
        return likelihoods.sum(axis=0, dtype=float) / (len(likelihoods) + self._DOUBT)


class CepstralGmm(_MixturePerClass):
    """One mixture for each class over cepstral frames (section 2.2)."""

    extractor = Cepstra
    _DOUBT = 30

    def _score_seen(self, features: np.ndarray) -> np.ndarray:
        features = normalised_cepstra(features) if self._part.get("normalised") else features
        return self._pool(self._mixtures.log_likelihoods(features))

    def begin(self) -> Scorer:
        if self._part.get("normalised"):  # The mean moves as the utterance grows, and every frame with it.
            return self.score
        scored = np.empty((0, 0), np.float32)
        likelihoods = np.empty((0, self._seen.sum()), np.float32)

        def score(features: np.ndarray) -> Opinion:
            nonlocal scored, likelihoods
            if not self._can_judge(features):
                return Abstention()
            shared = min(len(scored), len(features))
            same = int(np.append((scored[:shared] == features[:shared]).all(axis=1), False).argmin()) if shared else 0
            likelihoods = np.concatenate(
                [likelihoods[:same], self._mixtures.log_likelihoods(features[same:], first=same)]
            )
            scored = features
            return self._for_all_classes(self._pool(likelihoods))

        return score


class ProsodyGmm(_MixturePerClass):
    """One mixture for each class over pseudo-syllables, fitted alone or adapted from a UBM (section 3.2)."""

    extractor = Syllables
    _DOUBT = 3

    def _score_seen(self, features: np.ndarray) -> np.ndarray:
        features = normalised_syllables(features) if self._part.get("normalised") else features
        return self._pool(self._mixtures.log_likelihoods(features[:, self._part["columns"]]))


def supervector(ubm: Mixtures, frames: np.ndarray, relevance: float, variances: bool) -> np.ndarray:
    """Adapted means, scaled so that a dot product is the Kullback-Leibler kernel of equation 5.

    The UBM's own means are subtracted: that moves all vectors alike, which an SVM's bias absorbs. With `variances`,
    the divergence's term for them follows, to second order: w (log ratio)^2 / 2.
    """
    means, adapted = ubm.adapt(frames, relevance)
    shifts = [(means - ubm.means[0]) / np.sqrt(ubm.variances[0])]
    if variances:
        shifts.append(np.log(adapted / ubm.variances[0]) / np.sqrt(2))
    return (np.array(shifts) * np.sqrt(ubm.weights[0])[:, None]).ravel().astype(np.float32)


class SupervectorSvm(ClassicalExpert):
    """Linear SVMs over GMM supervectors (section 2.3), each folded into one normal vector."""

    extractor = Cepstra

    def _prepare(self, part: Part) -> None:
        self._ubm = Mixtures(part)

    def _score_seen(self, features: np.ndarray) -> np.ndarray:
        vector = supervector(self._ubm, features, float(self._part["relevance"]), bool(self._part["with_variances"]))
        return self._part["normals"] @ vector + self._part["biases"]
