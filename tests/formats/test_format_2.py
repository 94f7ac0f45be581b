"""What release 0.2.0 stored must open whole. The folder `2` was written by that release, from synthetic audio."""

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
from carmood.driver.profile import Profile
from carmood.recording.reader import Recording
from carmood.tomlfile import load_toml

STORED = Path(__file__).parent / "2"
RECORDED = json.loads((STORED / "recording.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_keeps_its_audio_events_and_messages(name):
    recording, facts = Recording(STORED / name), RECORDED[name]
    items = list(recording.inputs())
    pcm = b"".join(np.rint(item * 32768).astype("<i2").tobytes() for item in items if isinstance(item, np.ndarray))
    assert (len(pcm) // 2, hashlib.sha256(pcm).hexdigest()) == (facts["samples"], facts["sha256"])
    events = [json.loads(msgspec.json.encode(item)) for item in items if not isinstance(item, np.ndarray)]
    for event, stored in zip(events, facts["events"], strict=True):
        assert event.items() >= stored.items()
    assert Counter(message.topic for message in recording.messages()) == facts["messages"]
    assert recording.header.start == facts["start"]


@pytest.mark.parametrize("mode", ["--no-words", "--recorded-events"])
def test_the_files_of_a_trip_are_one_drive(capsys, mode, tmp_path):
    assert main(["replay", str(STORED), mode, "--json", "--report", str(tmp_path / "report.html")]) == 0
    with_audio, without, _ = map(json.loads, capsys.readouterr().out.splitlines())
    assert (len(with_audio["files"]), with_audio["seconds"], with_audio["marks"]) == (3, 14.5, 1)
    assert [(each["start"], each["end"]) for each in without["alerts"]] == [(16.42, 21.56)]


def test_a_profile_opens_and_stays_whole(tmp_path):
    profile = Profile(path := Path(shutil.copy(STORED / "profile.json", tmp_path)), load_bundle())
    known = profile.load()
    profile.save(known)
    assert known is not None and profile.problem is None
    assert path.read_bytes() == (STORED / "profile.json").read_bytes()


def test_a_config_keeps_every_value():
    config = load_toml(STORED / "carmood.toml", Config)
    audio, driver, record = config.audio, config.driver, config.record
    assert (config.bundle, config.vehicle, config.words.language) == (STORED / "bundle", None, "de")
    assert (audio.roles, audio.channels, audio.rate) == (("driver", "cabin", "reference", "ignore"), 4, 48000)
    assert (driver.baseline, driver.profile, driver.alerts) == (False, STORED / "profile.json", ("anger", "fear"))
    assert driver.rules == {"anger": {"floor": 0.3, "sure": 0.8, "clear": 0.4, "notice": 1.5, "warning": 3.5}}
    assert (record.folder, record.keep_mb, record.keep_days, record.audio) == (STORED / "drives", 200, None, False)
