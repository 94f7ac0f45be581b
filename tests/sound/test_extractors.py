import numpy as np
import pytest

from carmood.sound import HOP, RATE
from carmood.sound.cepstra import Cepstra
from carmood.sound.statics import Statics
from carmood.sound.syllables import Syllables
from tests.sound.signals import growing, utterance_of

pytestmark = pytest.mark.parametrize("kind", [Cepstra, Syllables, Statics])


@pytest.fixture(scope="module")
def talk(speech):
    start = np.flatnonzero(np.abs(speech) > 0.3 * np.abs(speech).max())[0]
    return speech[start : start + 3 * RATE]


def test_features_do_not_depend_on_how_often_they_were_asked_for(kind, talk):
    whole = utterance_of(talk)
    assert len(whole.features(kind))
    for seed in range(5):
        for utterance in growing(whole, np.random.default_rng(seed).integers(0, 300, 12)):
            features = utterance.features(kind)
        np.testing.assert_array_equal(features, whole.features(kind))


@pytest.mark.parametrize("gain", [1 / 256, 2.0])
def test_features_do_not_depend_on_gain(kind, talk, gain):
    np.testing.assert_allclose(utterance_of(gain * talk).features(kind), utterance_of(talk).features(kind), atol=2e-3)


def test_digital_silence_has_no_features(kind):
    assert len(utterance_of(np.zeros(RATE)).features(kind)) == 0


def test_any_length_of_any_sound_gives_finite_features(kind, talk):
    rng = np.random.default_rng(0)
    sounds = [talk, rng.normal(size=RATE), np.ones(RATE), np.sign(talk), np.eye(1, RATE, 300)[0], 1e-9 * talk]
    width = utterance_of(talk).features(kind).shape[1]
    for sound in sounds:
        for frames in [*range(12), *range(42, 48), 100]:
            features = utterance_of(sound[: frames * HOP]).features(kind)
            assert features.shape[1] == width
            assert np.isfinite(features).all()
