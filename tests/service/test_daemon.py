"""The real process on a real virtual microphone, in good health."""

import csv
import json
import signal
import subprocess

import numpy as np
import pytest
import soundfile
import zmq

from carmood import client
from carmood.errors import CarmoodError
from carmood.messages import Alert, Estimate, Health, State, decode
from carmood.plumbing.clock import boottime
from tools.rigs.live_daemon import CARMOOD, LiveDaemon


def carmood(microphone, *arguments):
    return subprocess.run([*CARMOOD, *map(str, arguments)], env=microphone.env, capture_output=True, text=True)


@pytest.fixture
def people(request, talk):
    """Real speakers reading and ordering coffee, or synthetic talk on a machine without the corpora."""
    try:
        folder = request.getfixturevalue("data") / "speech"
    except pytest.skip.Exception:
        return talk
    with (folder / "manifest.csv").open() as manifest:
        rows = [row for row in csv.DictReader(manifest) if (row["corpus"], row["split"]) == ("commands", "dev")]
    clips = [soundfile.read(folder / row["path"], dtype="float32")[0] for row in rows[:40]]
    return np.concatenate([np.pad(clip, (0, 8000)) for clip in clips])


def test_speech_reaches_another_process_as_estimates_fused_with_vosks_words(microphone, people, vosk_model):
    with LiveDaemon(microphone, "--vosk-model", vosk_model, "--no-baseline") as daemon:
        listen = subprocess.Popen([*CARMOOD, "listen", "--json"], env=microphone.env, stdout=subprocess.PIPE)
        try:
            assert decode(listen.stdout.readline()).source == "live"
            health = daemon.expect(Health, microphone="ok", recogniser="ok")
            microphone.play(people)
            # Neutral words may leave the voice's vote as it is, so wait for some that move it.
            heard = iter(lambda: daemon.expect(Estimate, final=True, words="heard", within_s=60), None)
            fused = next(each for each in heard if each.probabilities != each.experts["voice"])
            assert fused in map(decode, listen.stdout)
        finally:
            listen.kill()
            listen.communicate()
        assert daemon.stop() == 0
        daemon.expect(State, status="stopping", valid=False)
    assert (health.recording, health.samples_lost) == (False, 0)
    assert health.level_db == pytest.approx(-70, abs=4)
    assert sum(fused.experts["words"].values()) == pytest.approx(1, abs=0.01)
    assert sum(fused.probabilities.values()) == pytest.approx(1, abs=0.01)
    assert "Traceback" not in daemon.log


def test_hold_release_and_reset_reach_the_monitor(microphone, talk, jumpy, monkeypatch):
    monkeypatch.setenv("CARMOOD_RUNTIME_DIR", str(microphone.folder))
    with LiveDaemon(microphone, "--no-words", "--config", jumpy) as daemon:
        daemon.expect(Health, microphone="ok")
        assert carmood(microphone, "ctl", "hold").returncode == 0
        held = daemon.expect(State, status="held", valid=False)
        microphone.play(talk)
        daemon.expect(State, lambda state: state.t > held.t + 3, status="held")
        assert not any(isinstance(item, Estimate) for item in daemon.heard)

        client.release()
        alert = daemon.expect(Alert, active=True)
        client.reset(endpoint=daemon.endpoint)
        daemon.expect(Alert, id=alert.id, ended="reset")
        daemon.expect(State, status="no_evidence", alerts=[])

        client.hold(1.0)
        held = daemon.expect(State, status="held")
        assert daemon.expect(State, lambda state: state.status != "held").t <= held.t + 1.6

        for seconds in (-1, 1e9, float("nan")):
            with pytest.raises(CarmoodError, match="hold"):
                client.hold(seconds)
        with zmq.Context.instance().socket(zmq.REQ) as request:
            request.connect(f"{daemon.endpoint}.ctl")
            for bad in (b"\xff", b'{"event": "gap", "seconds": 5}'):
                request.send(bad)
                assert "takes hold, release and reset" in json.loads(request.recv())["error"]
    absent = carmood(microphone, "ctl", "reset")
    assert (absent.returncode, "no monitor is running" in absent.stderr) == (2, True)


def test_run_records_and_prints_when_asked_and_says_that_it_lacks_vosk_and_praat(microphone, tmp_path):
    (tmp_path / "parselmouth.py").write_text("raise ModuleNotFoundError(name='parselmouth')")
    bare = ["env", f"PYTHONPATH={tmp_path}", f"XDG_DATA_HOME={tmp_path}"]
    with LiveDaemon(microphone, "--record", tmp_path, "--json", under=bare) as daemon:
        health = daemon.expect(Health, microphone="ok")
        assert daemon.stop() == 0
    assert (health.recording, health.recogniser, "words" in health.degraded) == (True, "off", True)
    assert any(name.startswith("expert:") for name in health.degraded)
    assert health in [decode(line) for line in daemon.log.splitlines() if line.startswith("{")]
    assert daemon.log.count("models fetch") == 1
    assert len(list(tmp_path.glob("*.mcap"))) == 1


def test_no_crowd_of_subscribers_delays_the_monitor_and_no_second_daemon_displaces_it(microphone, talk, jumpy):
    with LiveDaemon(microphone, "--no-words", "--config", jumpy) as daemon, zmq.Context() as context:
        context.linger = 0
        daemon.expect(Health, microphone="ok")
        microphone.play(talk)
        stalled = subprocess.Popen([*CARMOOD, "listen"], env=microphone.env, stdout=subprocess.PIPE)
        try:
            stalled.stdout.readline()
            stalled.send_signal(signal.SIGSTOP)
            second = carmood(microphone, "run", "--no-words")
            daemon.expect(Alert, active=True)
            microphone.hush()
            microphone.hum()
            hushed = boottime()
            state = daemon.expect(State, lambda state: state.sent > hushed + 1.5)

            crowd = [context.socket(zmq.SUB) for _ in range(100)]
            for late in crowd:
                late.rcvhwm = 1
                late.subscribe(b"emotion.alert")
                late.connect(daemon.endpoint)
            greetings = [decode(late.recv_multipart()[1]) for late in crowd if late.poll(10_000)]
            crowded = boottime()
            health = daemon.expect(Health, lambda health: health.sent > crowded + 1)
            for late in crowd:
                late.close()
        finally:
            stalled.kill()
            stalled.communicate()
    assert (second.returncode, "is in use" in second.stderr) == (2, True)
    assert len(greetings) == 100
    assert {alert.id for alert in greetings} <= {alert.id for alert in state.alerts}
    assert (health.samples_lost, health.microphone) == (0, "ok")
    assert not any(isinstance(item, client.Missed | client.Restarted) for item in daemon.heard)


def test_devices_lists_the_microphone(microphone):
    assert "carmic" in carmood(microphone, "devices").stdout
    listed = map(json.loads, carmood(microphone, "devices", "--json").stdout.splitlines())
    assert [device["channels"] for device in listed if device["name"] == "carmic"] == [None]
