import pytest

from carmood.corpora.labels import Label
from carmood.drives.compare import compare_labels, compare_outcomes
from carmood.drives.outcome import Outcome
from carmood.messages import Alert, Estimate, State


def outcome(utterances=(), alerts=()):
    """Utterances of 2 s as (start, emotion, P(anger)); anger alerts as (start, end, level)."""
    unknown = {"emotion": None, "probabilities": None, "age_s": None}
    messages = [State(t=300, valid=False, status="stopping", alerts=[], alert_kinds=["anger"], **unknown)]
    for start, emotion, anger in utterances:
        fields = {"t": start + 2, "utterance": 0, "final": True, "experts": {}, "words": "off", "snr_db": 20}
        odds = {"anger": anger, "neutral": 1 - anger}
        messages.append(
            Estimate(start=start, end=start + 2, emotion=emotion, probabilities=odds, reason=None, **fields)
        )
    for id, (start, end, level) in enumerate(alerts):
        alert = {"id": id, "kind": "anger", "since": start}
        messages.append(Alert(t=start, active=True, level=level, **alert))
        messages.append(Alert(t=end, active=False, level="notice", ended="recovered", **alert))
    return Outcome.of(messages)


def kinds(comparison):
    return [(each.t, each.kind) for each in comparison.differences]


def test_estimates_are_matched_by_time_and_each_difference_is_named():
    old = outcome([(0, "anger", 0.9), (2, "anger", 0.9), (10, "neutral", 0.1), (20, "anger", 0.9), (30, None, 0.5)])
    new = outcome([(2.1, "anger", 0.88), (10, None, 0.5), (20, "anger", 0.7), (30, None, 0.5), (40, "anger", 0.9)])
    comparison = compare_outcomes(old, new, 0.05)
    assert kinds(comparison) == [(0, "lost"), (10, "changed"), (20, "moved"), (40, "gained")]
    assert (comparison.compared, comparison.estimates_differing, comparison.alerts_differing) == (6, 4, 0)
    assert kinds(compare_outcomes(old, old, 0)) == []


def test_alerts_are_missed_added_or_changed():
    old = outcome(alerts=[(10, 20, "notice"), (50, 60, "notice"), (100, 110, "warning"), (150, 170, "notice")])
    new = outcome(alerts=[(11, 19, "notice"), (80, 90, "notice"), (100, 110, "notice"), (158, 170, "notice")])
    expected = [(50, "alert missed"), (80, "alert added"), (100, "alert changed"), (158, "alert changed")]
    assert kinds(compare_outcomes(old, new, 0.05)) == expected


def test_a_label_gets_the_emotion_of_most_of_its_speech():
    heard = outcome([(0, "anger", 0.9), (2, "neutral", 0.1), (4, "neutral", 0.1), (20, None, 0.5), (40, "anger", 0.9)])
    labels = [Label(0, 6, "neutral"), Label(20, 22, "neutral"), Label(30, 32, "joy"), Label(41, 41, "anger")]
    differences = compare_labels(labels, heard).differences
    assert [each.text for each in differences] == ["neutral -> unsure", "joy -> no speech"]


@pytest.mark.parametrize(
    ("labels", "alerts", "expected"),
    [
        ([(10, 14), (16, 22)], [(18, 50, "notice")], []),
        ([(10, 14), (16, 22)], [], [(10, "alert missed")]),
        ([(10, 14)], [], []),
        ([(10, 14)], [(15, 40, "notice")], []),
        ([(10, 30)], [(100, 120, "notice")], [(10, "alert missed"), (100, "alert added")]),
    ],
)
def test_a_long_spell_calls_for_an_alert_and_no_spell_for_none(labels, alerts, expected):
    comparison = compare_labels([Label(*span, "anger") for span in labels], outcome(alerts=alerts))
    assert [each for each in kinds(comparison) if each[1].startswith("alert")] == expected
