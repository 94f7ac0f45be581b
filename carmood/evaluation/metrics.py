"""The measures of a classifier. Labels are class indices, and recalls are fractions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

#: The prediction for a clip in which no speech was found. It is always wrong.
NO_SPEECH = -1


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes + 1) counts: a row for each true class, and a last column for `NO_SPEECH`."""
    counts = np.zeros((classes, classes + 1), int)
    np.add.at(counts, (np.asarray(truth, int), np.asarray(predicted, int)), 1)
    return counts


def _recalls(counts: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.diagonal(counts, axis1=-2, axis2=-1) / counts.sum(axis=-1)


def _class_count(truth: np.ndarray, predicted: np.ndarray) -> int:
    return int(max(np.max(truth), np.max(predicted))) + 1


def class_recalls(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(classes,), NaN for a class without clips."""
    return _recalls(confusion(truth, predicted, classes))


def uar(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Unweighted average recall, over the classes that have clips."""
    return float(np.nanmean(class_recalls(truth, predicted, _class_count(truth, predicted))))


def weighted_recall(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of clips that are right."""
    return float(np.mean(np.asarray(truth) == np.asarray(predicted)))


def speaker_intervals(
    truth: np.ndarray, predicted: np.ndarray, speakers: Sequence[str] | np.ndarray, *, draws: int = 2000
) -> tuple[tuple[float, float], tuple[float, float]] | None:
    """95 % intervals of the UAR and the weighted recall, or None with fewer than two speakers.

    Speakers are resampled, not clips, since one speaker's errors go together. The width is the bootstrap's standard
    error times Student's t, because percentiles of a bootstrap over a handful of speakers are far too narrow.
    """
    truth, predicted = np.asarray(truth, int), np.asarray(predicted, int)
    names, speaker = np.unique(speakers, return_inverse=True)
    if (count := len(names)) < 2:
        return None
    clips, right = np.zeros((2, count, truth.max() + 1))
    np.add.at(clips, (speaker, truth), 1)
    np.add.at(right, (speaker, truth), truth == predicted)
    picks = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=draws)
    clips, right = picks @ clips, picks @ right
    with np.errstate(invalid="ignore"):
        unweighted = np.nanmean(right / clips, axis=1)
    factor = stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1))

    def around(value: float, resampled: np.ndarray) -> tuple[float, float]:
        half = float(factor * resampled.std())
        return max(value - half, 0.0), min(value + half, 1.0)

    weighted = right.sum(axis=1) / clips.sum(axis=1)
    return around(uar(truth, predicted), unweighted), around(weighted_recall(truth, predicted), weighted)


def calibration_error(truth: np.ndarray, probabilities: np.ndarray, *, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between top probability and accuracy, in bins of equal width."""
    confidence = probabilities.max(axis=1)
    right = probabilities.argmax(axis=1) == truth
    gaps = np.bincount(np.minimum((confidence * bins).astype(int), bins - 1), weights=confidence - right)
    return float(np.abs(gaps).sum() / len(confidence))
