"""Fitting the multi-layer perceptron: back-propagation of cross-entropy, with Adam steps.

scikit-learn's MLPClassifier takes no soft targets, and keeps its rate constant under Adam.
"""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax

_BATCH = 128
_CHECK_EVERY = 20
#: The learning rate falls from this to zero in a straight line.
_FIRST_RATE = 0.01
#: How much of the gradient's first and second moments each step keeps (Kingma and Ba, 2014).
_BETA_1, _BETA_2 = 0.9, 0.999


def fit_mlp(
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    hidden: int = 100,
    weights: np.ndarray | None = None,
    seed: int = 0,
    steps: int = 3000,
    decay: float = 1e-4,
    validation: np.ndarray | None = None,
) -> Part:
    """Fit the arrays that `mlp_log_probabilities` runs on raw `inputs` (rows, features).

    `targets` are labels (rows,) or probabilities (rows, classes), and `weights` say how much each row counts.
    The rows in the mask `validation` are not fitted: they choose the step whose weights are kept.
    """
    rng = np.random.default_rng(seed)
    soft = (np.eye(targets.max() + 1)[targets] if targets.ndim == 1 else targets).astype(np.float32)
    counts = np.ones(len(soft)) if weights is None else np.asarray(weights, float)
    held = np.zeros(len(soft), bool) if validation is None else validation
    mean, spread = inputs[~held].mean(axis=0), inputs[~held].std(axis=0)
    spread = np.where(spread > 1e-8, spread, 1.0)
    scaled = ((inputs - mean) / spread).astype(np.float32)

    width, classes = scaled.shape[1], soft.shape[1]
    start = [
        rng.normal(0, width**-0.5, (width, hidden)),
        np.zeros(hidden),
        np.zeros((hidden, classes)),
        np.zeros(classes),
    ]
    net = [array.astype(np.float32) for array in start]
    first, second = ([np.zeros_like(array) for array in net] for _ in range(2))

    def forward(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Zero-centred units learn faster; `_fold` rewrites them as sigmoids.
        units = np.tanh(scaled[rows] @ net[0] + net[1])
        return units, log_softmax(units @ net[2] + net[3])

    best, best_loss = net, np.inf
    batches = rng.choice(np.flatnonzero(~held), (steps, _BATCH), p=counts[~held] / counts[~held].sum())
    for step, rows in enumerate(batches, 1):
        units, outputs = forward(rows)
        error = (np.exp(outputs) - soft[rows]) / _BATCH
        back = error @ net[2].T * (1 - units**2)
        gradients = [
            scaled[rows].T @ back + decay * net[0],
            back.sum(0),
            units.T @ error + decay * net[2],
            error.sum(0),
        ]
        rate = _FIRST_RATE * (1 - (step - 1) / steps) * np.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step)
        for i, gradient in enumerate(gradients):
            first[i] = _BETA_1 * first[i] + (1 - _BETA_1) * gradient
            second[i] = _BETA_2 * second[i] + (1 - _BETA_2) * gradient**2
            net[i] -= rate * first[i] / (np.sqrt(second[i]) + 1e-8)
        if held.any() and step % _CHECK_EVERY == 0:
            loss = -counts[held] @ (soft[held] * forward(held)[1]).sum(axis=1)
            if loss < best_loss:
                best, best_loss = [array.copy() for array in net], loss
    return _fold(best, mean, spread)


def _fold(net: list[np.ndarray], mean: np.ndarray, spread: np.ndarray) -> Part:
    """Take the input scaling into the weights, and use tanh(x) = 2 sigmoid(2x) - 1."""
    return {
        "hidden_weights": 2.0 * net[0].astype(float) / spread[:, None],
        "hidden_bias": 2.0 * (net[1] - (mean / spread) @ net[0].astype(float)),
        "output_weights": 2.0 * net[2].astype(float),
        "output_bias": net[3] - net[2].astype(float).sum(axis=0),
    }
