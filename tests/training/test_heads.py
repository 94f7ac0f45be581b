import numpy as np

from carmood.training.examples import Examples
from carmood.training.heads import anchored, anchors, fit_gaussians

CLASSES = ("anger", "neutral", "surprise")


def accuracy(gaussians, rows, labels):
    *weights, bias = gaussians.discriminant(0.1)
    return np.mean((rows @ weights + bias).argmax(axis=1) == labels)


def test_a_class_that_one_corpus_alone_has_does_not_become_its_detector():
    rng = np.random.default_rng(0)
    labels, corpora = np.r_[np.tile([0, 1], 300), np.tile([0, 1, 2], 100)], np.repeat([0, 1], [600, 300])
    rows = rng.normal(size=(900, 4)) + 4 * np.eye(4)[labels] + 6 * np.outer(corpora, [0, 0, 0, 1])
    gaussians = fit_gaussians(rows, Examples([], labels, corpora, CLASSES, corpora))
    assert np.ptp(gaussians.means[:, 3]) < 0.4
    assert accuracy(gaussians, rng.normal(size=(200, 4)) + np.array([0, 0, 4, 0]), 2) > 0.95


def test_anchoring_takes_out_what_a_speaker_adds_to_everything_they_say():
    rng = np.random.default_rng(0)
    labels, drives = np.tile([0, 1, 2], 300), np.repeat(np.arange(50), 18)
    rows = rng.normal(size=(900, 3)) + 3 * np.eye(3)[labels] + rng.normal(0, 3, (50, 3))[drives]
    examples = Examples([], labels, drives, CLASSES, drives=drives)
    before, after = (accuracy(fit_gaussians(x, examples), x, labels) for x in (rows, anchored(rows, examples, 0)))
    assert after > 0.88 > 0.75 > before


def test_an_utterance_is_never_its_own_anchor():
    found = anchors(np.array([[1.0], [2], [4], [8]]), np.array([True, True, False, True]), np.array([0, 0, 0, 1]), 0)
    np.testing.assert_equal(found.ravel(), [2, 1, 1.5, np.nan])
