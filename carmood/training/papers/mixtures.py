"""Fitting Dumouchel's systems."""

from collections.abc import Callable

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.gmm import Mixtures
from carmood.sound.syllables import DURATION, ENERGY, FORMANTS, PITCH
from carmood.training.examples import Examples
from carmood.training.papers.gmm import fit_gmm, stack_mixtures
from carmood.training.papers.options import Count, Positive, Terms
from carmood.training.papers.svm import against_all, fit_svms, within_limit
from carmood.voice.mixtures import normalised_cepstra, normalised_syllables, supervector


def _rows_by_class(examples: Examples, normalise: Callable[[np.ndarray], np.ndarray] | None = None) -> list[np.ndarray]:
    classes = (examples.select(examples.labels == label).features for label in range(len(examples.classes)))
    return [np.concatenate([normalise(rows) for rows in own] if normalise else own) for own in classes]


def fit_cepstral_gmm(examples: Examples, seed: int, *, gaussians: Count = 512, normalised: bool = False) -> Part:
    by_class = _rows_by_class(examples, normalised_cepstra if normalised else None)
    mixtures = [fit_gmm(rows, gaussians, seed=seed) for rows in by_class]
    return stack_mixtures(mixtures) | {"normalised": np.array(normalised)}


def _columns(terms: int, formants: bool, duration: bool) -> np.ndarray:
    contours = [*range(PITCH, PITCH + terms), *range(ENERGY, ENERGY + terms)]
    return np.array(contours + [FORMANTS, FORMANTS + 1] * formants + [DURATION] * duration)


def fit_prosody_gmm(
    examples: Examples,
    seed: int,
    *,
    gaussians: Count = 256,
    terms: Terms = 3,
    formants: bool = True,
    duration: bool = False,
) -> Part:
    columns = _columns(terms, formants, duration)
    mixtures = [fit_gmm(rows[:, columns], gaussians, seed=seed, floor=0.1) for rows in _rows_by_class(examples)]
    return stack_mixtures(mixtures) | {"columns": columns}


def fit_prosody_ubm(
    examples: Examples,
    seed: int,
    *,
    gaussians: Count = 64,
    relevance: Positive = 16.0,
    terms: Terms = 3,
    formants: bool = True,
    duration: bool = False,
    normalised: bool = False,
) -> Part:
    columns = _columns(terms, formants, duration)
    by_class = [rows[:, columns] for rows in _rows_by_class(examples, normalised_syllables if normalised else None)]
    ubm = fit_gmm(np.concatenate(by_class), gaussians, seed=seed, floor=0.1)
    means = [Mixtures(ubm).adapt(rows, relevance)[0][None].astype(np.float32) for rows in by_class]
    mixtures = [ubm | {"means": adapted} for adapted in means]
    return stack_mixtures(mixtures) | {"columns": columns, "normalised": np.array(normalised)}


def fit_supervector_svm(
    examples: Examples,
    seed: int,
    *,
    gaussians: Count = 512,
    relevance: Positive = 16.0,
    cost: Positive = 0.5,
    variances: bool = False,
) -> Part:
    """`cost` is the SVM's C for supervectors scaled to a mean squared length of one."""
    examples = within_limit(examples, seed)
    part = fit_gmm(np.concatenate(examples.features), gaussians, seed=seed)
    ubm = Mixtures(part)
    vectors = np.empty((len(examples.features), ubm.means.size * (1 + variances)), np.float32)
    for vector, frames in zip(vectors, examples.features, strict=True):
        vector[:] = supervector(ubm, frames, relevance, variances)
    gram = (vectors @ vectors.T).astype(float)
    scale = max(gram.diagonal().mean(), 1e-12)
    gram /= scale
    duals, biases = fit_svms(gram, against_all(examples.labels, len(examples.classes)), cost)
    normals = (duals / scale).astype(np.float32) @ vectors
    return part | {
        "relevance": np.array(relevance),
        "with_variances": np.array(variances),
        "normals": normals,
        "biases": biases,
    }
