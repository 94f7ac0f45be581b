"""Fitting Dumouchel's logistic-regression fusion (section 4): a weight for each expert and a bias for each class."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax
from carmood.errors import CarmoodError

#: The precision of a Gaussian prior on the weights of unit-variance scores. It keeps small, separable sets modest.
_PRIOR = 0.5


def fit_voice_fusion(
    scores: dict[str, np.ndarray],
    labels: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    boost: dict[str, float] | None = None,
    biased: bool = True,
) -> Part:
    """The part that `fuse_voice` runs, from out-of-fold `scores` (rows, classes) that are NaN where absent.

    `weights` say how much each row counts within its class. `boost` multiplies the fitted weights of the experts that
    it names; one scale and the biases are then fitted again, so that the result stays calibrated. Unless `biased`,
    the biases stay 0.
    """
    boost = boost or {}
    for name, factor in boost.items():
        if name not in scores or not 0 < factor < np.inf:
            raise CarmoodError(
                f"cannot boost '{name}' by {factor}: give a factor above 0 for one of {', '.join(scores)}"
            )
    factors = np.array([boost.get(name, 1.0) for name in scores])
    stacked = np.stack(list(scores.values()), axis=-1).astype(float)
    seen = np.bincount(labels, minlength=stacked.shape[1]) > 0
    stacked, labels = stacked[:, seen], (np.cumsum(seen) - 1)[labels]
    present = np.isfinite(stacked).all(axis=1)
    counts = np.ones(len(labels)) if weights is None else np.asarray(weights, float)

    fits = []
    for team in _teams(present):
        rows = present[:, team].all(axis=1)
        gains, biases = np.zeros(len(scores)), np.zeros(len(seen))
        loss = np.log(seen.sum())
        if team.any():
            inputs = stacked[rows][:, :, team]
            gains[team], biases[seen], loss = fit_logistic(inputs, labels[rows], counts[rows], biased)
            if (factors[team] != 1).any():
                gains *= factors
                scale, biases[seen], loss = fit_logistic(
                    inputs @ gains[team][:, None], labels[rows], counts[rows], biased
                )
                gains *= scale
        fits.append((team, gains, biases, loss))
    fits.sort(key=lambda fit: (-fit[0].sum(), fit[3]))
    teams, all_gains, all_biases, _ = map(np.array, zip(*fits, strict=True))
    return {"experts": np.array(list(scores)), "seen": seen, "teams": teams, "weights": all_gains, "biases": all_biases}


def _teams(present: np.ndarray) -> list[np.ndarray]:
    """Nobody, each expert alone, all but any two, and each set that occurs, whole and less one; if it has rows."""
    everyone = frozenset(np.flatnonzero(present.any(axis=0)).tolist())
    occurring = [frozenset(np.flatnonzero(row).tolist()) for row in np.unique(present, axis=0)]
    sets = {frozenset[int](), *occurring, *(frozenset([expert]) for expert in everyone)}
    sets |= {members - {expert} for members in occurring for expert in members}
    sets |= {everyone - set(pair) for pair in combinations(everyone, 2)}
    teams = [np.isin(np.arange(present.shape[1]), members) for members in sorted(map(sorted, sets))]
    return [team for team in teams if present[:, team].all(axis=1).any()]


def fit_logistic(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, biased: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Weights (experts,), none negative, biases (classes,) and the loss, for `scores` (rows, classes, experts)."""
    rows, classes, experts = scores.shape
    centred = scores - scores.mean(axis=1, keepdims=True)
    spread = np.maximum(centred.std(axis=(0, 1)), 1e-9)
    inputs = (centred / spread).reshape(-1, experts)
    shares = counts / np.maximum(np.bincount(labels, counts), 1e-12)[labels]
    shares /= shares.sum()
    targets = np.eye(classes)[labels]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = log_softmax((inputs @ parameters[:experts]).reshape(rows, classes) + parameters[experts:])
        errors = (np.exp(outputs) - targets) * shares[:, None]
        pull = _PRIOR / rows * parameters
        value = 0.5 * pull @ parameters - shares @ outputs[np.arange(rows), labels]
        return value, np.concatenate([errors.ravel() @ inputs, errors.sum(axis=0)]) + pull

    bounds = [(0, None)] * experts + [(None, None) if biased else (0, 0)] * classes
    best = minimize(loss, np.zeros(experts + classes), jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x[:experts] / spread, best.x[experts:], best.fun
