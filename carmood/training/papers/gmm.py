"""Fitting Gaussian mixtures: expectation-maximisation from one Gaussian, doubling by splits."""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.gmm import Mixtures

#: More frames than this for each Gaussian cost time and change nothing; fewer than the least do not fix a variance.
_MOST_FRAMES = 400
_LEAST_FRAMES = 8
_STEPS_AFTER_SPLIT = 4
_LAST_STEPS = 8


def fit_gmm(frames: np.ndarray, gaussians: int, *, seed: int = 0, floor: float = 0.01) -> Part:
    """One mixture of at most `gaussians`, whose variances are at least `floor` times those of all the frames."""
    rng = np.random.default_rng(seed)
    gaussians = max(1, min(gaussians, len(frames) // _LEAST_FRAMES))
    frames = frames[rng.permutation(len(frames))[: max(_MOST_FRAMES * gaussians, 20_000)]]
    spread = frames.var(axis=0, dtype=float)
    spread[spread < 1e-8] = 1.0
    weights, means, variances = np.ones(1), frames.mean(axis=0, dtype=float)[None], spread[None]
    while len(weights) < gaussians:
        heaviest = np.argsort(-weights, kind="stable")[: gaussians - len(weights)]
        step = 0.25 * np.sqrt(variances[heaviest]) * rng.choice([-1, 1], variances[heaviest].shape)
        weights[heaviest] /= 2
        means[heaviest] -= step
        weights = np.concatenate([weights, weights[heaviest]])
        means = np.concatenate([means, means[heaviest] + 2 * step])
        variances = np.concatenate([variances, variances[heaviest]])
        last = len(weights) == gaussians
        sample = frames if last else frames[: max(_MOST_FRAMES * len(weights), 20_000)]
        for _ in range(_LAST_STEPS if last else _STEPS_AFTER_SPLIT):
            counts, new_means, new_variances = Mixtures(_part(weights, means, variances)).statistics(sample)
            alive = counts[:, None] > 1
            weights = (counts + 0.01) / (counts + 0.01).sum()
            means = np.where(alive, new_means, means)
            variances = np.where(alive, np.maximum(new_variances, floor * spread), variances)
    return _part(weights, means, variances)


def _part(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Part:
    arrays = {"weights": weights, "means": means, "variances": variances}
    return {key: array[None].astype(np.float32) for key, array in arrays.items()}


def stack_mixtures(mixtures: list[Part]) -> Part:
    """Join single mixtures into one part, padding the smaller ones with Gaussians of no weight."""
    most = max(mixture["weights"].shape[1] for mixture in mixtures)

    def padded(array: np.ndarray, value: float) -> np.ndarray:
        widths = [(0, most - length if axis == 1 else 0) for axis, length in enumerate(array.shape)]
        return np.pad(array, widths, constant_values=value)

    fills = {"weights": 0, "means": 0, "variances": 1}
    return {key: np.concatenate([padded(mixture[key], fill) for mixture in mixtures]) for key, fill in fills.items()}
