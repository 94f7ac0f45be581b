"""Schuller's seven classifiers (section 4) of the 33 static features."""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.gmm import Mixtures
from carmood.classifiers.mlp import mlp_log_probabilities
from carmood.classifiers.neighbours import vote
from carmood.classifiers.svm import descend, squared_distances, svm_distances
from carmood.sound.statics import Statics
from carmood.voice.classical import ClassicalExpert


def standardise(part: Part, rows: np.ndarray) -> np.ndarray:
    """Freed of the training mean and divided by its deviation. The limit keeps one wild feature from deciding."""
    return np.clip((rows - part["centre"]) / part["spread"], -4, 4).astype(np.float32)


class _StaticExpert(ClassicalExpert):
    extractor = Statics

    def _classify(self, row: np.ndarray) -> np.ndarray:
        """(1, 33) standardised -> (1, seen classes)."""
        raise NotImplementedError

    def _score_seen(self, features: np.ndarray) -> np.ndarray:
        return self._classify(standardise(self._part, features))[0]


class NearestMean(_StaticExpert):
    """The paper's kMeans: the Euclidean distance to each class's mean."""

    def _classify(self, row: np.ndarray) -> np.ndarray:
        return -0.5 * squared_distances(row, self._part["class_means"])


class NearestNeighbours(_StaticExpert):
    """kNN. Its scores are what its decision turned out to mean on speakers that it had not heard."""

    def _classify(self, row: np.ndarray) -> np.ndarray:
        part = self._part
        return part["confidences"][vote(row, part["references"], part["labels"], int(part["neighbours"]))]


class StaticGmm(_StaticExpert):
    def _prepare(self, part: Part) -> None:
        self._mixtures = Mixtures(part)

    def _classify(self, row: np.ndarray) -> np.ndarray:
        return self._mixtures.log_likelihoods(row)


class StaticMlp(_StaticExpert):
    def _classify(self, row: np.ndarray) -> np.ndarray:
        return mlp_log_probabilities(self._part, row)


class StaticSvm(_StaticExpert):
    """Each class against all others."""

    def _classify(self, row: np.ndarray) -> np.ndarray:
        return svm_distances(self._part, row)


class SvmMlp(_StaticExpert):
    """The distances of those machines, fed to an MLP."""

    def _classify(self, row: np.ndarray) -> np.ndarray:
        return mlp_log_probabilities(self._part, svm_distances(self._part, row))


class SvmTree(_StaticExpert):
    """The paper's ML-SVM: two-way decisions until one class is left. Its scores come as those of kNN do."""

    def _classify(self, row: np.ndarray) -> np.ndarray:
        return self._part["confidences"][descend(self._part["sides"], svm_distances(self._part, row))]
