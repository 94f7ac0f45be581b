import json
import subprocess

import numpy as np
import pytest

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.messages import Health
from carmood.service import checks
from carmood.service.checks import judge_level, judge_load
from tools.rigs.fed_microphone import FedMicrophone
from tools.rigs.live_daemon import PATIENT


def doctor(microphone, *options):
    command = [*PATIENT, "doctor", "--json", "--device", "carmic", *map(str, options)]
    result = subprocess.run(command, env=microphone.env, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    findings = {each["subject"]: each for each in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == any(each["verdict"] == "fail" for each in findings.values())
    return {subject: f"{each['verdict']}: {each['text']}" for subject, each in findings.items()}


def test_a_sound_set_up_passes_every_check(microphone, vosk_model):
    findings = doctor(microphone, "--vosk-model", vosk_model, "--roles", "ignore,driver,reference")
    assert "of real time" in findings.pop("cpu")
    assert findings.pop("reference").startswith("warn: it is silent")
    assert "dBFS" in findings.pop("level")
    verdicts = {subject: text.partition(":")[0] for subject, text in findings.items()}
    assert verdicts == dict.fromkeys(["portaudio", "endpoint", "microphone", "channels", "bundle", "vosk"], "ok")


def test_each_fault_comes_with_its_cure(microphone, tmp_path):
    microphone.unplug()
    findings = doctor(microphone, "--bundle", tmp_path, "--bind", f"ipc://{tmp_path}/none/bus")
    assert findings["microphone"].startswith("fail: there is no microphone 'carmic'")
    assert findings["bundle"].startswith("fail")
    assert findings["endpoint"].startswith("fail")


def test_a_running_monitor_is_asked_and_not_disturbed(live, microphone, tmp_path):
    microphone.play(np.random.default_rng(0).standard_normal(60 * 16000))
    with live("--no-words") as daemon:
        daemon.expect(Health, lambda health: health.clipped)
        findings = doctor(microphone, "--vosk-model", tmp_path)
    assert "a monitor is publishing" in findings["endpoint"]
    assert findings["monitor"].endswith("its words are off")
    assert "clip; lower the capture gain" in findings["level"]
    assert findings["vosk"].startswith("fail")
    assert findings["bundle"].startswith("ok")


@pytest.fixture
def hearing(monkeypatch):
    """Have the doctor's microphone play the last sound in the list, over and over."""
    sounds, at = [], 0

    class Playing(FedMicrophone):
        def after_read(self):
            nonlocal at
            self.feed(sounds[-1][at % len(sounds[-1]) :][:8000])
            at += 8000

    monkeypatch.setattr(checks, "Microphone", Playing)
    return sounds


def test_a_muted_microphone_fails_at_once(hearing):
    hearing.append(np.zeros(8000))
    (finding,) = checks._check_microphone(AudioSettings())
    assert (finding.verdict, "unmute it" in finding.text) == ("fail", True)


def test_a_dead_channel_fails_and_a_silent_reference_is_pointed_out(hearing):
    noise = np.random.default_rng(0).standard_normal((8000, 3))
    hearing.append(noise * [0.03, 1e-4, 0])
    *_, channel, reference = checks._check_microphone(AudioSettings(roles=("driver", "cabin", "reference")))
    assert channel.verdict == "fail" and channel.text.startswith("channel 2 (cabin) holds only hiss")
    assert (reference.verdict, reference.subject) == ("warn", "reference")


def test_roles_are_suggested_from_the_drivers_speech_and_from_playback(hearing, talk):
    speech, (music, *hiss) = talk[:160000], np.random.default_rng(0).standard_normal((3, 160000))
    cabin = np.column_stack([0 * music, hiss[0] / 3000, 0 * music, hiss[1] / 3000])
    sounds = {
        "talk": cabin + np.column_stack([0 * speech, np.roll(speech, 12) / 3, 0 * speech, speech]),
        "music": cabin + np.column_stack([music / 10, np.roll(music, 30) / 30, 0 * music, np.roll(music, 35) / 30]),
    }
    hearing.append(cabin)

    def obey(text):
        hearing.extend(sound for word, sound in sounds.items() if word in text)

    assert "--roles reference,cabin,ignore,driver" in list(checks.find_roles(AudioSettings(channels=4), obey))[-1].text
    hearing.append(speech)
    with pytest.raises(CarmoodError, match="one channel"):
        list(checks.find_roles(AudioSettings(), obey))


@pytest.mark.parametrize(
    ("level_db", "advice"), [(-90, "raise"), (None, "unmute"), (-5, "lower"), (-35, "no clipping")]
)
def test_the_level_is_judged(level_db, advice):
    assert advice in judge_level(level_db, 0.0).text


def test_the_headroom_is_judged():
    assert [judge_load(load).verdict for load in (0.1, 0.8, 1.5)] == ["ok", "warn", "fail"]
