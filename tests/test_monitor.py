import subprocess
import sys

import msgspec
import numpy as np
import pytest

from carmood.config import AudioSettings, Config, DriverSettings
from carmood.corpora import noise
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.events import EarlyEstimates, Gap, Hold, Release, Reset, Voice, Words
from carmood.messages import TOPICS, Estimate, Message, State
from carmood.monitor import Monitor
from carmood.plumbing.packing import pack
from carmood.recording.snapshot import read_snapshot
from carmood.sound import RATE
from carmood.sound.cutter import LONG, PAUSE
from carmood.sound.detector import STEP

ANGRY_WORDS = tuple(0.94 if name == "anger" else 0.01 for name in EMOTIONS)


@pytest.fixture(scope="module")
def talk(speech):
    return speech[: 14 * RATE]


def run(monitor, *items):
    messages = []
    for item in items:
        messages += monitor.push(item) if isinstance(item, np.ndarray) else monitor.handle(item)
    return messages + monitor.finish()


def finals(messages):
    return [each for each in messages if isinstance(each, Estimate) and each.final]


def states(messages):
    return [each for each in messages if isinstance(each, State)]


@pytest.fixture(scope="module")
def plain(bundle, talk):
    return run(Monitor(bundle), talk)


@pytest.fixture(scope="module")
def mid_utterance(plain):
    return int((finals(plain)[0].start + 1.2) * RATE)


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_of_audio_and_events_gives_the_same_messages(bundle, talk, seed):
    rng = np.random.default_rng(seed)
    stretches = np.split(talk, np.sort(rng.integers(len(talk), size=4)))
    events = [[Gap(0.3), Hold(0.7), Release(), Reset()][index] for index in rng.permutation(4)]
    whole, chunked = [], []
    for stretch, event in zip(stretches, [*events, Release()], strict=True):
        whole += [stretch, event]
        chunked += [*np.split(stretch, np.sort(rng.integers(len(stretch) + 1, size=200))), event]
    expected = run(Monitor(bundle), *whole)
    assert finals(expected)
    assert run(Monitor(bundle), *chunked) == expected


def test_each_utterance_gets_early_estimates_and_one_final(plain):
    numbers = [each.utterance for each in finals(plain)]
    assert len(numbers) >= 2
    assert numbers == sorted({each.utterance for each in plain if isinstance(each, Estimate)})
    first = next(each for each in plain if isinstance(each, Estimate))
    assert (first.final, first.words) == (False, "pending")
    assert first.t - first.start <= 1.2
    for final in finals(plain):
        assert final.t - final.end <= 0.2
        assert sum(final.probabilities.values()) == pytest.approx(1, abs=1e-4)
        assert (final.emotion is None) == (final.reason is not None)


def test_messages_are_numbered_by_topic_and_state_comes_twice_a_second(plain):
    for topic in TOPICS:
        numbers = [each.seq for each in plain if each.topic == topic]
        assert numbers == list(range(len(numbers)))
    assert [each.t for each in states(plain)[:-1]] == [step / 2 for step in range(1, 29)]
    assert (states(plain)[0].status, states(plain)[-1].status) == ("no_evidence", "stopping")


def test_early_estimates_do_not_change_the_finals(bundle, talk, plain):
    for alone, usual in zip(finals(run(Monitor(bundle), EarlyEstimates(False), talk)), finals(plain), strict=True):
        assert alone.probabilities == pytest.approx(usual.probabilities, abs=1e-4)


def test_without_a_baseline_voiceprints_change_no_estimate(bundle, talk):
    telling, skipping = (Monitor(bundle, Config(driver=DriverSettings(baseline=False))) for _ in range(2))
    skipping.skip_voiceprints()
    assert finals(run(skipping, talk)) == finals(run(telling, talk))


def test_no_early_estimate_and_no_silence_comes_within_a_pause_of_an_unhurried_step(bundle, talk):
    monitor, unhurried, due = Monitor(bundle), [], []
    for step, block in enumerate(talk.reshape(-1, STEP)):
        estimates = [each for each in monitor.push(block) if isinstance(each, Estimate)]
        due += [step for each in estimates if each.end - each.start < LONG * STEP / RATE]
        unhurried += [step] * monitor.unhurried
    assert len(unhurried) > 200 and due
    assert not [step for step in unhurried for at in due if 0 < at - step < PAUSE]


@pytest.mark.parametrize("gain_db", [-18, 12])
def test_gain_changes_neither_cuts_nor_probabilities(bundle, talk, plain, gain_db):
    louder = finals(run(Monitor(bundle), talk * np.float32(10 ** (gain_db / 20))))
    for changed, usual in zip(louder, finals(plain), strict=True):
        assert (changed.start, changed.end) == (usual.start, usual.end)
        assert changed.probabilities == pytest.approx(usual.probabilities, abs=0.05)


@pytest.mark.parametrize(
    "kind", [noise.road, noise.engine, noise.wind, noise.fan, noise.rain, noise.wipers, noise.music]
)
def test_synthetic_noise_gives_no_estimate_and_no_valid_state(bundle, kind):
    sound = kind(np.random.default_rng(2027), 8 * RATE)
    messages = run(Monitor(bundle), (0.05 * sound / noise.rms(sound)).astype(np.float32), np.zeros(RATE, np.float32))
    assert {(type(each), each.valid) for each in messages} == {(State, False)}


def test_held_audio_is_not_heard_and_a_hold_expires(bundle, talk):
    messages = run(Monitor(bundle), Hold(14), talk, talk)
    assert {each.status for each in states(messages) if each.t < 14} == {"held"}
    assert min(each.start for each in finals(messages)) >= 14


def held_until(messages):
    return max(each.t for each in states(messages) if each.status == "held")


def test_holds_overlap_and_a_short_one_never_ends_a_long_one(bundle):
    quiet = np.zeros(8 * RATE, np.float32)
    assert held_until(run(Monitor(bundle), Hold(6), Hold(1), quiet)) == 5.5
    assert held_until(run(Monitor(bundle), Hold(6, "call"), Hold(7, "prompt"), Release("prompt"), quiet)) == 5.5
    assert held_until(run(Monitor(bundle), Hold(6, "call"), Hold(7), Release(), quiet)) == 5.5
    assert held_until(run(Monitor(bundle), Hold(6, "call"), Hold(3), Release("call"), quiet)) == 2.5


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_held_samples_are_blanked(bundle, seed):
    rng, monitor = np.random.default_rng(seed), Monitor(bundle)
    monitor.push(np.ones(before := int(rng.integers(1000)), np.float32))
    monitor.handle(Hold(0.1))
    heard = []
    for block in np.split(np.ones(3000, np.float32), np.sort(rng.integers(3000, size=9))):
        heard += monitor.audible(block)[:, 0].tolist()
        monitor.push(block)
    assert heard == [0] * (1600 - before % 320) + [1] * (1400 + before % 320)


def test_digital_silence_drops_no_evidence_and_only_a_minute_of_it_is_a_muted_microphone(bundle, talk):
    monitor = Monitor(bundle, Config(driver=DriverSettings(stale_s=100)))
    monitor.push(talk)
    assert {each.status for each in states(monitor.push(np.zeros(59 * RATE, np.int16)))} == {"ok"}
    assert states(monitor.push(np.zeros(3 * RATE, np.int16)))[-1].status == "no_microphone" and monitor.muted
    assert states(monitor.push(talk[:RATE]))[-1].status == "ok"


def test_a_deaf_monitor_drops_its_evidence_and_says_why(bundle, talk):
    messages = run(Monitor(bundle), talk, Gap(1.0, "no_microphone"), talk[:RATE])
    assert [each.status for each in states(messages)[-4:-1]] == ["no_microphone", "no_evidence", "no_evidence"]


@pytest.mark.parametrize("roles", [(), ("driver", "cabin", "reference")])
def test_a_monitor_made_from_another_s_packed_state_goes_on_as_that_one_does(bundle, talk, roles):
    config = Config(audio=AudioSettings(roles=roles))
    radio = np.random.default_rng(0).normal(0, 0.01, len(talk))
    block = np.column_stack([talk + radio / 9, np.roll(talk, 9) / 3, radio]) if roles else talk
    first, cut = Monitor(bundle, config), int(4.8 * RATE) + 7
    assert not all(isinstance(each, State) for each in first.push(block[:cut])) and not first.speaking
    second = Monitor(bundle, config, state=read_snapshot(pack(first.state), bundle))
    expected = first.take(block[cut:])
    for voice in (each for each in expected if isinstance(each, Voice)):
        second.handle(voice)
    assert second.push(block[cut:]) == [each for each in expected if isinstance(each, Message)]


def test_roles_must_match_the_channels_and_a_chosen_channel_is_the_only_one_heard(bundle, talk, plain):
    with pytest.raises(CarmoodError, match="2 channels, and the roles driver,cabin,reference are for 3"):
        Monitor(bundle, Config(audio=AudioSettings(roles=("driver", "cabin", "reference")))).push(np.zeros((9, 2)))
    both = np.column_stack([talk[::-1], talk])
    assert run(Monitor(bundle, Config(audio=AudioSettings(channel=2))), both) == plain


def test_a_gap_ends_the_utterance_and_counts_as_time(bundle, talk, mid_utterance):
    messages = run(Monitor(bundle), talk[:mid_utterance], Gap(40.0, "suspend"))
    (final,) = finals(messages)
    assert final.t == pytest.approx(mid_utterance / RATE, abs=0.02)
    (after,) = [each for each in states(messages)[:-1] if each.t > final.t]
    assert (after.status, after.t) == ("stale", pytest.approx(mid_utterance / RATE + 40))


@pytest.mark.parametrize("event", [Reset(), Gap(3600.0, "suspend")])
def test_a_reset_or_a_long_gap_forgets_the_evidence(bundle, talk, event):
    monitor = Monitor(bundle)
    assert states(monitor.push(talk))[-1].valid
    state = states(monitor.handle(event))[-1]
    assert (state.status, state.age_s) == ("no_evidence", None)


def test_a_words_event_moves_its_utterance(bundle, talk, plain, mid_utterance):
    final = finals(run(Monitor(bundle), talk[:mid_utterance], Words(0, "heard", ANGRY_WORDS), talk[mid_utterance:]))[0]
    assert final.words == "heard"
    assert final.probabilities["anger"] > finals(plain)[0].probabilities["anger"] + 0.05


def test_a_monologue_is_cut_within_six_seconds(bundle, talk, plain):
    first = finals(plain)[0]
    endless = np.tile(talk[int((first.start + 0.25) * RATE) : int((first.end - 0.25) * RATE)], 12)
    lengths = [each.end - each.start for each in finals(run(Monitor(bundle), endless))]
    assert 4 < max(lengths) <= 6.001
    assert sum(lengths) > 0.9 * len(endless) / RATE


def test_clipped_and_short_speech_is_unsure_with_its_reason(bundle, talk, plain):
    assert {each.reason for each in finals(run(Monitor(bundle), np.clip(talk * 40, -1, 1)))} == {"clipped"}
    (short,) = finals(run(Monitor(bundle), talk[: int((finals(plain)[0].start + 0.66) * RATE)]))
    assert (short.emotion, short.reason) == (None, "too_short")


@pytest.mark.parametrize("event", [Gap(-1.0), Gap(float("nan")), Hold(float("inf"))])
def test_impossible_durations_are_refused(bundle, event):
    with pytest.raises(CarmoodError, match="finite number of seconds"):
        Monitor(bundle).handle(event)


def test_the_car_needs_neither_torch_nor_scikit_learn_nor_parselmouth(talk, tmp_path):
    np.save(tmp_path / "talk.npy", talk)
    program = """
import os, sys, msgspec, numpy
sys.modules.update(torch=None, sklearn=None, parselmouth=None)
from carmood.bundle import load_bundle
from carmood.monitor import Monitor
monitor = Monitor(load_bundle())
votes = [sorted(each.experts) for each in monitor.push(numpy.load("talk.npy")) if each.topic == "emotion.estimate"]
print(msgspec.json.encode([monitor.absent_experts, votes[0], os.environ["ORT_DISABLE_TELEMETRY"]]).decode())
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
    absent, votes, telemetry_off = msgspec.json.decode(done.stdout)
    assert (absent, telemetry_off) == (["prosody_ubm"], "1")
    assert {"encoder", "cepstral_gmm", "voice"} <= set(votes)
    assert "prosody_ubm" not in votes
