import numpy as np
import pytest

from carmood.errors import CarmoodError
from carmood.sound.cepstra import Cepstra
from carmood.sound.statics import Statics
from carmood.sound.syllables import Syllables
from carmood.training.examples import Examples
from carmood.training.experts import fit_expert, score_examples
from carmood.training.papers.static import lda_recall
from carmood.voice.experts import KINDS, expert_class

PAPER_KINDS = [kind for kind in KINDS if kind != "encoder"]
#: Rows, columns, and how far the classes lie apart.
CLOUDS = {Cepstra: (40, 39, 0.25), Syllables: (12, 15, 0.7), Statics: (1, 33, 1.5)}
CLASSES = ("a", "b", "c", "d")


def made_examples(kind, labels, *, speakers=4, seed=0):
    """Clouds of features, one for each class. Those of frames overlap, as adapting a UBM's means presumes."""
    *shape, apart = CLOUDS[expert_class(kind).extractor]
    centres, rng = np.random.default_rng(99).normal(0, apart, (len(CLASSES), shape[1])), np.random.default_rng(seed)
    features = [(centres[label] + rng.normal(size=shape)).astype(np.float32) for label in labels]
    return Examples(features, np.array(labels), (np.arange(len(labels)) % speakers).astype(str), CLASSES)


@pytest.mark.parametrize("kind", PAPER_KINDS)
def test_it_learns_its_classes_and_puts_one_without_examples_last(kind):
    labels = np.repeat([0, 1, 3], 100)
    part = fit_expert(kind, made_examples(kind, labels))
    scores = score_examples(kind, part, made_examples(kind, labels, seed=1))
    assert (scores.argmax(axis=1) == labels).mean() > 0.9
    assert (scores.argmin(axis=1) == 2).all()


@pytest.mark.parametrize("kind", PAPER_KINDS)
@pytest.mark.parametrize("speakers", [1, 2])
def test_one_utterance_of_each_class_is_enough(kind, speakers):
    examples = made_examples(kind, [0, 2], speakers=speakers)
    assert np.isfinite(score_examples(kind, fit_expert(kind, examples), examples)).all()


@pytest.mark.parametrize("kind", PAPER_KINDS)
def test_with_features_of_one_class_only_it_has_nothing_to_say(kind):
    examples = made_examples(kind, [0, 0, 1])
    examples.features[2] = examples.features[2][:0]
    assert np.isnan(score_examples(kind, fit_expert(kind, examples), examples)).all()


@pytest.mark.parametrize("kind", ["cepstral_gmm", "supervector_svm", "static_mlp"])
def test_the_seed_decides_the_fit(kind):
    examples = made_examples(kind, np.repeat([0, 1], 8))
    first, again, other = (score_examples(kind, fit_expert(kind, examples, seed=seed), examples) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("kind", "gaussians"), [("cepstral_gmm", 512), ("prosody_gmm", 256), ("prosody_ubm", 64)])
def test_mixtures_have_the_papers_sizes_and_features(kind, gaussians):
    part = fit_expert(kind, made_examples(kind, np.repeat([0, 1], 350)))
    assert part["means"].shape == (2, gaussians, 39 if kind == "cepstral_gmm" else 8)


def test_adapted_mixtures_share_the_ubms_weights_and_variances():
    part = fit_expert("prosody_ubm", made_examples("prosody_ubm", np.repeat([0, 1], 20)), terms=6, duration=True)
    assert part["means"].shape[2] == 15
    assert [np.array_equal(*part[key]) for key in ("weights", "variances", "means")] == [True, True, False]


@pytest.mark.parametrize("kind", ["nearest_neighbours", "svm_tree"])
def test_confidences_come_from_confusions_on_unheard_speakers(kind):
    examples = made_examples(kind, np.repeat([0, 0, 2], 60))
    examples.labels[60:120] = 1
    confidences = np.exp(fit_expert(kind, examples)["confidences"])
    np.testing.assert_allclose(confidences, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=0.12)
    assert confidences.argmax(axis=1).tolist() == [0, 1, 2]


def test_lda_ranks_a_telling_feature_above_noise():
    examples = made_examples("static_svm", np.zeros(400, int))
    examples.labels[200:] = 1
    for features in examples.features[200:]:
        features[0, 5] += 2
    assert lda_recall(examples, [5]) == pytest.approx(0.84, abs=0.05)
    assert lda_recall(examples, [6]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"gausians": 8}, "no option 'gausians'; its options are gaussians"),
        ({"gaussians": 0}, "'gaussians' of prosody_ubm cannot be 0"),
        ({"gaussians": "8"}, "cannot be '8'"),
        ({"terms": 7}, "'terms'"),
        ({"relevance": float("nan")}, "'relevance'"),
    ],
)
def test_a_wrong_option_is_named(options, complaint):
    with pytest.raises(CarmoodError, match=complaint):
        fit_expert("prosody_ubm", made_examples("prosody_ubm", [0, 1]), **options)


def test_an_unknown_kind_is_named():
    with pytest.raises(CarmoodError, match=r"'gmm'.*cepstral_gmm"):
        expert_class("gmm")
