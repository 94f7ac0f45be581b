import logging

from carmood.service.health import LOG_BURST, LOG_INTERVAL_S, ChangeLog
from carmood.service.shedding import CALM_S, LATE_IN_A_ROW, Shedder


def test_growing_lag_sheds_early_estimates_then_words_then_audio():
    shedder, seen = Shedder(), []
    for now, lag_s in enumerate([0.1, 0.7, 1.0, 2.0]):
        shedder.note_lag(now, lag_s)
        seen.append(shedder.shed)
    shedder.note_lag(4, 0.0, dropped=True)
    assert seen == [[], ["early_estimates"], ["early_estimates"], ["early_estimates", "words"]]
    assert shedder.shed == ["early_estimates", "words", "audio"]


def test_work_comes_back_a_step_at_a_time_and_only_after_calm():
    shedder = Shedder()
    shedder.note_lag(0, 2.0)
    shedder.note_lag(CALM_S, 0.5)
    counts = []
    for periods in (1.9, 2.1, 2.2, 3.2):
        shedder.note_lag(periods * CALM_S, 0.0)
        counts.append(len(shedder.shed))
    assert counts == [2, 1, 1, 0]


def test_only_words_that_stay_late_shed_work_and_never_audio():
    shedder = Shedder()
    for late in [*[True] * (LATE_IN_A_ROW - 1), False] * 3:
        shedder.note_words(0, late=late)
    assert shedder.shed == []
    for _ in range(5 * LATE_IN_A_ROW):
        shedder.note_words(0, late=True)
    assert shedder.shed == ["early_estimates", "words"]


def test_a_flapping_fault_cannot_flood_the_log_and_its_outcome_is_logged(caplog):
    caplog.set_level(logging.INFO)
    changes = ChangeLog()
    for second in range(3600):
        changes.update(second, f"status {second % 2}")
    changes.update(3600 + LOG_INTERVAL_S, "settled")
    assert LOG_BURST < len(caplog.messages) <= LOG_BURST + 3600 / LOG_INTERVAL_S + 1
    assert caplog.messages[-1] == "settled"
