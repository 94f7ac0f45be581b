"""The k-nearest-neighbours vote."""

import numpy as np

from carmood.classifiers.svm import squared_distances


def vote(rows: np.ndarray, references: np.ndarray, labels: np.ndarray, neighbours: int) -> np.ndarray:
    """The majority label among each row's nearest references. A tie goes to the class with the nearest of them."""
    distances = squared_distances(rows, references)
    count = min(neighbours, len(references))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1)
    votes = labels[np.take_along_axis(nearest, order, axis=1)]
    totals = (votes[:, :, None] == np.arange(labels.max() + 1)).sum(axis=1)
    return votes[np.arange(len(rows)), np.take_along_axis(totals, votes, axis=1).argmax(axis=1)]
