"""Stretches of consecutive frames."""

import numpy as np


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): where each stretch of True starts and ends."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
