from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from carmood.classifiers.mlp import log_softmax
from carmood.errors import CarmoodError
from carmood.evaluation.metrics import calibration_error, uar
from carmood.fusion.voice import fuse_rows, fuse_voice
from carmood.training.fusion.logistic import fit_voice_fusion


def made_scores(seed, rows=3000, priors=(0.25,) * 4):
    """Three experts of different skill, scale and bias, whose errors are partly shared."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(priors), rows, p=priors)
    truth = np.eye(len(priors))[labels]
    shared = 0.7 * rng.normal(size=truth.shape)
    experts = {"a": (1.8, 10.0), "b": (1.5, 0.1), "c": (1.0, 1.0)}
    return {
        name: scale * (skill * truth + shared + rng.normal(size=truth.shape) + np.arange(len(priors)))
        for name, (skill, scale) in experts.items()
    }, labels


def test_fusion_beats_each_expert_and_is_calibrated_whoever_is_absent():
    part, (scores, labels) = fit_voice_fusion(*made_scores(0)), made_scores(1)
    recalls = {}
    for team in (team for size in (1, 2, 3) for team in combinations(scores, size)):
        probabilities = np.exp(fuse_rows(part, {name: scores[name] for name in team}))
        assert calibration_error(labels, probabilities) < 0.04
        recalls[team] = uar(labels, probabilities.argmax(axis=1))
    assert recalls["a", "b", "c"] > max(recalls[name,] for name in scores) + 0.02


def test_two_classes_agree_with_scikit_learn_on_log_ratios():
    scores, labels = made_scores(0, priors=(0.8, 0.2))
    ratios = np.column_stack([each[:, 1] - each[:, 0] for each in scores.values()])
    theirs = LogisticRegression(C=1e6, class_weight="balanced", tol=1e-8, max_iter=1000).fit(ratios, labels)
    found = np.exp(fuse_rows(fit_voice_fusion(scores, labels), scores))
    np.testing.assert_allclose(found, theirs.predict_proba(ratios), atol=0.02)


def test_none_nan_and_a_missing_name_all_mean_absent():
    scores, labels = made_scores(0, 300)
    scores["c"][::3] = np.nan
    part, row = fit_voice_fusion(scores, labels), {"a": scores["a"][0], "b": scores["b"][0]}
    for absent in (None, scores["c"][0]):
        np.testing.assert_array_equal(fuse_voice(part, row | {"c": absent}), fuse_voice(part, row))
    np.testing.assert_allclose(np.exp(fuse_voice(part, {})), 0.25)


def test_an_expert_that_never_scored_in_training_is_ignored():
    scores, labels = made_scores(0, 300)
    part = fit_voice_fusion(scores | {"c": scores["c"] * np.nan}, labels)
    np.testing.assert_allclose(fuse_rows(part, scores), fuse_rows(part, {"a": scores["a"], "b": scores["b"]}))


def test_a_class_without_rows_is_all_but_impossible():
    scores, labels = made_scores(0, 300, priors=(0.5, 0, 0.5))
    result = fuse_rows(fit_voice_fusion(scores, labels), scores)
    np.testing.assert_allclose(result[:, 1], -12, atol=0.01)
    np.testing.assert_allclose(result, log_softmax(result), atol=1e-9)


def test_a_boost_multiplies_one_weight_against_the_others_and_keeps_calibration():
    scores, labels = made_scores(0)
    plain, boosted = fit_voice_fusion(scores, labels), fit_voice_fusion(scores, labels, boost={"b": 3.0})
    change = boosted["weights"][0] / plain["weights"][0]
    assert change[1] / change[0] == pytest.approx(3)
    assert calibration_error(labels, np.exp(fuse_rows(boosted, scores))) < 0.04


def test_rows_of_no_weight_do_not_count():
    scores, labels = made_scores(0)
    spoiled = np.where(np.arange(3000) < 1500, labels, 0)
    weighted = fit_voice_fusion(scores, spoiled, weights=np.arange(3000) < 1500)
    halved = fit_voice_fusion({name: each[:1500] for name, each in scores.items()}, labels[:1500])
    np.testing.assert_allclose(weighted["weights"][0], halved["weights"][0], rtol=0.03, atol=0.003)


def test_a_handful_of_separable_rows_gives_no_certainty():
    labels = np.array([0, 0, 1, 1])
    scores = {"a": np.eye(2)[labels]}
    assert 0.6 < np.exp(fuse_rows(fit_voice_fusion(scores, labels), scores)).max() < 0.95


@pytest.mark.parametrize("boost", [{"d": 2.0}, {"a": 0.0}, {"a": np.nan}])
def test_a_wrong_boost_is_refuse_rows(boost):
    with pytest.raises(CarmoodError, match="cannot boost"):
        fit_voice_fusion(*made_scores(0, 30), boost=boost)


def test_without_biases_only_the_weights_are_fitted():
    scores, labels = made_scores(0, 300)
    part = fit_voice_fusion(
        {name: each + np.eye(each.shape[1])[0] for name, each in scores.items()}, labels, biased=False
    )
    assert not part["biases"].any() and part["weights"][0].any()
