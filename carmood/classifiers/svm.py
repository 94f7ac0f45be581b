"""Support vector machines with a radial basis kernel, several sharing one set of support vectors."""

import numpy as np

from carmood.bundle import Part


def squared_distances(rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    """(rows, d), (references, d) -> (rows, references)."""
    distances = -2 * rows @ references.T
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", references, references)
    return distances


def radial_kernel(rows: np.ndarray, references: np.ndarray, gamma: float) -> np.ndarray:
    return np.exp(-gamma * squared_distances(rows, references))


def svm_distances(part: Part, rows: np.ndarray) -> np.ndarray:
    """(rows, machines): Dumouchel's equation 3."""
    return radial_kernel(rows, part["support"], float(part["gamma"])) @ part["duals"].T + part["biases"]


def descend(sides: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The class that each row of `distances` reaches in a tree of machines.

    `sides` (machines, classes) is 1 or -1 for the classes on either side of a machine, and 0 for those not under it.
    Only one class has no machine against it: the leaf at the end of the chosen path.
    """
    against = np.where(distances >= 0, 1, -1)[:, :, None] * sides < 0
    return against.any(axis=1).argmin(axis=1)
