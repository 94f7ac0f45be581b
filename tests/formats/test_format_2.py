"""What release 0.2.0 stored must open whole. The folder `2` was written by that release, from synthetic audio."""

import hashlib
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest

from carmood.analyser import Analyser
from carmood.bundle import load_bundle
from carmood.cli import main
from carmood.config import Config, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.driver.profile import Known, Profile
from carmood.drives.outcome import Outcome, read_outcome
from carmood.recording.reader import Recording
from carmood.sources.files import read_audio
from carmood.speakers.voiceprint import Voiceprints
from carmood.speakers.voices import Voiceprint
from carmood.tomlfile import load_toml
from tests.needs import need
from tests.sound.signals import utterance_of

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
    assert known.enrolled and profile.problem is None
    assert path.read_bytes() == (STORED / "profile.json").read_bytes()


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """That release's default bundle, and what it made of the synthetic drive."""
    folder, paths = tmp_path_factory.mktemp("release"), ["carmood/default_bundle", "tests/drives/references"]
    archive = subprocess.run(["git", "archive", "2b1b5c0", *paths], cwd=STORED.parents[2], capture_output=True)
    need(archive.returncode == 0, "this checkout lacks the history of release 0.2.0")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return load_bundle(folder / paths[0]), read_outcome(folder / paths[1] / "synthetic_drive.opus.jsonl")


def test_a_bundle_s_experts_vote_as_they_did_and_its_words_still_raise_the_alert(release, speech, vosk_model):
    bundle, before = release
    with Analyser(Config(words=WordsSettings(vosk_model=vosk_model)), bundle=bundle) as analyser:
        after = Outcome.of(analyser.analyse([speech]))
    for old, new in zip(before.estimates, after.estimates, strict=True):
        assert new.experts["encoder"] == pytest.approx(old.experts["encoder"], abs=0.03)
    (alert,), (was,) = ([each for each in outcome.episodes() if each.kind == "anger"] for outcome in (after, before))
    assert alert.start == pytest.approx(was.start, abs=4)


def test_with_its_own_bundle_a_profile_keeps_its_habit(release):
    habit, stored = Profile(STORED / "profile.json", release[0]).load().habit, (STORED / "profile.json").read_text()
    assert [habit.weight, list(habit.mean)] == [json.loads(stored)["habit"][key] for key in ("weight", "mean")]


def test_a_voice_that_it_enrolled_is_told_from_others_by_the_shipped_bundle(release, bundle, data, tmp_path):
    clips = load_clips(data / "speech" / "manifest.csv", classes=["neutral"], corpora=["cremad"], splits=["dev"])
    talks = [[clip for clip in clips if clip.speaker == name] for name in sorted({clip.speaker for clip in clips})[:5]]
    old, new = (Voiceprints(each.parts["voiceprint"]) for each in (release[0], bundle))

    def mean(model, clips):
        return np.mean([model(utterance_of(read_audio(clip.path))) for clip in clips], axis=0)

    later = [mean(new, talk[5:8]) for talk in talks]
    for index, talk in enumerate(talks):
        (profile := Profile(tmp_path / f"{index}.json", release[0])).load()
        profile.save(Known(None, Voiceprint(mean(old, talk[:5]), 12.0), True))
        carried = Profile(profile.path, bundle).load().voiceprint.mean
        ratios = [new.log_ratio(carried, 5, each, 3) for each in later]
        assert np.argmax(ratios) == index and ratios[index] > 2


def test_a_config_keeps_every_value():
    config = load_toml(STORED / "carmood.toml", Config)
    audio, driver, record = config.audio, config.driver, config.record
    assert (config.bundle, config.vehicle, config.words.language) == (STORED / "bundle", None, "de")
    assert (audio.roles, audio.channels, audio.rate) == (("driver", "cabin", "reference", "ignore"), 4, 48000)
    assert (driver.baseline, driver.profile, driver.alerts) == (False, STORED / "profile.json", ("anger", "fear"))
    assert driver.rules == {"anger": {"floor": 0.3, "sure": 0.8, "clear": 0.4, "notice": 1.5, "warning": 3.5}}
    assert (record.folder, record.keep_mb, record.keep_days, record.audio) == (STORED / "drives", 200, None, False)
