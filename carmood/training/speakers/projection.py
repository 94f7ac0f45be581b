"""What is fitted on the descriptions of voices: the sounds of speech, and the directions in which people differ."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from carmood.bundle import Part
from carmood.speakers.timbre import loud_frames, sound_shares

SOUNDS, FRAMES = 32, 60_000
#: Divides the mixture's log-likelihoods, so that a frame of a short utterance serves several sounds.
SOFTNESS = 2
#: The utterances beyond which a speaker counts no more in the spread between speakers.
ENOUGH = 15


def fit_sounds(mels: Sequence[np.ndarray], rng: np.random.Generator) -> Part:
    """The arrays that `supervector` reads."""
    keys, cepstra = (np.concatenate(each) for each in zip(*map(loud_frames, mels), strict=True))
    chosen = rng.permutation(len(keys))[:FRAMES]
    keys, cepstra = keys[chosen], cepstra[chosen]
    mixture = GaussianMixture(SOUNDS, covariance_type="diag", max_iter=15, reg_covar=1e-3, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(keys.astype(np.float64))
    means, variances = mixture.means_, mixture.covariances_
    bias = np.log(mixture.weights_) - (means * means / variances + np.log(variances)).sum(axis=1) / 2
    part = {
        "sound_weights": (np.hstack((means / variances, -0.5 / variances)).T / SOFTNESS).astype(np.float32),
        "sound_bias": (bias / SOFTNESS).astype(np.float32),
    }
    shares = sound_shares(part, keys)
    return part | {"sound_means": shares.T @ cepstra / shares.sum(axis=0)[:, None]}


def discriminants(rows: np.ndarray, people: np.ndarray, cars: np.ndarray, size: int, shrinkage: float) -> np.ndarray:
    """(width + 1, size): weights over an offset, by linear discriminant analysis.

    A person's spread holds their emotions and their cars. People are compared only with those in the same car.
    """
    centre, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    rows = (rows - centre) / deviation
    person, car = (np.unique(each, return_inverse=True)[1] for each in (people, cars))
    means = _means(rows - _means(rows, car)[car], person)
    rows -= _means(rows, person)[person]
    within = rows.T @ rows / len(rows)
    within += shrinkage * np.trace(within) / len(within) * np.eye(len(within), dtype=np.float32)
    shares = np.minimum(np.bincount(person), ENOUGH).astype(np.float32)[:, None]
    between = (means * shares).T @ means / shares.sum()
    ratios, directions = linalg.eigh(between, within, subset_by_index=[len(within) - size, len(within) - 1])
    # A direction counts by the share of its variance that is the person's.
    ratios = ratios.clip(0)
    weights = directions * np.sqrt(ratios / (ratios + 1)) / deviation[:, None]
    return np.vstack((weights, -centre @ weights)).astype(np.float32)


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ rows
