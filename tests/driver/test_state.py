"""Named drivers on synthetic timelines."""

import numpy as np
import pytest

from carmood.config import Config, DriverSettings
from carmood.driver.state import Driver, weight_of
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.events import Voice
from carmood.fusion.verdict import judge
from carmood.messages import Alert, Estimate, State
from carmood.tomlfile import load_toml
from tests.driver.voices import QUIET, mood_part

ALL_KINDS = DriverSettings(alerts=("anger", "fear", "sadness"))
ANGER = DriverSettings(alerts=("anger",))
ONLY = Voice(0, 0, final=True)
HERS, HIS = (Voice(0, 0, final=True, id=id, surely=(id,)) for id in (1, 2))


class Timeline:
    def __init__(self, settings=ALL_KINDS, classes=EMOTIONS):
        self.part, self.classes, self.t, self.messages = mood_part(classes), classes, 0.0, []
        self.driver = Driver(classes, self.part, settings)

    def says(self, emotion, strength=1.0, times=1, seconds=2.0, flaw=None, voice=ONLY):
        z = self.part["origin"] + strength * self.part["shifts"][self.classes.index(emotion)]
        verdict = judge(self.classes, np.exp(z) / np.exp(z).sum(), flaw)._asdict()
        verdict["speaker"] = "driver" if voice.whose == "driver" else "unknown"
        for _ in range(times):
            self.waits(seconds + 1)
            times = {"t": self.t, "start": self.t - seconds, "end": self.t}
            estimate = Estimate(utterance=0, final=True, experts={}, words="off", snr_db=20, **times, **verdict)
            heard = self.driver.model.heard(self.t, weight_of(seconds, flaw), z, 0 * z, QUIET)
            self.messages += self.driver.observe(estimate, heard, voice) + self.driver.report(self.t, None)
        return self

    def waits(self, seconds, blocked=None):
        for _ in range(round(seconds * 2)):
            self.t += 0.5
            self.messages += self.driver.report(self.t, blocked)
        return self

    @property
    def state(self):
        return self.messages[-1]

    @property
    def story(self):
        return [(each.kind, each.ended or each.level) for each in self.messages if isinstance(each, Alert)]


def test_silent_sam_is_never_called_calm():
    state = Timeline().waits(600).state
    assert (state.valid, state.status, state.emotion, state.probabilities) == (False, "no_evidence", None, None)


def test_calm_carla_is_neutral_until_her_evidence_is_stale():
    carla = Timeline().says("neutral", times=100)
    assert (carla.state.valid, carla.state.emotion, carla.story) == (True, "neutral", [])
    state = carla.waits(31).state
    assert (state.valid, state.status, state.emotion, state.age_s) == (False, "stale", None, 31)


@pytest.mark.parametrize("kind", ALL_KINDS.alerts)
def test_sustained_sue_gets_a_notice_then_a_warning_and_recovers(kind):
    sue = Timeline().says("neutral", times=8).says(kind, times=100)
    assert sue.state.emotion == kind
    sue.says("neutral", times=8)
    assert [*sue.story[:2], sue.story[-1]] == [(kind, "notice"), (kind, "warning"), (kind, "recovered")]
    assert len({(each.id, each.since) for each in sue.messages if isinstance(each, Alert)}) == 1
    assert sue.state.alerts == [] and sue.state.emotion == "neutral"


def test_angry_anna_is_alerted_on_her_second_sentence():
    assert Timeline(ANGER).says("neutral", times=8).says("anger", times=2).story == [("anger", "notice")]


def test_one_curse_colin_raises_nothing_however_sure():
    colin = Timeline().says("neutral", times=4)
    for _ in range(20):
        colin.says("anger", 1.2, seconds=6).says("neutral", times=4)
    assert colin.story == []


def test_glad_gloria_is_agitated_and_not_angry_and_angry_anna_is_both():
    gloria, anna = (Timeline(DriverSettings()).says("neutral", times=8).says(e, times=3) for e in ("joy", "anger"))
    assert (gloria.story, gloria.state.emotion) == ([("agitation", "notice")], "joy")
    assert [alert.kind for alert in anna.state.alerts] == ["anger", "agitation"]


def test_wavering_walter_does_not_make_the_alert_flicker():
    walter = Timeline().says("anger", times=3)
    for _ in range(20):
        walter.says("anger", 0.2).says("anger")
    assert [event for _, event in walter.story if event not in ("notice", "warning")] == []
    assert len(walter.story) <= 2


def test_sulking_sid_falls_silent_and_his_alert_expires_and_is_forgotten():
    sid = Timeline().says("anger", times=10).waits(31)
    assert sid.story[-1] == ("anger", "expired")
    assert sid.waits(120).says("anger").state.alerts == []


def test_terse_tess_is_alerted_on_one_angry_sentence_every_40_seconds_but_not_with_calm_between():
    tess, mixed = Timeline(ANGER), Timeline(ANGER)
    for _ in range(3):
        tess.says("anger").waits(37)
        mixed.says("anger").waits(17).says("neutral").waits(17)
    assert tess.story[:2] == [("anger", "notice"), ("anger", "expired")] and mixed.story == []


def test_a_calm_passenger_neither_dilutes_nor_ends_the_angry_voice_s_alert():
    cabin = Timeline(ANGER)
    for _ in range(3):
        cabin.says("anger", voice=HERS).says("neutral", times=2, voice=HIS)
    assert cabin.story == [("anger", "notice")] and cabin.state.emotion == "anger"
    cabin.says("neutral", times=12, voice=HIS)
    assert cabin.story[1:] == [("anger", "expired")] and cabin.state.emotion == "neutral"


def test_calm_speech_ends_an_alert_only_if_it_is_surely_of_the_same_person():
    cabin = Timeline(ANGER).says("anger", times=2, voice=HERS)
    assert cabin.says("neutral", times=4, voice=Voice(0, 0, final=True, id=1)).story == [("anger", "notice")]
    assert cabin.says("neutral", times=6, voice=Voice(0, 0, final=True, id=3, surely=(1,))).story[-1][1] == "recovered"


def test_anger_that_was_given_to_two_voices_of_one_person_adds_up():
    cabin = Timeline(ANGER).says("anger", voice=HERS)
    assert cabin.says("anger", voice=Voice(0, 0, final=True, id=2, perhaps=(1,))).story == [("anger", "notice")]


def test_a_doubtful_voice_s_alert_says_so_until_it_proves_the_driver_s():
    cabin = Timeline(ANGER).says("anger", times=3, voice=Voice(0, 0, final=True, whose="doubtful", id=1))
    assert [alert.speaker for alert in cabin.state.alerts] == ["unknown"]
    cabin.says("anger", voice=Voice(0, 0, final=True, whose="driver", perhaps=(1,)))
    assert [(alert.id, alert.speaker) for alert in cabin.state.alerts] == [(0, "driver")]


@pytest.mark.parametrize("calm", [0, 20])
def test_after_the_driver_s_scream_the_state_is_not_calm(calm):
    timeline = Timeline().says("neutral", times=calm)
    timeline.driver.scream(timeline.t, "driver")
    state = timeline.waits(1).state
    assert (state.emotion, state.arousal, timeline.story) == (None, 1.0, []) and state.probabilities["neutral"] < 0.1
    assert timeline.says("neutral", times=3).state.emotion == "neutral"


def test_a_scream_that_may_be_anyone_s_ends_the_calm_and_is_no_evidence():
    silent, calm = Timeline(), Timeline().says("neutral", times=3)
    for each in silent, calm:
        each.driver.scream(each.t, "unknown")
    assert silent.waits(1).state.status == "no_evidence"
    assert (calm.waits(1).state.emotion, calm.state.arousal, calm.state.age_s) == (None, None, 1)


def test_a_rule_makes_an_alert_more_or_less_eager():
    def sentences(**rule):
        timeline = Timeline(DriverSettings(alerts=("anger",), rules={"anger": rule})).says("neutral", times=8)
        return next(count for count in range(1, 50) if timeline.says("anger", 0.55).story)

    assert sentences(floor=0.01, sure=0.1) < sentences() < min(sentences(floor=0.6, sure=0.99), sentences(notice=2.9))


def test_a_bundle_s_rule_is_the_default_and_a_config_that_clashes_with_it_still_opens():
    tuned = {"floor": 0.1, "sure": 0.4}
    assert DriverSettings(rules={"anger": {"notice": 2.0}}).rule("anger", tuned).sure == 0.4
    assert DriverSettings(rules={"anger": {"floor": 0.5}}).rule("anger", tuned).ordered


def test_evidence_from_before_a_suspend_is_not_revived_by_new_speech():
    napper = Timeline().says("anger", times=10)
    napper.t += 60
    napper.says("neutral", seconds=1)
    assert napper.story[-1] == ("anger", "expired")
    assert napper.state.probabilities["anger"] < 0.5 and napper.state.emotion != "anger"


def test_one_angry_sentence_is_not_called_calm():
    state = Timeline().says("neutral", times=8).says("anger", 0.5).state
    assert state.valid and state.emotion is None and state.probabilities["neutral"] > 0.5


def test_a_grunt_is_no_evidence():
    grunter = Timeline().says("anger", times=20, seconds=0.5, flaw="too_short")
    assert (grunter.state.status, grunter.story) == ("no_evidence", [])


def test_shouting_that_clips_the_microphone_still_alerts():
    shouter = Timeline().says("anger", times=6, flaw="clipped")
    assert shouter.story[0] == ("anger", "notice") and shouter.state.emotion == "anger"


def test_open_window_otto_is_too_noisy_until_he_is_heard_again():
    otto = Timeline().says("neutral").says("anger", flaw="too_noisy")
    assert otto.state.status == "ok"
    assert otto.says("anger", times=5, flaw="too_noisy").state.status == "too_noisy"
    assert otto.says("neutral").state.status == "ok" and otto.story == []


def test_a_hold_makes_the_state_invalid_and_keeps_the_alert():
    state = Timeline().says("anger", times=2).waits(5, "held").state
    assert (state.status, state.valid, state.emotion, len(state.alerts)) == ("held", False, None, 1)


def test_the_next_driver_inherits_nothing():
    timeline = Timeline().says("anger", times=10)
    assert [alert.ended for alert in timeline.driver.forget(timeline.t, "reset")] == ["reset"]
    assert timeline.says("neutral").state.emotion == "neutral"
    assert timeline.says("anger", times=2).state.alerts[0].id == 1


def test_a_two_class_bundle_that_knows_nothing_raises_nothing():
    timeline = Timeline(DriverSettings(), ("anger", "neutral")).says("anger", 0.2, times=100)
    assert timeline.story == [] and timeline.state.alert_kinds == ["anger", "agitation"]


def test_a_bundle_s_own_class_can_alert_and_a_misspelt_one_is_refused():
    timeline = Timeline(DriverSettings(alerts=("negative",)), ("negative", "idle")).says("negative", times=4)
    assert timeline.story == [("negative", "notice")]
    with pytest.raises(CarmoodError, match="angry"):
        Driver(EMOTIONS, mood_part(EMOTIONS), DriverSettings(alerts=("angry",)))


def test_a_rule_in_the_config_changes_only_the_keys_it_names(tmp_path):
    (tmp_path / "c.toml").write_text("[driver]\nalerts = ['anger']\n[driver.rules.anger]\nnotice = 2.5\n")
    settings = load_toml(tmp_path / "c.toml", Config).driver
    assert settings.rule("anger").floor == DriverSettings().rule("anger").floor
    timeline = Timeline(settings).says("neutral", times=8).says("anger", times=2)
    assert timeline.story == [] and timeline.says("anger").story == [("anger", "notice")]


@pytest.mark.parametrize(
    ("text", "named"),
    [("rules.anger.notise = 2", "notise"), ("rules.anger.clear = 9", "clear < notice"), ("stale_s = nan", "stale_s")],
)
def test_a_bad_setting_is_named(tmp_path, text, named):
    (tmp_path / "c.toml").write_text(f"[driver]\n{text}\n")
    with pytest.raises(CarmoodError, match=named):
        load_toml(tmp_path / "c.toml", Config)


@pytest.mark.parametrize("seed", range(10))
def test_on_any_timeline_the_state_lists_what_the_alerts_said(seed):
    rng = np.random.default_rng(seed)
    timeline = Timeline()
    for _ in range(60):
        flaw = rng.choice([None, None, None, "clipped", "too_noisy"])
        timeline.says(str(rng.choice(EMOTIONS)), rng.uniform(0.3, 1), rng.integers(1, 6), flaw=flaw)
        timeline.waits(rng.choice([0, 0, 5, 40]), rng.choice([None, None, "held", "no_microphone"]))
    active = {}
    assert timeline.story
    for message in timeline.messages:
        if isinstance(message, State):
            assert {alert.id: alert.level for alert in message.alerts} == active
            assert message.valid == (message.status == "ok") == (message.probabilities is not None)
            kinds = {alert.kind for alert in message.alerts}
            assert not (kinds and message.valid) or message.emotion in kinds
            assert not active or message.age_s <= ALL_KINDS.stale_s
        elif message.active:
            active[message.id] = message.level
        else:
            del active[message.id]


def test_an_alert_that_was_asked_for_is_never_dropped_in_silence():
    with pytest.raises(CarmoodError, match="names the alert `fear`"):
        Driver(("anger", "neutral"), mood_part(("anger", "neutral")), DriverSettings(alerts=("anger", "fear")))
    assert Timeline(DriverSettings(), ("sadness", "neutral")).says("sadness").state.alert_kinds == []


def test_calm_talk_that_goes_to_ever_new_voices_does_not_keep_an_alert_alive():
    cabin = Timeline(ANGER).says("neutral", times=6, voice=HERS).says("anger", times=6, voice=HERS)
    for id in range(3, 15):
        cabin.says("neutral", voice=Voice(0, 0, final=True, id=id, perhaps=(1, id - 1)))
    assert cabin.story[-1] == ("anger", "expired") and cabin.state.emotion == "neutral"


def test_a_voice_s_old_anger_does_not_come_back_after_its_calm_talk_went_to_another():
    cabin = Timeline(ANGER).says("neutral", times=6, voice=HERS).says("anger", times=6, voice=HERS)
    cabin.says("neutral", times=12, voice=Voice(0, 0, final=True, id=3, perhaps=(1,)))
    cabin.says("anger", 0.3, times=2, voice=Voice(0, 0, final=True, id=1, perhaps=(3,)))
    assert cabin.story[-1] == ("anger", "expired") and cabin.state.probabilities["anger"] < 0.5
