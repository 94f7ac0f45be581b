"""Fitting Schuller's seven classifiers, and ranking his features."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.neighbours import vote
from carmood.classifiers.svm import descend, radial_kernel, svm_distances
from carmood.training.examples import Examples
from carmood.training.mlp import fit_mlp
from carmood.training.papers.gmm import fit_gmm, stack_mixtures
from carmood.training.papers.options import Count, Positive
from carmood.training.papers.svm import against_all, fit_svms, within_limit
from carmood.voice.static import standardise

_FOLDS = 3
#: The SVMs' C, and the gamma of their kernel exp(-gamma |x - y|^2) on standardised features.
_COST = 2.0
_GAMMA = 0.01


def _standardised(examples: Examples) -> tuple[np.ndarray, Part]:
    rows = np.concatenate(examples.features)
    spread = rows.std(axis=0)
    scaling = {"centre": rows.mean(axis=0), "spread": np.where(spread > 1e-6, spread, 1)}
    return standardise(scaling, rows), scaling


def _folds(examples: Examples, seed: int, count: int = _FOLDS) -> np.ndarray:
    """Each utterance's fold: by speaker, unless all are of one speaker."""
    names, groups = np.unique(examples.speakers, return_inverse=True)
    groups = groups if len(names) > 1 else np.arange(len(groups))
    return np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count


def _out_of_fold(examples: Examples, seed: int, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`predict(held)` fits on the rows outside the mask and answers for those in it."""
    folds = _folds(examples, seed)
    answers = np.concatenate([predict(folds == fold) for fold in np.unique(folds)])
    return answers[folds.argsort(kind="stable").argsort()]


def _confusions(examples: Examples, decisions: np.ndarray) -> np.ndarray:
    """(true, decided): P(decided | true), with one imagined utterance in each cell."""
    counts = np.ones((len(examples.classes),) * 2)
    np.add.at(counts, (examples.labels, decisions), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def _confidences(examples: Examples, decisions: np.ndarray) -> np.ndarray:
    """(decided, true): log P(true | decided) under equal priors, with the decided class kept in the lead."""
    table = _confusions(examples, decisions).T
    np.fill_diagonal(table, 1.01 * table.max(axis=1))
    return np.log(table / table.sum(axis=1, keepdims=True))


def _balanced_mlp(inputs: np.ndarray, examples: Examples, hidden: int, seed: int) -> Part:
    """Stopped early on a fifth of the speakers, unless that would take all of some class."""
    labels, held = examples.labels, _folds(examples, seed, 5) == 0
    validation = held if len(set(labels[~held])) == len(examples.classes) else None
    weights = 1 / np.bincount(labels)[labels]
    return fit_mlp(inputs, labels, hidden=hidden, weights=weights, seed=seed, steps=1000, validation=validation)


def _radial_svms(rows: np.ndarray, targets: np.ndarray, cost: float, gamma: float) -> Part:
    duals, biases = fit_svms(radial_kernel(rows, rows, gamma).astype(float), targets, cost)
    used = duals.any(axis=0)
    duals = duals[:, used].astype(np.float32)
    return {"support": rows[used], "duals": duals, "biases": biases, "gamma": np.array(gamma)}


def _unheard_distances(
    examples: Examples, seed: int, rows: np.ndarray, targets: np.ndarray, cost: float, gamma: float
) -> np.ndarray:
    def predict(held: np.ndarray) -> np.ndarray:
        return svm_distances(_radial_svms(rows[~held], targets[:, ~held], cost, gamma), rows[held])

    return _out_of_fold(examples, seed, predict)


def fit_nearest_mean(examples: Examples, seed: int) -> Part:
    rows, scaling = _standardised(examples)
    means = [rows[examples.labels == label].mean(axis=0) for label in range(len(examples.classes))]
    return scaling | {"class_means": np.array(means)}


def fit_nearest_neighbours(examples: Examples, seed: int, *, neighbours: Count = 1) -> Part:
    examples = within_limit(examples, seed)
    (rows, scaling), labels = _standardised(examples), examples.labels
    decisions = _out_of_fold(examples, seed, lambda held: vote(rows[held], rows[~held], labels[~held], neighbours))
    part = {"references": rows, "labels": labels, "neighbours": np.array(neighbours)}
    return scaling | part | {"confidences": _confidences(examples, decisions)}


def fit_static_gmm(examples: Examples, seed: int, *, gaussians: Count = 16) -> Part:
    rows, scaling = _standardised(examples)
    by_class = [rows[examples.labels == label] for label in range(len(examples.classes))]
    return scaling | stack_mixtures([fit_gmm(members, gaussians, seed=seed, floor=0.5) for members in by_class])


def fit_static_mlp(examples: Examples, seed: int, *, hidden: Count = 100) -> Part:
    rows, scaling = _standardised(examples)
    return scaling | _balanced_mlp(rows, examples, hidden, seed)


def fit_static_svm(examples: Examples, seed: int, *, cost: Positive = _COST, gamma: Positive = _GAMMA) -> Part:
    examples = within_limit(examples, seed)
    rows, scaling = _standardised(examples)
    return scaling | _radial_svms(rows, against_all(examples.labels, len(examples.classes)), cost, gamma)


def fit_svm_mlp(
    examples: Examples, seed: int, *, cost: Positive = _COST, gamma: Positive = _GAMMA, hidden: Count = 400
) -> Part:
    examples = within_limit(examples, seed)
    rows, scaling = _standardised(examples)
    targets = against_all(examples.labels, len(examples.classes))
    distances = _unheard_distances(examples, seed, rows, targets, cost, gamma)
    return scaling | _radial_svms(rows, targets, cost, gamma) | _balanced_mlp(distances, examples, hidden, seed)


def tree_sides(confusions: np.ndarray) -> np.ndarray:
    """(classes - 1, classes) for `descend`, root first. The most confused groups are joined first, so parted last."""
    mutual = confusions + confusions.T
    groups = [[label] for label in range(len(mutual))]
    sides = np.zeros((len(mutual) - 1, len(mutual)), int)
    for row in sides[::-1]:
        left, right = max(combinations(groups, 2), key=lambda pair: mutual[np.ix_(*pair)].mean())
        row[left], row[right] = 1, -1
        groups = [group for group in groups if group not in (left, right)] + [left + right]
    return sides


def fit_svm_tree(examples: Examples, seed: int, *, cost: Positive = _COST, gamma: Positive = _GAMMA) -> Part:
    examples = within_limit(examples, seed)
    rows, scaling = _standardised(examples)
    flat = _unheard_distances(examples, seed, rows, against_all(examples.labels, len(examples.classes)), cost, gamma)
    sides = tree_sides(_confusions(examples, flat.argmax(axis=1)))
    targets = sides[:, examples.labels]
    decisions = descend(sides, _unheard_distances(examples, seed, rows, targets, cost, gamma))
    part = _radial_svms(rows, targets, cost, gamma)
    return scaling | part | {"sides": sides, "confidences": _confidences(examples, decisions)}


def lda_recall(examples: Examples, columns: list[int], seed: int = 0) -> float:
    """The unweighted recall, on unheard speakers, of linear discriminant analysis on these features alone."""
    rows, labels = _standardised(examples)[0][:, columns], examples.labels

    def predict(held: np.ndarray) -> np.ndarray:
        known, index = np.unique(labels[~held], return_inverse=True)
        means = np.array([rows[~held][index == each].mean(axis=0) for each in range(len(known))])
        within = rows[~held] - means[index]
        normals = means @ np.linalg.pinv(within.T @ within / len(within), rtol=1e-5, hermitian=True)
        return known[(rows[held] @ normals.T - 0.5 * (normals * means).sum(axis=1)).argmax(axis=1)]

    right = _out_of_fold(examples, seed, predict) == labels
    return float(np.mean([right[labels == label].mean() for label in np.unique(labels)]))
