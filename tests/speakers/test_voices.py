import json
import zlib

import numpy as np
import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.bundle import load_bundle
from carmood.cli import main
from carmood.config import Config, DriverSettings, RecordSettings, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.errors import CarmoodError
from carmood.events import DRIVER, Enrol, Reset, Voice
from carmood.messages import Estimate, OtherSpeech, State, decode
from carmood.monitor import Monitor
from carmood.recording import writer
from carmood.recording.reader import Recording
from carmood.sources.files import read_audio
from carmood.speakers.voices import MAX_VOICES, Thresholds, Voiceprint, Voices, VoicesState
from tests.formats.test_format_1 import STORED

FINAL = Voice(0, 0, final=True)


def toy(a, a_weight, b, b_weight):
    """People are points on a line, and the ratio falls with their distance."""
    return 6 - 2 * abs(float(a[0] - b[0]))


def person(where):
    return Voiceprint(np.array([where, 1.0]), 2.5)


def test_each_person_keeps_one_voice_and_only_so_many_are_remembered():
    voices = Voices(toy, Thresholds())
    ids = [voices.whose(FINAL, 0, person(where), "unknown").id for where in (0, 10, 0.3, 10.2, 0)]
    assert ids == [1, 2, 1, 2, 1]
    for where in range(20, 400, 10):
        voices.whose(FINAL, 0, person(where), "unknown")
    assert len(voices.state.voices) == MAX_VOICES


def test_an_early_question_teaches_nothing():
    voices = Voices(toy, Thresholds())
    voices.whose(Voice(0, 48, final=False), 0, person(0), "driver")
    voices.whose(Voice(1, 48, final=False), 0, person(9), "unknown")
    assert voices.state == VoicesState()


def test_the_voice_is_learnt_from_the_driver_s_seat_and_then_decides_where_place_cannot():
    voices = Voices(toy, Thresholds())
    assert voices.whose(FINAL, 0, person(10), "unknown").whose == "unknown"
    for _ in range(4):
        voices.whose(FINAL, 0, person(0), "driver")
    own, other = (voices.whose(FINAL, 0, person(where), "unknown") for where in (0, 10))
    assert (own.whose, own.id, other.whose) == ("driver", DRIVER, "other")


def test_an_enrolment_leaves_a_stranger_out_and_is_given_up_after_long_silence():
    voices = Voices(toy, Thresholds())
    voices.enrol(0, 10)
    steps = [voices.whose(FINAL, 1, person(where), "unknown").enrolment for where in (0, 0, 20, 0, 0)]
    assert steps == ["goes_on", "goes_on", None, "goes_on", "done"] and voices.state.driver.mean[0] == 0
    voices.enrol(5, 10)
    assert voices.whose(FINAL, 500, person(20), "unknown").whose == "other"


def test_nobody_is_set_aside_until_the_enrolled_voice_has_been_heard_on_this_trip():
    voices = Voices(toy, Thresholds(), VoicesState(Voiceprint(person(0).mean, 20.0)))
    found = [voices.whose(FINAL, 0, person(where), "unknown").whose for where in (10, 10, 0, 10)]
    assert found == ["doubtful", "doubtful", "driver", "other"]


def test_a_guest_in_the_driver_s_seat_is_judged_and_does_not_replace_the_enrolled_voice():
    voices = Voices(toy, Thresholds(), VoicesState(enrolled := Voiceprint(person(0).mean, 20.0)))
    assert {voices.whose(FINAL, 0, person(10), "driver").whose for _ in range(100)} == {"driver"}
    assert voices.state.driver is enrolled


@pytest.fixture(scope="module")
def people(data):
    """Calm talk of a woman and a man, clip by clip."""
    clips = load_clips(data / "speech" / "manifest.csv", classes=["neutral"], corpora=["cremad"], splits=["dev"])
    speakers = [next(clip.speaker for clip in clips if clip.sex == sex) for sex in "fm"]
    pause = np.zeros(8000, np.float32)
    return [[np.append(read_audio(clip.path), pause) for clip in clips if clip.speaker == each] for each in speakers]


def test_after_enrol_only_the_driver_gets_estimates_and_no_recording_holds_a_voiceprint(
    people, tmp_path, capsys, monkeypatch
):
    (her, his), profile = people, tmp_path / "ada.json"
    soundfile.write(tmp_path / "talk.wav", np.concatenate(her[:7]), 16000)
    assert main(["enrol", str(tmp_path / "talk.wav"), "--profile", str(profile)]) == 0
    monkeypatch.setattr(writer, "MAX_FILE_S", 5)
    record = RecordSettings(folder=tmp_path / "drive")
    with Analyser(
        Config(words=WordsSettings(enabled=False), driver=DriverSettings(profile=profile), record=record)
    ) as each:
        hers, others = each.push(np.concatenate(her[7:10])), each.push(np.concatenate(his[:3]))
        each.finish()
    assert {m.speaker for m in hers if isinstance(m, Estimate) and m.final} == {"driver"}
    assert {m.attribution for m in hers + others if isinstance(m, State)} == {"voice"}
    assert not [m for m in others if isinstance(m, Estimate) and m.final and not m.retracted]
    assert {m.why for m in others if isinstance(m, OtherSpeech)} == {"voice"}

    voiceprint = np.array(json.loads(profile.read_text())["voice"]["mean"], np.float32)
    capsys.readouterr()
    for file in sorted(record.folder.iterdir()):
        assert voiceprint[:4].tobytes() not in zlib.decompress((recording := Recording(file)).snapshot)
        assert main(["replay", str(file), "--recorded-events", "--json"]) == 0
        again = [m for m in map(decode, capsys.readouterr().out.splitlines()) if not isinstance(m, State)]
        assert again == [m for m in recording.messages() if not isinstance(m, State)]


def test_too_little_talk_is_refused_and_writes_nothing(people, tmp_path, capsys):
    soundfile.write(tmp_path / "talk.wav", people[0][0], 16000)
    assert main(["enrol", str(tmp_path / "talk.wav"), "--profile", str(tmp_path / "ada.json")]) == 2
    assert "15 s of calm talk" in capsys.readouterr().err and not (tmp_path / "ada.json").exists()


def test_a_running_monitor_enrols_saves_at_once_and_keeps_the_voice_through_a_reset(people, tmp_path):
    config = Config(words=WordsSettings(enabled=False), driver=DriverSettings(profile=tmp_path / "ada.json"))
    with Analyser(config) as analyser:
        analyser.handle(Enrol())
        states = [m.attribution for m in analyser.push(np.concatenate(people[0][:11])) if isinstance(m, State)]
        assert (states[0], states[-1]) == ("none", "voice") and "voice" in json.loads(config.driver.profile.read_text())
        assert analyser.handle(Reset())[-1].attribution == "voice"


def test_a_bundle_without_voiceprints_says_that_it_cannot_enrol():
    with pytest.raises(CarmoodError, match="cannot tell voices apart"):
        Monitor(load_bundle(STORED / "bundle")).handle(Enrol())
