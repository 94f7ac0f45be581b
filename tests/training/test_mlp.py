import numpy as np

from carmood.classifiers.mlp import mlp_log_probabilities
from carmood.training.mlp import fit_mlp


def test_learns_exclusive_or_on_inputs_of_any_scale():
    points = np.random.default_rng(0).normal(size=(1200, 2))
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    inputs = np.column_stack([points * [1000, 0.001] + [5000, -3], np.full(1200, 7.0)])
    part = fit_mlp(inputs[:800], labels[:800], steps=800)
    assert (mlp_log_probabilities(part, inputs[800:]).argmax(axis=1) == labels[800:]).mean() > 0.93


def test_soft_targets_are_averaged_by_weight():
    targets = np.array([[0.9, 0.1], [0.1, 0.9]])
    part = fit_mlp(np.zeros((2, 1)), targets, weights=np.array([3.0, 1.0]), steps=600)
    assert np.allclose(np.exp(mlp_log_probabilities(part, np.zeros(1))), [0.7, 0.3], atol=0.02)


def test_validation_rows_stop_it_from_learning_noise():
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(400, 20)), rng.integers(2, size=400)

    def loss(**options):
        part = fit_mlp(inputs[:200], labels[:200], steps=600, **options)
        return -mlp_log_probabilities(part, inputs[200:])[np.arange(200), labels[200:]].mean()

    assert loss(validation=np.arange(200) % 4 == 0) < 0.75 * loss()
