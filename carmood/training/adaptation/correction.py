"""A linear correction to the encoder's scores, fitted to new labels and held back where it would change old results.

The encoder's part keeps the class means and the covariance of its training data's embeddings. They stand in for that
data: the penalty is the mean square by which the correction moves the scores there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax

#: The weight, beside the old data, of how the new utterances vary within a class, which is mostly by speaker.
OWN_SPREAD = 1.0
RIDGE = 0.01
#: A class with fewer utterances than this is filled up with imagined ones.
ENOUGH = 20
#: On a new voice, two emotions lie about this share of their distance in the training data apart.
RESTRAINT = 0.6


@dataclass(frozen=True)
class Rows:
    """Labelled utterances."""

    embeddings: np.ndarray
    #: (utterances, classes) the log-probabilities that the bundle gives their voice.
    logs: np.ndarray
    labels: np.ndarray

    def __getitem__(self, mask: np.ndarray) -> "Rows":
        return Rows(self.embeddings[mask], self.logs[mask], self.labels[mask])


class Correction(NamedTuple):
    """What is added to the log-probabilities: (width, classes) and (classes,)."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, rows: Rows) -> np.ndarray:
        return log_softmax(rows.logs + rows.embeddings @ self.weights + self.bias)


class Corrector:
    def __init__(self, encoder: Part, gain: float) -> None:
        """`gain` is the weight of the encoder's scores in the fusion. It must have been fitted on every class."""
        self._means = encoder["class_means"].astype(float)
        head = gain * (np.vstack((encoder["weights"], encoder["bias"])) + encoder.get("correction", 0)).astype(float)
        self._head, self._bias = head[:-1], head[-1]
        self._within = encoder["covariance"].astype(float)
        self._old = _second_moment(self._means) + np.pad(self._within, (0, 1))

    def fit(self, rows: Rows, cautions: tuple[float, ...]) -> list[Correction]:
        """One correction for each weight of the penalty."""
        classes = len(self._means)
        centres = np.array([rows.embeddings[rows.labels == each].sum(axis=0) for each in range(classes)], float)
        centres /= np.maximum(np.bincount(rows.labels, minlength=classes), 1)[:, None]
        within = rows.embeddings - centres[rows.labels]
        penalty = self._old + OWN_SPREAD * np.pad(within.T @ within / len(within), (0, 1))
        root = np.linalg.cholesky(penalty + RIDGE * np.trace(penalty) / len(penalty) * np.eye(len(penalty)))
        rows, shares = self._filled(rows)
        inputs = solve_triangular(root, np.pad(rows.embeddings, ((0, 0), (0, 1)), constant_values=1).T, lower=True)
        inputs, targets = inputs.T.astype(np.float32), np.eye(classes)[rows.labels]

        def loss(flat: np.ndarray, caution: float) -> tuple[float, np.ndarray]:
            outputs = log_softmax(rows.logs + inputs @ flat.reshape(-1, classes).astype(np.float32))
            slope = inputs.T @ ((np.exp(outputs) - targets) * shares[:, None]).astype(np.float32)
            return caution / 2 * flat @ flat - shares @ (outputs * targets).sum(axis=1), slope.ravel() + caution * flat

        found, flat = [], np.zeros(len(penalty) * classes)
        for caution in cautions:
            flat = minimize(loss, flat, (caution,), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
            matrix = solve_triangular(root.T, flat.reshape(-1, classes))
            found.append(Correction(matrix[:-1], matrix[-1]))
        return found

    def disturbance(self, correction: Correction) -> float:
        """The root mean square, in nats, by which it moves a class's log-probability on the bundle's training data."""
        matrix = np.vstack(correction)
        matrix -= matrix.mean(axis=1, keepdims=True)
        return float(np.sqrt(np.mean(np.sum(matrix * (self._old @ matrix), axis=0))))

    def forgotten(self, correction: Correction) -> float:
        """The recall that it costs on embeddings that are drawn from the bundle's class means and covariance."""
        both = np.hstack((self._head, self._head + correction.weights))
        biases = np.concatenate((self._bias, self._bias + correction.bias))
        noise = np.random.default_rng(0).multivariate_normal(biases, both.T @ self._within @ both, 500, "ignore")
        scores = (self._means @ both + noise[:, None]).reshape(len(noise), len(self._means), 2, -1)
        old, new = (scores.argmax(axis=-1) == np.arange(len(self._means))[:, None]).mean(axis=(0, 1))
        return float(old - new)

    def _filled(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """The rows with their shares, by which all classes weigh alike.

        Calm talk alone would teach that everything in this cabin is calm. So a class that is short of utterances gets
        those of others, moved by the difference between the two classes in the old data.
        """
        counts = np.bincount(rows.labels, minlength=len(self._means))
        parts, shares = [rows], [1 / np.maximum(counts, ENOUGH)[rows.labels]]
        for label in np.flatnonzero(counts < ENOUGH):
            others = rows[np.flatnonzero(rows.labels != label)[:: 1 + len(rows.labels) // 500]]
            if len(others.labels):
                moves = RESTRAINT * (self._means[label] - self._means[others.labels])
                parts.append(
                    Rows(others.embeddings + moves, others.logs + moves @ self._head, np.full(len(moves), label))
                )
                shares.append(np.full(len(moves), (1 - counts[label] / ENOUGH) / len(moves)))
        joined = Rows(
            *(np.concatenate([getattr(each, name) for each in parts]) for name in ("embeddings", "logs", "labels"))
        )
        return joined, np.concatenate(shares) / np.concatenate(shares).sum()


def _second_moment(vectors: np.ndarray) -> np.ndarray:
    """Of the vectors with a 1 appended, which carries the bias."""
    extended = np.pad(vectors, ((0, 0), (0, 1)), constant_values=1)
    return extended.T @ extended / len(extended)
