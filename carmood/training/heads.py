"""Linear heads over embeddings: shrinkage discriminant analysis, without and with the speaker's anchor."""

from typing import NamedTuple

import numpy as np

from carmood.emotions import NEUTRAL
from carmood.training.examples import Examples

#: The neutral utterances that make an anchor.
ANCHOR_UTTERANCES = 5
#: The share of a speaker's neutral offset that their emotional speech has too.
ANCHOR_SHARE = 0.8


class Gaussians(NamedTuple):
    """A mean for each class (classes, width), and the covariance that they share."""

    means: np.ndarray
    covariance: np.ndarray

    def discriminant(self, shrinkage: float) -> np.ndarray:
        """Weights over a bias, (width + 1, classes), whose scores are log-likelihoods but for a constant."""
        covariance = (1 - shrinkage) * self.covariance + shrinkage * np.diag(self.covariance.diagonal() + 1e-3)
        middle = self.means.mean(axis=0)
        weights = np.linalg.solve(covariance, (self.means - middle).T)
        return np.vstack((weights, -0.5 * ((self.means + middle) * weights.T).sum(axis=1)))


def fit_gaussians(rows: np.ndarray, examples: Examples) -> Gaussians:
    """Rows are modelled as class mean + corpus offset + noise, and the offsets count as noise in the covariance.

    So a class that only some corpora have gets none of their sound into its mean.
    """
    count, weights = len(examples.classes), examples.shares
    corpora = np.unique(examples.corpora, return_inverse=True)[1] if len(examples.corpora) else np.zeros(len(rows), int)
    design = np.hstack((np.eye(count)[examples.labels], np.eye(corpora.max() + 1)[corpora])).astype(np.float32)
    weighted = design.T * weights
    ridge = np.diag([1e-7] * count + [1e-4] * (corpora.max() + 1))
    effects = np.linalg.solve(weighted @ design + ridge, weighted @ rows)
    means = effects[:count] + np.bincount(corpora, weights) @ effects[count:]
    noise = (rows - means.astype(np.float32)[examples.labels]) * np.sqrt(weights)[:, None]
    return Gaussians(means, (noise.T @ noise).astype(float))


def anchors(rows: np.ndarray, neutral: np.ndarray, drives: np.ndarray, seed: int) -> np.ndarray:
    """For each row the mean of a few other neutral rows of its drive, or NaN where there is none."""
    rng = np.random.default_rng(seed)
    found = np.full(rows.shape, np.nan, np.float32)
    order = np.argsort(drives, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(drives[order])) + 1):
        calm = own[neutral[own]]
        for row in own:
            if len(others := rng.permutation(calm[calm != row])[:ANCHOR_UTTERANCES]):
                found[row] = rows[others].mean(axis=0)
    return found


def anchored(rows: np.ndarray, examples: Examples, seed: int) -> np.ndarray:
    """The rows less most of their speaker's neutral offset from everyone's. Without an anchor, a row stays as it is."""
    if NEUTRAL not in examples.classes or not len(examples.drives):
        return rows
    found = anchors(rows, examples.labels == examples.classes.index(NEUTRAL), examples.drives, seed)
    if not (known := np.isfinite(found[:, 0])).any():
        return rows
    usual = np.average(found[known], axis=0, weights=examples.shares[known])
    return rows - np.float32(ANCHOR_SHARE) * np.nan_to_num(found - usual)
