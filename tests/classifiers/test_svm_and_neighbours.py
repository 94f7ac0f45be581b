import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from carmood.classifiers.neighbours import vote
from carmood.classifiers.svm import descend, radial_kernel, svm_distances
from carmood.training.examples import Examples
from carmood.training.papers import svm
from carmood.training.papers.static import tree_sides

RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 3, 200)
ROWS = RNG.normal(size=(200, 5)) + np.eye(3, 5)[LABELS]
NEW = RNG.normal(size=(50, 5))


def test_distances_agree_with_scikit_learn():
    duals, biases = svm.fit_svms(radial_kernel(ROWS, ROWS, 0.1), svm.against_all(LABELS, 3), 2.0)
    found = svm_distances({"support": ROWS, "duals": duals, "biases": biases, "gamma": np.array(0.1)}, NEW)
    for label in range(3):
        theirs = SVC(C=2.0, gamma=0.1, class_weight="balanced").fit(ROWS, np.equal(LABELS, label))
        np.testing.assert_allclose(found[:, label], theirs.decision_function(NEW), atol=0.03)


@pytest.mark.parametrize("neighbours", [1, 5])
def test_votes_agree_with_scikit_learn(neighbours):
    theirs = KNeighborsClassifier(neighbours).fit(ROWS, LABELS % 2).predict(NEW)
    np.testing.assert_array_equal(vote(NEW, ROWS, LABELS % 2, neighbours), theirs)


def test_a_tied_vote_goes_to_the_nearest():
    assert vote(np.array([[0.9], [0.1]]), np.array([[0.0], [1.0]]), np.array([0, 1]), 2).tolist() == [1, 0]


def test_the_hardest_classes_are_parted_last():
    confusions = np.eye(5)
    confusions[0, 3], confusions[4, 1], confusions[2, 1] = 0.4, 0.3, 0.1
    splits = [{tuple(np.flatnonzero(row == side)) for side in (1, -1)} for row in tree_sides(confusions)]
    assert splits == [{(0, 3), (1, 2, 4)}, {(2,), (1, 4)}, {(1,), (4,)}, {(0,), (3,)}]


@pytest.mark.parametrize("seed", range(5))
def test_descending_reaches_the_leaf_that_a_walk_from_the_root_does(seed):
    rng = np.random.default_rng(seed)
    sides, distances = tree_sides(rng.random((7, 7))), rng.normal(size=(30, 6))
    for row, leaf in zip(distances, descend(sides, distances), strict=True):
        left = np.ones(7, bool)
        while left.sum() > 1:
            (machine,) = np.flatnonzero(((sides != 0) == left).all(axis=1))
            left = sides[machine] == np.sign(row[machine])
        assert left.argmax() == leaf


def test_too_many_utterances_are_thinned_from_the_largest_class(monkeypatch):
    monkeypatch.setattr(svm, "MOST_UTTERANCES", 50)
    labels = np.repeat([0, 1], [190, 10])
    kept = svm.within_limit(Examples(list(ROWS), labels, labels, ("a", "b")), 0)
    assert np.bincount(kept.labels).tolist() == [40, 10]
