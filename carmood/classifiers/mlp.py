"""Schuller's multi-layer perceptron (section 4.3): one sigmoid hidden layer under a softmax."""

import numpy as np

from carmood.bundle import Part


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's costs ten times as much on one short vector."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def log_sum_exp(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """-inf for no scores."""
    return np.logaddexp.reduce(scores, axis=axis)


def mlp_log_probabilities(part: Part, inputs: np.ndarray) -> np.ndarray:
    """(..., inputs) -> (..., classes)."""
    # The sigmoid as a tanh, which cannot overflow.
    hidden = 0.5 + 0.5 * np.tanh(0.5 * (inputs @ part["hidden_weights"] + part["hidden_bias"]))
    return log_softmax(hidden @ part["output_weights"] + part["output_bias"])
