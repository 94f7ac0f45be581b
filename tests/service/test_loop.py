"""The daemon on a clock of the test's own, so that its timing is exact whatever the machine's load."""

from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import soxr
import zmq
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.bus.endpoints import own_endpoint
from carmood.config import AudioSettings, Config, RecordSettings, WordsSettings
from carmood.events import EarlyEstimates, Enrol, Hold, Mark, Off, Recognition, Record, Release
from carmood.messages import Alert, Estimate, Health, State
from carmood.recording.reader import Recording
from carmood.service import daemon as daemon_module
from carmood.service.control import Control
from carmood.service.daemon import Daemon
from carmood.service.shedding import CALM_S
from carmood.sound import RATE
from carmood.sources import microphone as microphone_module
from carmood.sources.convert import Converter
from carmood.sources.microphone import RING_S
from carmood.timeline import MAX_HOLDS, MUTED_S
from carmood.tomlfile import load_toml
from tools.rigs.fed_microphone import FedMicrophone

HISS = np.random.default_rng(0).standard_normal(40 * RATE, np.float32) * 3e-4


@pytest.fixture(autouse=True)
def no_real_waits(monkeypatch):
    monkeypatch.setattr(daemon_module, "IDLE_S", 0.001)
    monkeypatch.setattr(microphone_module, "RETRY_S", 0.001)


@pytest.fixture
def config(jumpy):
    return replace(load_toml(jumpy, Config), words=WordsSettings(enabled=False))


@pytest.fixture
def drive(config, bundle, sockets):
    """Run the daemon through a script: a generator that goes on after each read of the microphone."""

    def drive(script, *, config=config, now=0.0, analyser=Analyser):
        with ExitStack() as stack:
            control = stack.enter_context(Control(own_endpoint(None)))
            car = Car(stack.enter_context(FedMicrophone(config.audio, now=now)), control)
            car.analyser = stack.enter_context(analyser(config, bundle=bundle))
            daemon = Daemon(car.analyser, car.microphone, control=control, observe=car.hear)
            steps = script(car)
            car.microphone.after_read = lambda: next(steps, "end") == "end" and daemon.stop()
            daemon.run()
        return car

    return drive


class Car:
    def __init__(self, microphone, control):
        self.microphone, self._control, self.heard = microphone, control, []

    def hear(self, message):
        self.heard.append(replace(message, sent=self.microphone.now))

    def of(self, kind, since=-np.inf, **fields):
        fitting = (each for each in self.heard if isinstance(each, kind) and each.sent >= since)
        return [each for each in fitting if all(getattr(each, name) == value for name, value in fields.items())]

    def play(self, samples, block=3200, **trouble):
        for start in range(0, len(samples), block):
            self.microphone.feed(samples[start : start + block], **trouble)
            yield
        yield

    def wait(self, seconds):
        """Time passes without audio, and the loop wakes as often as it does when idle."""
        for _ in range(round(seconds / 0.25)):
            self.microphone.now += 0.25
            yield

    def ask(self, event, meanwhile=(), **trouble):
        """Send a command over the real socket. `meanwhile` plays until it is answered; returns its error."""
        with zmq.Context.instance().socket(zmq.REQ) as request:
            request.connect(f"{own_endpoint(None)}.ctl")
            request.send(msgspec.json.encode(event))
            assert self._control.socket.poll(60_000)
            playing = self.play(np.asarray(meanwhile), 640, **trouble)
            while not request.poll(1):
                yield next(playing, None)
            return msgspec.json.decode(request.recv())["error"]


def test_a_failed_channel_shows_in_health_and_the_log_until_it_works_again(drive, config, caplog):
    sound = np.random.default_rng(0).standard_normal((9 * RATE, 2), np.float32) / 100
    sound[3 * RATE : 5 * RATE, 1] = 0
    with caplog.at_level("INFO"):
        car = drive(lambda car: car.play(sound), config=replace(config, audio=AudioSettings(roles=("driver", "cabin"))))
    failed = [each for each in car.of(Health) if "channel:2" in each.degraded]
    assert 3 < failed[0].t < 4.5 and failed[-1].t < 6.5
    assert [each.status for each in failed[0].channels] == ["ok", "silent"]
    assert [each.status for each in car.of(Health)[-1].channels] == ["ok", "ok"]
    first, second = (line for line in caplog.messages if "channel" in line)
    assert first.startswith("channel 2 (cabin) gives digital silence") and second == "all channels work again"


def gated(samples):
    """As a noise gate or an echo canceller gives it: 1.2 s of digital silence after each two of sound."""
    return np.concatenate([np.pad(piece, (0, 19200)) for piece in samples.reshape(-1, 2 * RATE)])


def in_a_cabin(samples):
    music = np.random.default_rng(1).standard_normal(len(samples), np.float32) / 500
    return np.column_stack([music, np.roll(samples, 12) / 3, samples + np.roll(music, 40) / 4])


DRIVES = {
    "gated": (AudioSettings(), gated),
    "muted for long": (AudioSettings(), lambda talk: np.insert(talk, 6 * RATE, np.zeros((MUTED_S + 2) * RATE))),
    "44.1 kHz stereo": (
        AudioSettings(rate=44100, channels=2),
        lambda talk: soxr.resample(np.column_stack([talk, -talk]), RATE, 44100),
    ),
    "one channel of three": (AudioSettings(channels=3, channel=3), in_a_cabin),
    "roles": (AudioSettings(roles=("reference", "ignore", "driver")), in_a_cabin),
}


@pytest.mark.parametrize("name", DRIVES)
def test_live_says_what_a_replay_of_the_same_sound_says(drive, config, bundle, talk, name):
    audio, make = DRIVES[name]
    config, sound, rate = replace(config, audio=audio), make(talk[: 10 * RATE]), audio.rate or RATE
    car = drive(lambda car: car.play(sound, rate // 2), config=config)
    with Analyser(config, bundle=bundle) as analyser:
        block = Converter(rate, sound[0].size, audio.channel, mix=False)(sound)
        replayed = list(analyser.analyse([block]))
    assert any(isinstance(each, Alert) for each in replayed)
    assert [replace(each, sent=msgspec.UNSET) for each in car.heard if not isinstance(each, Health)] == replayed
    assert not car.of(Alert, ended="fault")


def test_only_long_digital_silence_is_a_muted_microphone(drive, caplog):
    caplog.set_level("INFO")
    car = drive(lambda car: car.play(np.concatenate([np.zeros((MUTED_S + 3) * RATE), HISS[: 2 * RATE]]), 8000))
    silent = car.of(Health, microphone="silent")
    assert MUTED_S <= silent[0].t <= MUTED_S + 1.5
    assert all("microphone" in health.degraded for health in silent)
    assert car.of(Health)[-1].microphone == "ok"
    assert "digital silence so far" in caplog.messages[0]


@pytest.mark.parametrize("fault", ["absent", "stalled"])
def test_a_fault_of_the_microphone_shows_within_2_s_and_stream_time_keeps_to_the_clock(drive, talk, fault):
    def script(car):
        yield from car.play(talk[: 6 * RATE])
        assert car.of(State)[-1].alerts
        if fault == "absent":
            car.microphone.unplug()
        yield from car.wait(2.5)
        car.microphone.plugged = True
        yield from car.play(HISS[:RATE])

    car = drive(script)
    deaf = car.of(State, status="no_microphone", alerts=[])
    assert 6 < deaf[0].sent < 8
    assert car.of(Alert, ended="fault")
    assert "microphone" in car.of(Health, microphone=fault)[0].degraded
    back = car.of(State, since=8.5, status="no_evidence")[0]
    assert back.sent < 9.5
    assert back.t == pytest.approx(back.sent, abs=0.5)


def test_after_a_suspend_neither_old_evidence_nor_old_audio_is_fresh(drive, talk):
    def script(car):
        yield from car.play(talk[: 6 * RATE])
        assert car.of(State)[-1].alerts
        car.microphone.feed(talk[6 * RATE : 9 * RATE])
        car.microphone.now += 60
        yield
        yield from car.play(HISS[:RATE])

    car = drive(script)
    assert not any(state.valid or state.alerts for state in car.of(State, since=69))
    assert not any(estimate.end > 6.1 for estimate in car.of(Estimate))
    assert car.of(State, status="stale")[-1].t == pytest.approx(70, abs=0.6)


def test_a_state_decided_just_before_a_suspend_is_not_sent_after_it(drive, talk):
    microphones = []

    class Suspended(Analyser):
        def take(self, item):
            messages = super().take(item)
            if any(isinstance(message, State) and message.valid for message in messages):
                microphones[0].now += 3600
            return messages

    def script(car):
        microphones.append(car.microphone)
        for _ in car.play(talk):
            yield
            if car.microphone.now > 3601:
                return

    states = drive(script, analyser=Suspended).of(State)
    assert not any(state.valid for state in states)
    assert states[-1].t > 3600


def test_on_a_slow_processor_work_is_shed_in_order_the_lag_stays_bounded_and_all_comes_back(drive):
    slow, events = SimpleNamespace(factor=0.0), []

    class Slow(Analyser):
        """The microphone goes on while this works."""

        def take(self, item):
            if not isinstance(item, np.ndarray):
                events.append(item)
            elif slow.factor:
                slow.microphone.feed(HISS[: round(slow.factor * len(item))])
            return super().take(item)

    def script(car):
        slow.microphone, slow.factor = car.microphone, 1.5
        while car.microphone.now < 40:
            yield None if car.microphone.backlog_s else car.microphone.feed(HISS[:640])
        slow.factor = 0
        while car.microphone.backlog_s:
            yield
        yield from car.play(np.zeros(round(3 * CALM_S + 5) * RATE), 4000)

    reports = drive(script, analyser=Slow).of(Health)
    order = ["early_estimates", "words", "audio"]
    assert all(each.shed == order[: len(each.shed)] and set(each.shed) <= set(each.degraded) for each in reports)
    counts = [len(each.shed) for each in reports]
    assert [count for count, before in zip(counts, [None, *counts], strict=False) if count != before] == [
        0,
        1,
        2,
        3,
        2,
        1,
        0,
    ]
    assert all((each.samples_lost > 0) == (3 in counts[: n + 1]) for n, each in enumerate(reports))
    assert max(each.lag_s for each in reports) < RING_S + 1
    assert [each.on for each in events if isinstance(each, EarlyEstimates)] == [False, False, False, False, False, True]
    assert [each.on for each in events if isinstance(each, Recognition)] == [True, False, False, False, True, True]


def test_a_short_hold_never_ends_a_long_one_and_both_outlast_restarts_by_the_clock(drive, talk):
    def first(car):
        yield from car.play(HISS[:RATE])
        for event in Hold(600), Hold(3), Hold(900, "call"), Hold(2000, "ended"), Release("ended"):
            assert (yield from car.ask(event, HISS)) is None
        yield from car.play(talk[: 6 * RATE])

    assert not drive(first).of(Estimate)
    second = drive(lambda car: car.play(talk[: 6 * RATE]), now=500)
    assert second.analyser.monitor.holds == pytest.approx({"": 95, "call": 395}, abs=1)
    assert not second.of(Estimate)
    assert {state.status for state in second.of(State)} == {"held", "stopping"}
    assert drive(lambda car: car.play(talk[: 6 * RATE]), now=1000).of(Estimate)


@pytest.mark.parametrize("delay_s", [0.0, 1.0])
@pytest.mark.parametrize("released", [False, True])
def test_no_sample_of_a_call_is_recorded_even_if_the_device_is_behind(drive, config, tmp_path, delay_s, released):
    """The call is at full scale, from the answer to the hold until the hold's end, on the clock."""

    def script(car):
        yield from car.play(HISS[: 2 * RATE], delay_s=delay_s)
        yield from car.ask(Hold(60 if released else 3))
        sound = np.concatenate([HISS[: round(delay_s * RATE)], np.ones(3 * RATE), HISS[: 2 * RATE]])
        yield from car.play(sound[: 3 * RATE], delay_s=delay_s)
        if released:
            yield from car.ask(Release(), sound[3 * RATE :], delay_s=delay_s)
            yield from car.play(HISS[:RATE], delay_s=delay_s)
        else:
            yield from car.play(sound[3 * RATE :], delay_s=delay_s)

    drive(script, config=replace(config, record=RecordSettings(folder=tmp_path)))
    inputs = Recording(next(tmp_path.glob("*.mcap"))).inputs()
    recorded = np.concatenate([each for each in inputs if isinstance(each, np.ndarray)])
    assert recorded[-RATE // 2 :].any()
    assert not (np.abs(recorded) > (0.1 if recorded.dtype.kind == "f" else 3000)).any()


def test_off_that_cannot_be_stored_says_so_and_a_stopped_recording_stays_stopped(drive, config, sockets, talk, caplog):
    (sockets / "state").touch()
    recording = replace(config, record=RecordSettings(folder=sockets / "drives"))

    def script(car):
        yield from car.play(HISS[:RATE])
        assert (yield from car.ask(Record(False))) is None
        car.microphone.feed(talk[:4000])
        assert "will listen again after a restart" in (yield from car.ask(Off()))
        yield from car.wait(3)
        assert "switched off" in (yield from car.ask(Record(True)))

    off = drive(script, config=recording).of(State, since=1.5)
    assert len(off) >= 5 and all(state.holds == ["off"] and not state.valid for state in off)
    again = drive(lambda car: car.play(HISS[:RATE]), config=recording, analyser=partial(Analyser, record=False))
    assert not again.of(Health, recording=True) and "recording was stopped" in caplog.text


def test_what_the_monitor_refuses_is_answered_and_it_goes_on(drive, bundle):
    errors = []

    def script(car):
        yield from car.play(HISS[:RATE])
        events = Mark("x"), Hold(1, "x" * 201), Enrol(0), *(Hold(60, str(n)) for n in range(MAX_HOLDS + 1))
        for event in events:
            errors.append((yield from car.ask(event)))

    drive(script)
    complaints = ["nothing is being recorded", "200 characters", "8 to 300 seconds", "the limit"]
    assert all(part in error for part, error in zip(complaints, filter(None, errors), strict=True))
    assert errors.count(None) == MAX_HOLDS
