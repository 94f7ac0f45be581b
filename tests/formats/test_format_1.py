"""What release 0.1.0 stored must open whole. The folder `1` was written by that release, from synthetic audio."""

import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest

from carmood.bundle import load_bundle
from carmood.cli import main
from carmood.config import Config
from carmood.drives import SYNTHETIC_DRIVE
from carmood.drives.outcome import Outcome, read_outcome
from carmood.monitor import Monitor
from carmood.recording.reader import Recording
from carmood.tomlfile import load_toml

STORED = Path(__file__).parent / "1"
RECORDED = json.loads((STORED / "recording.json").read_text())
SMALL = ["--bundle", str(STORED / "bundle"), "--no-words"]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_keeps_its_audio_events_and_messages(name):
    recording, facts = Recording(STORED / "recording" / name), RECORDED[name]
    items = list(recording.inputs())
    pcm = np.rint(np.concatenate([item for item in items if isinstance(item, np.ndarray)]) * 32768).astype("<i2")
    assert (len(pcm), hashlib.sha256(pcm.tobytes()).hexdigest()) == (facts["samples"], facts["sha256"])
    events = [json.loads(msgspec.json.encode(item)) for item in items if not isinstance(item, np.ndarray)]
    for event, stored in zip(events, facts["events"], strict=True):
        assert event.items() >= stored.items()
    assert Counter(message.topic for message in recording.messages()) == facts["messages"]
    assert recording.header.start == facts["start"]


def test_a_rotated_recording_replays(capsys):
    assert main(["replay", str(STORED / "recording"), "--no-words", "--json", "--jobs", "1", "--speed", "10000"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert sum(row.get("final", False) for row in rows) >= 10


def test_recorded_events_of_an_older_release_give_its_words_from_a_fresh_state(capsys, caplog):
    path = STORED / "recording" / max(RECORDED)
    assert main(["replay", str(path), "--recorded-events", "--json"]) == 0
    finals = [row for row in map(json.loads, capsys.readouterr().out.splitlines()) if row.get("words") == "heard"]
    recorded = [each for each in Recording(path).messages() if getattr(each, "words", None) == "heard"]
    assert "from a fresh state" in caplog.text and len(finals) >= len(recorded) - 1 > 2
    for row in finals:
        assert row["experts"]["words"] == min(recorded, key=lambda each: abs(each.t - row["t"])).experts["words"]


def test_a_profile_of_the_earlier_default_bundle_stays_whole(tmp_path):
    profile = Path(shutil.copy(STORED / "default_profile.json", tmp_path))
    assert main(["replay", str(SYNTHETIC_DRIVE), *SMALL, "--profile", str(profile)]) == 0
    assert profile.read_bytes() == (STORED / "default_profile.json").read_bytes() and len(list(tmp_path.iterdir())) == 2


def test_a_bundle_s_experts_vote_as_in_its_references(speech):
    before = read_outcome(STORED / "references" / "synthetic_drive.opus.jsonl")
    monitor = Monitor(load_bundle(STORED / "bundle"))
    after = Outcome.of(monitor.push(speech) + monitor.finish())
    for old, new in zip(before.estimates, after.estimates, strict=True):
        assert (new.start, new.end) == pytest.approx((old.start, old.end))
        assert all(new.experts[name] == pytest.approx(votes, abs=0.01) for name, votes in old.experts.items())
    assert ("anger" in [each.kind for each in after.episodes()]) == bool(before.episodes())


def test_a_profile_goes_on_from_what_it_held(tmp_path):
    profile = Path(shutil.copy(STORED / "small_profile.json", tmp_path))
    before = json.loads(profile.read_text())
    assert before["bundle"] == load_bundle(STORED / "bundle").identity
    assert main(["replay", str(SYNTHETIC_DRIVE), *SMALL, "--profile", str(profile)]) == 0
    assert json.loads(profile.read_text())["habit"]["weight"] > 1.5 * before["habit"]["weight"]


def test_a_config_keeps_every_value():
    config = load_toml(STORED / "carmood.toml", Config)
    audio, words, driver, bus, record = config.audio, config.words, config.driver, config.bus, config.record
    assert config.bundle == STORED / "bundle"
    assert (audio.device, audio.channel, audio.channels, audio.rate) == ("USB Audio", 1, 4, 48000)
    assert (words.enabled, words.language) == (False, "de")
    assert (words.vosk_model, words.phrases) == (STORED / "vosk-model", STORED / "phrases.toml")
    assert (driver.baseline, driver.profile) == (True, STORED / "small_profile.json")
    assert (driver.stale_s, driver.half_life_s, driver.alerts) == (25, 15, ("anger",))
    assert msgspec.structs.astuple(driver.rule("anger")) == (0.3, 0.8, 0.4, 1.5, 3.5)
    assert (bus.endpoint, bus.keys) == ("tcp://127.0.0.1:5556", STORED / "keys")
    assert (record.folder, record.file_mb, record.keep_mb) == (STORED / "drives", 10, 200)
