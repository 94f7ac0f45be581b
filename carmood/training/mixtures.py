"""Fitting Dumouchel's systems."""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.gmm import Mixtures
from carmood.sound.syllables import DURATION, ENERGY, FORMANTS, PITCH
from carmood.training.examples import Examples
from carmood.training.gmm import fit_gmm, stack_mixtures
from carmood.training.options import Count, Positive, Terms


def _rows_by_class(examples: Examples) -> list[np.ndarray]:
    return [
        np.concatenate(examples.select(examples.labels == label).features) for label in range(len(examples.classes))
    ]


def fit_cepstral_gmm(examples: Examples, seed: int, *, gaussians: Count = 512) -> Part:
    return stack_mixtures([fit_gmm(rows, gaussians, seed=seed) for rows in _rows_by_class(examples)])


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
) -> Part:
    columns = _columns(terms, formants, duration)
    by_class = [rows[:, columns] for rows in _rows_by_class(examples)]
    ubm = fit_gmm(np.concatenate(by_class), gaussians, seed=seed, floor=0.1)
    means = [Mixtures(ubm).adapted_means(rows, relevance)[None].astype(np.float32) for rows in by_class]
    return stack_mixtures([ubm | {"means": adapted} for adapted in means]) | {"columns": columns}
