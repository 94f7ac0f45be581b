"""Fitting support vector machines on a kernel matrix, which all machines of one expert share."""

import logging

import numpy as np
from sklearn.svm import SVC

from carmood.training.examples import Examples

#: The kernel matrix grows with the square of the utterances, and takes half a gigabyte at this many.
MOST_UTTERANCES = 8000


def within_limit(examples: Examples, seed: int) -> Examples:
    """At most MOST_UTTERANCES, drawn so that the largest classes are thinned first."""
    count = len(examples.labels)
    if count <= MOST_UTTERANCES:
        return examples
    logging.getLogger(__name__).info("an SVM is fitted on %d of %d utterances", MOST_UTTERANCES, count)
    rng = np.random.default_rng(seed)
    turns = np.empty(count)
    for label in range(len(examples.classes)):
        members = examples.labels == label
        turns[members] = rng.permutation(members.sum())
    return examples.select(np.isin(np.arange(count), turns.argsort(kind="stable")[:MOST_UTTERANCES]))


def against_all(labels: np.ndarray, classes: int) -> np.ndarray:
    """The targets (classes, rows) of one machine for each class."""
    return np.where(labels == np.arange(classes)[:, None], 1, -1)


def fit_svms(gram: np.ndarray, targets: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
    """alpha * y (machines, rows) and b (machines,). `targets` are 1, -1, or 0 for a row that a machine ignores.

    Both sides of a machine weigh the same, because the measure is unweighted recall.
    """
    duals, biases = np.zeros(targets.shape), np.zeros(len(targets))
    for machine, sides in enumerate(targets):
        rows = np.flatnonzero(sides)
        if len(set(sides[rows])) < 2:
            biases[machine] = np.sign(sides.sum())
            continue
        kernel = gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)]
        svm = SVC(C=cost, kernel="precomputed", class_weight="balanced", tol=0.01).fit(kernel, sides[rows])
        duals[machine, rows[svm.support_]], biases[machine] = svm.dual_coef_[0], svm.intercept_[0]
    return duals, biases
