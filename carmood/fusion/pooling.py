"""Several utterances as one."""

from collections.abc import Sequence

import numpy as np

from carmood.classifiers.mlp import log_softmax


def pool_logs(logs: np.ndarray, seconds: Sequence[float] | np.ndarray) -> np.ndarray:
    """Log-probabilities (utterances, classes) -> (classes,): their mean, weighted by duration."""
    return log_softmax(np.average(logs, axis=0, weights=seconds))
