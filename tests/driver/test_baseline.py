import numpy as np
import pytest

from carmood.bundle import Bundle, Manifest
from carmood.driver.baseline import Baseline, Habit, Tuning
from carmood.emotions import EMOTIONS


def taught(baseline, voices):
    for voice in voices:
        baseline.learn(voice, 3.0)
    return baseline


def share(baseline, voices, emotion):
    return np.mean([baseline.correct(voice).argmax() == EMOTIONS.index(emotion) for voice in voices])


@pytest.mark.parametrize("habit", ["anger", "sadness"])
def test_a_habitually_loud_or_flat_talker_comes_to_read_as_neutral(toy_bundle, utterances, habit):
    baseline, usual = Baseline(toy_bundle), utterances(300, **{habit: 3})
    before = share(baseline, usual, habit)
    taught(baseline, utterances(40, **{habit: 3}))
    assert share(baseline, usual, habit) < before / 2
    assert share(baseline, utterances(300, **{habit: 8}), habit) > 0.95


def test_ten_minutes_of_anger_are_not_learnt_away_even_without_an_alert(toy_bundle, utterances):
    baseline, angry = taught(Baseline(toy_bundle), utterances(8)), utterances(300, anger=5)
    before = share(baseline, angry, "anger")
    assert share(taught(baseline, utterances(200, anger=5)), angry, "anger") > before - 0.03 > 0.8


def test_a_driver_who_is_furious_from_the_start_stays_angry(toy_bundle, utterances):
    baseline = taught(Baseline(toy_bundle), utterances(200, anger=7, neutral=-1))
    assert share(baseline, utterances(300, anger=7, neutral=-1), "anger") > 0.95


def test_the_correction_is_bounded_and_gives_a_distribution(toy_bundle, utterances):
    voice = utterances(1)[0]
    corrected = Baseline(toy_bundle, Habit(400, (50, -50, 0, 0, 0, 0, 0))).correct(voice)
    moved = (corrected - corrected[4]) - (voice - voice[4])
    assert moved[:2] == pytest.approx([-Tuning().cut, Tuning().lift])
    assert np.exp(corrected).sum() == pytest.approx(1)


@pytest.mark.parametrize("forget", [Baseline.reset, Baseline.wake])
def test_a_reset_or_a_long_gap_forgets_the_voice(toy_bundle, utterances, forget):
    baseline, voice = taught(Baseline(toy_bundle), utterances(20, anger=2)), utterances(1)[0]
    assert not np.allclose(baseline.correct(voice), voice)
    forget(baseline)
    assert np.array_equal(baseline.correct(voice), voice)


def test_without_a_neutral_class_it_does_nothing():
    baseline = Baseline(Bundle(Manifest(name="two", classes=("negative", "idle"), experts={}), {}))
    voice = np.log([0.8, 0.2])
    assert np.array_equal(taught(baseline, [voice] * 10).correct(voice), voice)
