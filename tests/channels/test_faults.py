"""Faults of the wiring in a simulated cabin, judged by whose each utterance is taken to be."""

from functools import partial

import numpy as np
import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.channels.microphones import Microphones, inspect
from carmood.channels.skew import Skew
from carmood.config import AudioSettings, Config, DriverSettings, WordsSettings
from carmood.corpora.faults import CABIN, DRIVER, FAULTS, REFERENCE, hiss, later, slower, spoil
from carmood.corpora.noise import rms
from carmood.corpora.simulator import SimulatedCabin, simulated_cabin
from carmood.corpora.songs import band
from carmood.drives.outcome import Outcome
from carmood.drives.player import Audio, Player, ReplayOptions
from carmood.events import EarlyEstimates, Enrol, Hold
from carmood.messages import Estimate, OtherSpeech, State
from carmood.monitor import Monitor
from carmood.plumbing.packing import pack
from carmood.recording.snapshot import read_snapshot
from carmood.sound import RATE
from tests.speakers.cabins import LEVEL, take, talk

ROLES = ("driver", "cabin", "reference")
CONFIG = Config(audio=AudioSettings(roles=ROLES), words=WordsSettings(enabled=False))
#: When each sentence of 1.4 s begins.
STARTS = (1.5, 4.5, 7.5, 10.5)


def staged(speech, *seats):
    sentences = [(start, seat, talk(speech, 1.4, start)) for start, seat in zip(STARTS, seats, strict=True)]
    return np.pad(take(simulated_cabin(501, "console"), 13, *sentences), ((0, 0), (0, 1)))


@pytest.fixture(scope="module")
def company(speech):
    return staged(speech, "driver", "front", "behind", "driver")


@pytest.fixture(scope="module")
def alone(speech):
    return staged(speech, *["driver"] * 4)


@pytest.fixture(scope="module")
def radio(speech):
    """Talk that sounds 20 ms after the reference, and the driver's last sentence over it."""
    cabin, played = SimulatedCabin(501, "console"), np.resize(talk(speech, 7, 6), 13 * RATE)[:, None]
    cabin.delay_s = 0.02
    near = take(simulated_cabin(501, "console"), 13, (STARTS[-1], "driver", 2 * talk(speech, 1.4)))
    return np.hstack((near + cabin.play(played), played), dtype=np.float32)


def hear(bundle, samples, **given):
    monitor = Monitor(bundle, CONFIG, **given)
    return monitor, monitor.handle(EarlyEstimates(False)) + monitor.push(samples) + monitor.finish()


def verdicts(messages):
    """Whose the middle of each sentence is taken to be, or why it is set aside."""
    said = [each for each in messages if isinstance(each, Estimate | OtherSpeech)]
    found = [next((each for each in said if each.start < start + 0.7 < each.end), None) for start in STARTS]
    return [each and (each.speaker if isinstance(each, Estimate) else each.why) for each in found]


def attribution(messages, t):
    return next(each.attribution for each in messages if isinstance(each, State) and each.t >= t)


def statuses(monitor):
    return [each.status for each in monitor.channels]


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (FAULTS["cabin_silent"], ["ok", "silent", "ok"]),
        (FAULTS["cabin_hiss"], ["ok", "dead", "ok"]),
        (partial(spoil, channel=CABIN, change=partial(hiss, level_db=-30)), ["ok", "dead", "ok"]),
        (FAULTS["driver_hiss"], ["dead", "ok", "ok"]),
        (lambda samples: samples[:, [DRIVER, DRIVER, REFERENCE]], ["ok", "copy", "ok"]),
        (partial(spoil, channel=CABIN, change=partial(later, ms=20)), ["ok", "late", "ok"]),
        (FAULTS["driver_drifts"], ["ok", "drifting", "ok"]),
    ],
)
def test_without_a_sound_pair_all_speech_is_judged_and_none_is_said_to_be_the_drivers(bundle, company, fault, found):
    monitor, messages = hear(bundle, fault(company))
    assert statuses(monitor) == found and attribution(messages, 7) == "none"
    assert verdicts(messages)[2:] == ["unknown", "unknown"]


@pytest.mark.parametrize("channel", [DRIVER, CABIN])
def test_a_microphone_that_recovers_is_taken_back(bundle, company, channel):
    samples = company.copy()
    samples[round(3.5 * RATE) : 6 * RATE, channel] = hiss(samples[round(3.5 * RATE) : 6 * RATE], -75)
    monitor, messages = hear(bundle, samples)
    assert [attribution(messages, t) for t in (3, 5, 8)] == ["position", "none", "position"]
    assert verdicts(messages) == ["driver", "unknown", "position", "driver"] and statuses(monitor) == ["ok"] * 3


@pytest.mark.parametrize("fault", [np.asarray, FAULTS["cabin_late"], FAULTS["driver_late"]])
def test_a_steady_skew_is_undone(bundle, company, fault):
    monitor, messages = hear(bundle, fault(company))
    assert verdicts(messages) == ["driver", "position", "position", "driver"] and statuses(monitor) == ["ok"] * 3


def test_a_hold_is_no_fault(bundle, company):
    monitor = Monitor(bundle, CONFIG)
    monitor.push(company[: 2 * RATE])
    monitor.handle(Hold(3))
    assert {each.attribution for each in monitor.push(company[2 * RATE : 7 * RATE]) if isinstance(each, State)} == {
        "position"
    }


def test_a_driver_on_swapped_wires_is_heard_once_only_their_side_has_talked(bundle, alone):
    monitor, messages = hear(bundle, FAULTS["swapped"](alone))
    assert verdicts(messages) == ["position", "position", "position", "unknown"]
    assert statuses(monitor) == ["ok", "swapped", "ok"] and attribution(messages, 10) == "none"


@pytest.mark.parametrize("fault", ["swapped", "driver_late"])
def test_the_profile_keeps_where_the_driver_sat_at_enrolment(bundle, alone, company, tmp_path, monkeypatch, fault):
    # As in a car whose noise tells no skew.
    monkeypatch.setattr(Skew, "follow", lambda *_: None)
    config = Config(audio=CONFIG.audio, words=CONFIG.words, driver=DriverSettings(profile=tmp_path / "me.json"))
    with Analyser(config, bundle=bundle) as analyser:
        list(analyser.analyse([EarlyEstimates(False), Enrol(8), *[FAULTS[fault](alone)] * 2]))
    with Analyser(config, bundle=bundle) as analyser:
        assert analyser.monitor.known.seating.given == ROLES
        first, *others, last = verdicts(list(analyser.analyse([EarlyEstimates(False), FAULTS[fault](company)])))
    assert first == last == "driver"
    # One synthetic voice plays everybody, so only place can set the passengers aside.
    assert fault != "swapped" or others == ["position", "position"]


@pytest.mark.parametrize(
    "change", [*(partial(later, ms=ms) for ms in (-475, -300, 40, 125)), *(partial(slower, ppm=x) for x in (-125, 125))]
)
def test_the_references_delay_is_found_and_followed(bundle, radio, change):
    monitor, messages = hear(bundle, spoil(radio, REFERENCE, change))
    judged = [each for each in messages if isinstance(each, Estimate) and each.end > 3]
    assert judged and all(each.start > STARTS[-1] - 1 and each.speaker == "driver" for each in judged)
    assert statuses(monitor) == ["ok"] * 3


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (FAULTS["reference_clipped"], "clipped"),
        (partial(spoil, channel=REFERENCE, change=np.flip), "unheard"),
        (FAULTS["reference_silent"], "ok"),
    ],
)
def test_the_driver_is_heard_over_a_radio_whose_reference_fails(bundle, radio, fault, status):
    assert inspect(fault(radio)[: 10 * RATE], ROLES)[REFERENCE].status == status
    assert verdicts(hear(bundle, fault(radio))[1])[-1] == "driver"


@pytest.mark.parametrize("echo", [0, 1])
@pytest.mark.parametrize("fault", ["dropout", "music_first"])
def test_without_roles_the_microphone_is_preferred_to_music(alone, fault, echo):
    music = band(np.random.default_rng(1), len(alone))[:, None]
    music *= LEVEL / rms(music)
    # Music that no microphone hears is told by its silence before it begins.
    music[: (0 if echo or fault == "dropout" else 1) * RATE] = 0
    samples = (alone + np.hstack((echo * simulated_cabin(501, "console").play(music), music)))[: 9 * RATE]
    heard = Microphones((), 2)(FAULTS[fault](samples.astype(np.float32)))[0]
    assert np.corrcoef(heard[7 * RATE :], alone[7 * RATE : 9 * RATE, DRIVER])[0, 1] > 0.9


def test_chunking_and_a_snapshot_change_nothing_while_channels_fail(bundle, radio, alone):
    samples = np.concatenate((FAULTS["reference_late"](radio)[: 3 * RATE], *[FAULTS["swapped"](alone)] * 3))
    samples[5 * RATE : 6 * RATE, CABIN] = 0
    whole, parts = Monitor(bundle, CONFIG), Monitor(bundle, CONFIG)
    for monitor in (whole, parts):
        monitor.handle(EarlyEstimates(False))
        monitor.handle(Enrol(8))
    cuts = np.sort(np.random.default_rng(0).integers(0, len(samples), 60))
    assert whole.push(samples) == [each for piece in np.split(samples, cuts) for each in parts.push(piece)]
    assert [each.role for each in whole.channels] == ["cabin", "driver", "reference"]
    restored = Monitor(bundle, CONFIG, state=read_snapshot(pack(whole.state), bundle))
    more = FAULTS["swapped"](alone)[: 4 * RATE]
    assert restored.push(more) == whole.push(more)


def test_a_replay_warns_of_a_failed_channel_once(company, tmp_path):
    soundfile.write(path := tmp_path / "drive.wav", FAULTS["cabin_silent"](company[: 4 * RATE]), RATE)
    with Player(ReplayOptions(CONFIG)) as player:
        outcome = Outcome.of(each for each in player.play(path) if not isinstance(each, Audio))
    (warning,) = outcome.warnings
    assert "channel 2 (cabin) gives digital silence" in warning
    assert outcome.faults == {"channel:2": [("channel:2", 0, 4)]}
