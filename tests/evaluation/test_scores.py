from pathlib import Path

import pytest

from carmood.corpora.clips import Clip
from carmood.corpora.labels import Label
from carmood.drives.outcome import Outcome
from carmood.evaluation.drives import AlertScores, Run, score_alerts
from carmood.evaluation.scores import ClipResult, agreement, score
from carmood.messages import Alert, State

CLASSES = ("anger", "neutral")
ANGRY = ClipResult({"anger": 0.9, "neutral": 0.1}, "anger", {"gmm": "neutral"})
LEANING_CALM = ClipResult({"anger": 0.45, "neutral": 0.55}, None, {"gmm": "neutral"})
SILENT = ClipResult(None, None)


def test_an_unsure_clip_counts_by_its_likeliest_class_and_a_silent_one_is_wrong():
    rows = ("anger", "f"), ("neutral", "f"), ("neutral", "m"), ("neutral", "m")
    clips = [Clip(Path(), emotion, sex=sex) for emotion, sex in rows]
    scores = score(clips, [ANGRY, LEANING_CALM, SILENT, ANGRY], CLASSES)
    assert (scores.uar, scores.weighted_recall) == pytest.approx((2 / 3, 1 / 2))
    assert scores.confusion["neutral"] == {"anger": 1, "neutral": 1, "no_speech": 1}
    assert (scores.unsure, scores.right_when_sure, scores.neutral_given_emotion) == pytest.approx((1 / 2, 1 / 2, 1 / 3))
    assert scores.uar_by_sex == {"f": 1, "m": 0} and scores.uar_by_expert == pytest.approx({"gmm": 1 / 3})
    assert scores.uar_interval is None


def test_losing_the_speech_is_a_changed_label():
    assert agreement([ANGRY, ANGRY], [ANGRY, SILENT]) == 0.5


def test_alerts_are_in_time_late_missed_or_false():
    labels = [Label(start, start + 20, "anger") for start in (100, 200, 300)] + [Label(400, 402, "anger")]
    alerts = [
        Alert(t=since + 5 * (not active), id=since, kind="anger", active=active, level="notice", since=since)
        for since in (50, 106, 214, 403)
        for active in (True, False)
    ]
    unset = dict.fromkeys(("emotion", "probabilities", "age_s"))
    end = State(t=500, valid=False, status="stopping", alerts=[], alert_kinds=["anger"], **unset)
    found = score_alerts([Run(labels, Outcome.of([*alerts, end]))], "anger")
    assert found == AlertScores(spells=3, alerted=2, in_time=1, median_delay_s=10, false_alerts=1)
