import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carmood.corpora.clips import load_clips
from carmood.evaluation.conditions import Condition
from carmood.sound import HOP, RATE
from carmood.speakers.timbre import CHUNK, HEARD, Recurrent
from carmood.speakers.voiceprint import LIMIT, Voiceprints
from carmood.speakers.voices import UTTERANCE_S
from tests.sound.signals import growing, utterance_of
from tools.measure.voiceprints import hear, measures, trials

quick = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def voiceprints(bundle):
    return Voiceprints(bundle.parts["voiceprint"])


@pytest.fixture(scope="module")
def sentence(speech):
    loudest = np.argmax(np.abs(speech[: -3 * RATE]))
    return speech[max(loudest - RATE, 0) :][: 3 * RATE]


@pytest.fixture(scope="module")
def heard(bundle, data):
    """Six speakers of a corpus that no weight was fitted on, in one seat of a cabin, in car noise at 10 dB."""
    manifest = data / "speech" / "manifest.csv"
    clips = load_clips(manifest, classes=["neutral", "anger"], labels={"calm": "neutral"}, corpora=["ravdess"])
    speakers = sorted({clip.speaker for clip in clips if clip.split == "train"})[:6]
    noise = Condition(noise=(data / "noise" / "cabin" / "electric_car_a.opus",))
    return hear(bundle, [clip for clip in clips if clip.speaker in speakers], noise, cabin=0)


def ratios_of(voiceprints, heard, emotion, count):
    pairs = list(trials(heard, emotion, count))
    weighed = ((a.mean, a.seconds / UTTERANCE_S, b.mean, b.seconds / UTTERANCE_S) for a, b, _ in pairs)
    return np.array([voiceprints.log_ratio(*each) for each in weighed]), np.array([same for *_, same in pairs])


@pytest.mark.parametrize(("emotion", "count", "most_errors"), [("neutral", 1, 8), ("anger", 1, 28), ("anger", 3, 24)])
def test_new_voices_are_told_apart_with_odds_that_are_worth_having(voiceprints, heard, emotion, count, most_errors):
    equal_error_rate, _, _, bits = map(float, measures(*ratios_of(voiceprints, heard, emotion, count)))
    assert equal_error_rate < most_errors
    assert bits < 0.8


def test_an_angry_speaker_is_hardly_ever_surely_someone_else(voiceprints, heard):
    ratios, same = ratios_of(voiceprints, heard, "anger", 1)
    assert np.mean(ratios[same] < -3) < 0.03
    assert np.mean(ratios[~same] < -3) > 0.2


def test_the_last_entry_rises_with_anger(heard):
    for own in heard.values():
        calm, angry = (np.mean([each.mean[-1] for each in own[emotion]]) for emotion in ("neutral", "anger"))
        assert angry > calm


def test_a_difference_counts_less_against_an_agitated_voice(voiceprints, heard):
    one, other = (own["neutral"][0].mean for own in list(heard.values())[:2])
    calm, agitated = (voiceprints.log_ratio(np.r_[one[:-1], 0], 8, np.r_[other[:-1], mood], 1) for mood in (0, 0.8))
    assert calm < agitated < 0


@quick
@given(seed=st.integers(0, 999), weight=st.floats(0.1, 200), other_weight=st.floats(0.1, 200))
def test_the_ratio_is_symmetric_bounded_and_rises_with_likeness(bundle, voiceprints, seed, weight, other_weight):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, bundle.parts["voiceprint"]["size"]))
    a[-1], b[-1] = rng.random(2)
    nearer = [np.r_[b[:-1] + share * (a - b)[:-1], b[-1]] for share in (0, 0.3, 0.6, 1)]
    ratios = [voiceprints.log_ratio(a, weight, each, other_weight) for each in nearer]
    assert ratios == sorted(ratios)
    assert -LIMIT <= ratios[0] < ratios[-1] <= LIMIT
    assert ratios[-1] > 0
    assert voiceprints.log_ratio(b, other_weight, a, weight) == pytest.approx(ratios[0])
    assert voiceprints.log_ratio(a, 0, b, other_weight) == 0


@quick
@given(lengths=st.lists(st.integers(1, 299), max_size=4))
def test_asking_early_changes_nothing(voiceprints, sentence, lengths):
    *_, last = (voiceprints(utterance) for utterance in growing(utterance_of(sentence), lengths))
    np.testing.assert_array_equal(last, voiceprints(utterance_of(sentence)))


@pytest.mark.parametrize("gain", [0.01, 4])
def test_the_gain_changes_nothing(voiceprints, sentence, gain):
    np.testing.assert_allclose(
        voiceprints(utterance_of(gain * sentence)), voiceprints(utterance_of(sentence)), atol=0.02
    )


@pytest.mark.parametrize("frames", [1, 2, 5, CHUNK, 600])
@pytest.mark.parametrize("sound", [np.zeros, np.ones, lambda length: np.eye(1, length)[0]])
def test_silence_and_clicks_of_any_length_give_a_finite_vector(bundle, voiceprints, sound, frames):
    vector = voiceprints(utterance_of(sound(frames * HOP)))
    assert (vector.shape, vector.dtype) == ((bundle.parts["voiceprint"]["size"],), np.float32)
    assert np.isfinite(voiceprints.log_ratio(vector, 1, vector, 1))


def test_the_network_hears_each_whole_chunk_once_and_no_more_than_two(bundle, voiceprints, sentence):
    model, steps = voiceprints._model, []

    class Counted:
        get_inputs, get_outputs = model.get_inputs, model.get_outputs

        def run(self, names, inputs):
            steps.append(len(inputs["power"]))
            return model.run(names, inputs)

    recurrent = Recurrent(Counted(), bundle.parts["voiceprint"]["bands"])
    for utterance in growing(utterance_of(sentence), [CHUNK, 2 * CHUNK, 250]):
        recurrent(utterance)
    assert 2 * sum(steps) == HEARD
