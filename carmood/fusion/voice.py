"""The voice experts' scores become one calibrated distribution (Dumouchel's equation 10, for any number of classes)."""

from collections.abc import Mapping

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax

#: The log-probability of a class that training never saw.
UNSEEN = -12.0


def fuse_rows(part: Part, scores: dict[str, np.ndarray]) -> np.ndarray:
    """`fuse_voice` for each row of (rows, classes)."""
    return np.array(
        [fuse_voice(part, dict(zip(scores, row, strict=True))) for row in zip(*scores.values(), strict=True)]
    )


def fuse_voice(part: Part, scores: Mapping[str, np.ndarray | None]) -> np.ndarray:
    """Log-probabilities (classes,) under equal priors. An expert that is missing or None is absent.

    The part has one regression for each of several teams of `experts`, best first. The first whole team is used.
    """
    found = [scores.get(name) for name in part["experts"].tolist()]
    absent = np.array([each is None or not np.isfinite(each).all() for each in found], bool)
    team = (part["teams"] & absent).any(axis=1).argmin()
    total = part["biases"][team].copy()
    for member in np.flatnonzero(part["teams"][team]):
        total += part["weights"][team, member] * found[member]
    result = np.full(len(total), UNSEEN)
    result[part["seen"]] = log_softmax(total[part["seen"]])
    return log_softmax(result)
