import numpy as np
import pytest

from carmood.bundle import Bundle, Manifest
from carmood.classifiers.mlp import log_softmax
from carmood.driver.baseline import AGITATED, MEMORY, STRANGE, Baseline, Habit, Tuning
from carmood.emotions import EMOTIONS
from carmood.training.fusion.logistic import chosen_fusion
from carmood.voice.expert import Vote

CALM = 3.0 * np.eye(7)[4]


def toy(classes=EMOTIONS, bundle_format=2, **parts):
    voice = chosen_fusion({"toy": 1.0}, np.ones(len(classes), bool))
    manifest = Manifest(format=bundle_format, name="toy", classes=classes, experts={})
    return Baseline(Bundle(manifest, {"voice": voice, **parts}))


def habits():
    """Neutral speech leads by 3 nats, speakers differ by 0.7 and utterances by 1."""
    centring = np.eye(7) - 1 / 7
    return {"neutral_mean": 3 * centring[4], "neutral_between": 0.5 * centring, "neutral_within": centring}


@pytest.fixture(params=[1, 2], ids="format {}".format)
def baseline(request):
    return toy(bundle_format=request.param, baseline=habits())


@pytest.fixture
def utterances():
    """Votes on the toy bundle's speaker, with the named emotions raised by so many nats."""
    rng = np.random.default_rng(0)

    def draw(count, **raised):
        mean = CALM + [raised.get(name, 0) for name in EMOTIONS]
        return [{"toy": Vote(mean + noise)} for noise in rng.standard_normal((count, 7))]

    return draw


def taught(baseline, utterances, habit=None, calm=False):
    habit = habit or baseline.blank
    for votes in utterances:
        habit = baseline.learn(habit, votes, 3.0, calm=calm)
    return habit


def share(baseline, habit, utterances, emotion):
    return np.mean([EMOTIONS[baseline.read(votes, habit).anchored.argmax()] == emotion for votes in utterances])


@pytest.mark.parametrize("mood", ["anger", "sadness"])
def test_a_habitually_loud_or_flat_talker_comes_to_read_as_neutral(baseline, utterances, mood):
    usual, habit = utterances(300, **{mood: 3}), taught(baseline, utterances(40, **{mood: 3}))
    assert share(baseline, habit, usual, mood) < share(baseline, None, usual, mood) / 2
    assert share(baseline, habit, utterances(300, **{mood: 8}), mood) > 0.95


def test_ten_minutes_of_anger_are_not_learnt_away_even_without_an_alert(baseline, utterances):
    habit, angry = taught(baseline, utterances(8)), utterances(300, anger=5)
    later = taught(baseline, utterances(200, anger=5), habit)
    assert share(baseline, later, angry, "anger") > share(baseline, habit, angry, "anger") - 0.03 > 0.8


def test_a_driver_who_is_furious_from_the_start_stays_angry(baseline, utterances):
    habit = taught(baseline, utterances(200, anger=7, neutral=-1))
    assert share(baseline, habit, utterances(300, anger=7, neutral=-1), "anger") > 0.95


def test_an_enrolment_is_believed_however_unusual_the_voice(baseline, utterances):
    assert taught(baseline, utterances(5, anger=7), calm=True).weight == 5


def test_the_correction_is_bounded_and_gives_a_distribution():
    votes = {"toy": Vote(8 * np.eye(7)[3])}
    reading = toy(baseline=habits()).read(votes, Habit(MEMORY, (50, -50, 0, 0, 0, 0, 0)))
    moved = (reading.anchored - reading.anchored[4]) - (reading.voice - reading.voice[4])
    assert moved[:2] == pytest.approx([-Tuning().cut, Tuning().lift])
    assert np.exp(reading.anchored).sum() == pytest.approx(1)


def test_the_contrast_takes_over_from_the_scores_as_the_voice_becomes_known():
    baseline, votes = toy(baseline=habits()), {"toy": Vote(3 * np.eye(7)[3], contrast=3 * np.eye(7)[0])}
    labels = [baseline.read(votes, Habit(weight, (0.0,) * 7)).anchored.argmax() for weight in (0, 0.1, 20)]
    assert [EMOTIONS[label] for label in labels] == ["joy", "joy", "anger"]


@pytest.mark.parametrize(
    ("vote", "unfamiliar"),
    [
        (Vote(CALM, arousal=0.3, strangeness=1), False),
        (Vote(CALM, arousal=AGITATED + 0.1, strangeness=1), True),
        (Vote(CALM, arousal=0.3, strangeness=STRANGE + 0.1), True),
        (Vote(3 * np.eye(7)[0], arousal=0.9, strangeness=1), False),
    ],
)
def test_a_strange_or_agitated_voice_is_not_surely_neutral(vote, unfamiliar):
    reading = toy(baseline=habits()).read({"toy": vote}, None)
    assert (reading.unfamiliar, reading.arousal) == (unfamiliar, vote.arousal)


def test_without_a_neutral_class_it_does_nothing():
    baseline, votes = toy(("negative", "idle")), {"toy": Vote(np.array([2.0, 0.5]))}
    reading = baseline.read(votes, taught(baseline, [votes] * 10))
    assert reading.anchored == pytest.approx(log_softmax(votes["toy"].scores))


def test_without_the_encoder_the_lesser_experts_are_neither_anchored_nor_learnt_from(bundle):
    baseline, votes = Baseline(bundle), {"cepstral_gmm": Vote(np.eye(7)[0])}
    assert baseline.learn(baseline.blank, votes, 3.0, calm=True) == baseline.blank
    reading = baseline.read(votes, Habit(20, (-2, 0, 0, 0, 2, 0, 0)))
    assert np.array_equal(reading.anchored, reading.voice)
