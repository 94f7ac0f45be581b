import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, recall_score

from carmood.evaluation import metrics


def test_recalls_and_confusion_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([0, 0, 1, 3], 500), rng.integers(metrics.NO_SPEECH, 5, 500)
    assert metrics.uar(truth, predicted) == pytest.approx(
        recall_score(truth, predicted, labels=[0, 1, 3], average="macro")
    )
    expected = confusion_matrix(truth, predicted, labels=[0, 1, 2, 3, 4, metrics.NO_SPEECH])[:-1]
    assert np.array_equal(metrics.confusion(truth, predicted, 5), expected)


def test_the_interval_holds_the_true_recall_about_95_times_in_100_with_five_speakers():
    rng = np.random.default_rng(0)
    speakers, truth = np.repeat(np.arange(5), 40), np.tile([0, 1], 100)
    covered = []
    for _ in range(1500):
        right = rng.random(200) < rng.uniform(0.4, 1, 5)[speakers]
        (low, high), _ = metrics.speaker_intervals(truth, np.where(right, truth, 1 - truth), speakers, draws=200)
        covered.append(low < 0.7 < high)
    assert 0.9 < np.mean(covered) < 0.99


def test_one_speaker_gives_no_interval():
    assert metrics.speaker_intervals([0, 1], [0, 0], ["ada", "ada"]) is None


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = np.array([[0.75, 0.25]] * 4 + [[0.0, 1.0]] * 4)
    assert metrics.calibration_error(np.array([0, 0, 0, 1, 1, 1, 1, 1]), probabilities) == 0
    assert metrics.calibration_error(np.array([0, 0, 0, 0, 1, 1, 0, 0]), probabilities) == pytest.approx(0.375)
