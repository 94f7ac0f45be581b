import numpy as np
import pytest

from carmood.driver.mood import MEMORY, WINDOW, Habit, History, MoodModel
from carmood.emotions import EMOTIONS
from tests.driver.voices import LOUD, QUIET, mood_part

PART, ANGER, JOY, NEUTRAL = mood_part(EMOTIONS), 0, 3, 4
MODEL = MoodModel(PART, NEUTRAL, 20.0)


class Talker:
    """`habit` is how much of an actor's anger their calm talk has."""

    def __init__(self, habit=0.0, seed=0):
        self.rng, self.habit, self.t = np.random.default_rng(seed), habit * PART["shifts"][ANGER], 0.0
        self.history = History(Habit.blank(7))

    def utters(self, emotion, strength, levels=QUIET, words=0.0):
        z = PART["origin"] + self.habit + strength * PART["shifts"][emotion] + self.rng.normal(0, 0.7, 7)
        self.t += 4
        return MODEL.heard(self.t, 1.0, z, words * np.eye(7)[ANGER], levels)

    def says(self, emotion=NEUTRAL, strength=1.0, times=1, **how):
        for _ in range(times):
            self.history, logs = MODEL.step(self.history, self.utters(emotion, strength, **how))
            self.mood = np.exp(logs)
            assert self.mood.sum() == pytest.approx(1) and len(self.history.recent) < WINDOW
        return self


@pytest.mark.parametrize("seed", range(5))
def test_the_same_sound_is_anger_in_a_flat_talker_and_calm_in_a_loud_one(seed):
    flat, loud = Talker(-0.5, seed).says(times=20), Talker(0.15, seed).says(times=20)
    assert flat.says(ANGER, 0.65, times=4).mood[ANGER] > 0.8 and loud.says(times=4).mood[NEUTRAL] > 0.8


def test_a_change_counts_for_more_the_better_the_habit_is_known():
    known, new = (Talker().says(times=times) for times in (30, 1))
    known.rng, new.rng = np.random.default_rng(1), np.random.default_rng(1)
    assert known.says(ANGER, 0.55, times=4).mood[NEUTRAL] < new.says(ANGER, 0.55, times=4).mood[NEUTRAL] / 2


@pytest.mark.parametrize(("calm", "strength"), [(8, 0.6), (8, 1.0), (0, 1.0)])
def test_ten_minutes_of_anger_are_not_learnt_as_the_habit(calm, strength):
    talker = Talker().says(times=calm).says(ANGER, strength, times=150)
    assert talker.mood[ANGER] > 0.9 and talker.history.habit.weight < calm + 2
    assert talker.says(times=4).mood[NEUTRAL] > 0.7


@pytest.mark.parametrize("seed", range(5))
def test_a_voice_raised_over_a_louder_road_is_calm_and_the_same_voice_in_quiet_is_not(seed):
    raised, angry = (Talker(seed=seed).says(times=10).says(ANGER, 0.8, times=4, levels=each) for each in (LOUD, QUIET))
    assert raised.mood[NEUTRAL] > 0.8 > 0.1 > angry.mood[NEUTRAL]
    assert raised.says(ANGER, 1.9, times=4, levels=LOUD).mood[ANGER] > 0.8


def test_the_mood_follows_from_one_emotion_to_the_next():
    assert Talker().says(times=8).says(JOY, times=20).says(ANGER, times=4).mood[ANGER] > 0.8


def test_words_alone_move_a_calm_voice():
    assert Talker().says(times=8).says(times=3, words=5.0).mood[ANGER] > 0.8


def test_an_estimate_is_the_voice_s_own_until_the_habit_is_known():
    talker = Talker(0.25)
    heard, voice = talker.utters(NEUTRAL, 0), np.log(np.full(7, 1 / 7))
    assert MODEL.estimate(talker.history, voice, heard) is voice
    assert np.exp(MODEL.estimate(talker.says(times=30).history, voice, heard))[NEUTRAL] > 0.7


def test_a_long_drive_keeps_the_habit_bounded_and_fit_for_a_profile():
    habit = Talker().says(times=200).history.habit
    assert habit.weight == MEMORY and habit.fits(7) and not habit.fits(2) and habit.noise_db == QUIET[0]
