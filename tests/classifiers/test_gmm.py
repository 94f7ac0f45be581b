from itertools import pairwise

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from carmood.classifiers.gmm import Mixtures
from carmood.training.papers.gmm import fit_gmm, stack_mixtures
from carmood.voice.mixtures import supervector


def random_mixture(rng, gaussians, size):
    return {
        "weights": rng.dirichlet(np.ones(gaussians))[None],
        "means": rng.normal(20, 1, (1, gaussians, size)),
        "variances": rng.uniform(0.2, 2, (1, gaussians, size)),
    }


def reference(part):
    model = GaussianMixture(part["weights"].shape[1], covariance_type="diag")
    model.weights_, model.means_ = part["weights"][0], part["means"][0]
    model.precisions_cholesky_ = part["variances"][0] ** -0.5
    return model


@pytest.mark.parametrize(("sizes", "width"), [([512] * 7, 39), ([1, 33, 70], 8), ([3], 1)])
def test_likelihoods_agree_with_scikit_learn(sizes, width):
    rng = np.random.default_rng(0)
    parts = [random_mixture(rng, gaussians, width) for gaussians in sizes]
    frames = rng.normal(20, 1, (41, width))
    frames[0] += 300
    expected = np.column_stack([reference(part).score_samples(frames) for part in parts])
    np.testing.assert_allclose(Mixtures(stack_mixtures(parts)).log_likelihoods(frames), expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_any_blocks_give_identical_likelihoods(seed):
    rng = np.random.default_rng(seed)
    mixtures, frames = Mixtures(random_mixture(rng, 200, 39)), rng.normal(20, 1, (300, 39))
    edges = [0, *np.sort(rng.integers(0, 300, 20)), 300, 300]
    blocks = [mixtures.log_likelihoods(frames[start:end], first=start) for start, end in pairwise(edges)]
    np.testing.assert_array_equal(np.concatenate(blocks), mixtures.log_likelihoods(frames))


def test_map_adaptation_follows_reynolds():
    rng = np.random.default_rng(0)
    part, frames = random_mixture(rng, 8, 5), rng.normal(20.5, 1, (100, 5))
    shares = reference(part).predict_proba(frames)
    total = shares.sum(axis=0)[:, None] + 16
    means = (shares.T @ frames + 16 * part["means"][0]) / total
    squares = (shares.T @ frames**2 + 16 * (part["variances"][0] + part["means"][0] ** 2)) / total
    np.testing.assert_allclose(Mixtures(part).adapt(frames, 16), [means, squares - means**2], atol=2e-3)


def test_supervectors_lie_at_the_distance_of_equation_4():
    rng = np.random.default_rng(0)
    ubm = Mixtures(random_mixture(rng, 8, 5))
    a, b = rng.normal(20, 1, (2, 60, 5))
    gap = ubm.adapt(a, 16)[0] - ubm.adapt(b, 16)[0]
    expected = (ubm.weights[0][:, None] * gap**2 / ubm.variances[0]).sum()
    assert ((supervector(ubm, a, 16, False) - supervector(ubm, b, 16, False)) ** 2).sum() == pytest.approx(
        expected, 1e-4
    )


def test_em_fits_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    frames = rng.normal(0, 2, (6, 4))[rng.integers(0, 6, 8000)] + rng.normal(size=(8000, 4))
    theirs = GaussianMixture(12, covariance_type="diag", random_state=0).fit(frames[:4000]).score(frames[4000:])
    part = fit_gmm(frames[:4000], 12)
    assert part["weights"].shape == (1, 12)
    assert Mixtures(part).log_likelihoods(frames[4000:]).mean() > theirs - 0.05


@pytest.mark.parametrize("frames", [np.ones((1, 3)), np.ones((100, 3)), np.random.default_rng(0).normal(size=(20, 3))])
def test_few_or_equal_frames_give_a_usable_mixture(frames):
    part = fit_gmm(frames, 512)
    assert part["weights"].shape[1] <= len(frames)
    assert np.isfinite(Mixtures(part).log_likelihoods(frames + 1)).all()
