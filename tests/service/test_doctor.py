import json
import subprocess

import numpy as np
import pytest

from carmood.messages import Health
from carmood.service.checks import judge_level, judge_load
from tools.rigs.live_daemon import CARMOOD, LiveDaemon


def doctor(microphone, *options):
    command = [*CARMOOD, "doctor", "--json", "--device", "carmic", *map(str, options)]
    result = subprocess.run(command, env=microphone.env, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    findings = {each["subject"]: each for each in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == any(each["verdict"] == "fail" for each in findings.values())
    return {subject: f"{each['verdict']}: {each['text']}" for subject, each in findings.items()}


def test_a_sound_set_up_passes_every_check(microphone, vosk_model):
    findings = doctor(microphone, "--vosk-model", vosk_model)
    assert "of real time" in findings.pop("cpu")
    verdicts = {subject: text.partition(":")[0] for subject, text in findings.items()}
    assert verdicts == dict.fromkeys(["portaudio", "endpoint", "microphone", "level", "bundle", "vosk"], "ok")


def test_each_fault_comes_with_its_cure(microphone, tmp_path):
    microphone.unplug()
    findings = doctor(microphone, "--bundle", tmp_path, "--bind", f"ipc://{tmp_path}/none/bus")
    assert findings["microphone"].startswith("fail: there is no microphone 'carmic'")
    assert findings["bundle"].startswith("fail")
    assert findings["endpoint"].startswith("fail")


def test_a_running_monitor_is_asked_and_not_disturbed(microphone, tmp_path):
    microphone.play(np.random.default_rng(0).standard_normal(60 * 16000))
    with LiveDaemon(microphone, "--no-words") as daemon:
        daemon.expect(Health, microphone="ok")
        findings = doctor(microphone, "--vosk-model", tmp_path)
    assert "a monitor is publishing" in findings["endpoint"]
    assert findings["monitor"].endswith("its words are off")
    assert "clip; lower the capture gain" in findings["level"]
    assert findings["vosk"].startswith("fail")
    assert findings["bundle"].startswith("ok")


@pytest.mark.parametrize(("level_db", "advice"), [(-90, "raise"), (None, "raise"), (-5, "lower"), (-35, "no clipping")])
def test_the_level_is_judged(level_db, advice):
    assert advice in judge_level(level_db, 0.0).text


def test_the_headroom_is_judged():
    assert [judge_load(load).verdict for load in (0.1, 0.8, 1.5)] == ["ok", "warn", "fail"]
