"""The real process on a real virtual microphone, in good health."""

import csv
import fcntl
import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
import zmq

from carmood import client
from carmood.bus.gate import room
from carmood.cli import main
from carmood.errors import CarmoodError
from carmood.events import Mark
from carmood.messages import Alert, Estimate, Health, State, decode
from carmood.recording.reader import Recording
from tools.rigs.live_daemon import CARMOOD, PATIENT, private_mb


def carmood(microphone, *arguments):
    return subprocess.run([*PATIENT, *map(str, arguments)], env=microphone.env, capture_output=True, text=True)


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


def test_speech_reaches_another_process_as_estimates_fused_with_vosks_words(live, microphone, people, vosk_model):
    with live("--vosk-model", vosk_model, "--no-baseline") as daemon:
        listen = subprocess.Popen([*CARMOOD, "listen", "--json"], env=microphone.env, stdout=subprocess.PIPE)
        try:
            assert decode(listen.stdout.readline()).source == "live"
            health = daemon.expect(Health, lambda health: health.level_db, microphone="ok", recogniser="ok")
            microphone.play(people)
            # Neutral words may leave the voice's vote as it is, so wait for some that move it.
            heard = iter(lambda: daemon.expect(Estimate, final=True, words="heard"), None)
            fused = next(each for each in heard if each.probabilities != each.experts["voice"])
            assert fused in map(decode, listen.stdout)
        finally:
            listen.kill()
            listen.communicate()
        assert private_mb(daemon.family()[0]) < 250
        assert daemon.stop() == 0
        daemon.expect(State, status="stopping", valid=False)
    assert not health.recording
    assert sum(fused.experts["words"].values()) == pytest.approx(1, abs=0.01)
    assert sum(fused.probabilities.values()) == pytest.approx(1, abs=0.01)
    assert "Traceback" not in daemon.log


def test_a_call_stays_held_through_a_kill_and_release_and_reset_reach_the_monitor(
    live, microphone, talk, jumpy, tmp_path, capsys
):
    config = tmp_path / "car.toml"
    config.write_text(f'{jumpy.read_text()}[bus]\nendpoint = "ipc://{microphone.folder}/bus"\n')
    with live("--no-words", "--config", config) as killed:
        killed.expect(Health)
        assert main(["ctl", "hold", "--seconds", "600", "--name", "call", "--config", str(config)]) == 0
        client.hold(0.1)
        client.release()
        microphone.play(talk)
    with live("--no-words", "--config", config) as daemon:
        daemon.expect(Health, microphone="ok")
        held = daemon.expect(State, status="held")
        daemon.expect(State, lambda state: state.t > held.t + 1.5, status="held")
        assert not any(isinstance(item, Estimate) for item in daemon.heard)

        assert main(["ctl", "release", "--name", "call"]) == 0
        alert = daemon.expect(Alert, active=True)
        client.reset(endpoint=daemon.endpoint)
        daemon.expect(Alert, id=alert.id, ended="reset")

        for seconds in (-1, 1e9, float("nan")):
            with pytest.raises(CarmoodError, match="seconds"):
                client.hold(seconds)
        with zmq.Context.instance().socket(zmq.REQ) as request:
            request.connect(f"{daemon.endpoint}.ctl")
            for bad in (b"\xff", b'{"event": "gap", "seconds": 5}', b'{"x":' + b"[" * 4000):
                request.send(bad)
                assert "takes hold, release" in json.loads(request.recv())["error"]
        assert main(["ctl", "mark", "here"]) == 2
        assert daemon.stop() == 0
    assert main(["ctl", "reset"]) == 2
    complaints = capsys.readouterr().err
    assert "nothing is being recorded" in complaints
    assert "no monitor is running" in complaints


def test_run_records_marks_and_prints_when_asked_and_needs_neither_vosk_nor_praat_nor_scipy(live, tmp_path):
    for name in ("parselmouth", "scipy", "av"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name='{name}')")
    bare = ["env", f"PYTHONPATH={tmp_path}:{os.environ.get('PYTHONPATH', '')}", f"XDG_DATA_HOME={tmp_path}"]
    with live("--record", tmp_path, "--json", under=bare) as daemon:
        health = daemon.expect(Health, microphone="ok")
        client.mark("Straße gesperrt")
        assert daemon.stop() == 0
    assert (health.recording, health.recogniser, "words" in health.degraded) == (True, "off", True)
    assert any(name.startswith("expert:") for name in health.degraded)
    assert health in [decode(line) for line in daemon.log.splitlines() if line.startswith("{")]
    assert daemon.log.count("models fetch") == 1
    (recording,) = tmp_path.glob("*.mcap")
    assert [each.label for each in Recording(recording).inputs() if isinstance(each, Mark)] == ["Straße gesperrt"]


def test_record_takes_marks_and_names_a_muted_microphone_at_once(live, microphone, tmp_path):
    microphone.hush()
    command = [*PATIENT, "record", tmp_path, "--device", "carmic", "--no-words"]
    with subprocess.Popen(command, env=microphone.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as record:
        try:
            assert any(b"digital silence" in line for line in record.stderr)
            client.mark("here")
        finally:
            record.terminate()
    (recording,) = tmp_path.glob("*.mcap")
    assert [each.label for each in Recording(recording).inputs() if isinstance(each, Mark)] == ["here"]


def test_no_crowd_no_stalled_reader_and_no_second_daemon_stops_the_monitor(live, microphone):
    room()
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    few_files = ["prlimit", "--nofile=1024"]
    with live("--no-words", "--json", under=few_files, stdout=writer) as daemon, ExitStack() as stack:
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        daemon.expect(Health)
        second = carmood(microphone, "run", "--no-words")
        with zmq.Context() as context:
            context.linger, context.max_sockets = 0, 1200
            crowd = [context.socket(zmq.SUB) for _ in range(1100)]
            for each in crowd:
                each.subscribe(b"")
                each.connect(daemon.endpoint)
            assert crowd[0].poll(60_000)
            client.hold(600)
            held = daemon.expect(State, status="held")
            daemon.expect(State, lambda state: state.t > held.t + 0.5)
            assert 100 < sum(bool(each.poll(0)) for each in crowd) < 300
            for each in crowd:
                each.close()
        with client.Subscriber(silence_s=60) as late:
            assert late.receive().run == held.run
        for _ in range(100):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(f"{microphone.folder}/bus.ctl")
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(60) == 0
        daemon.expect(State, status="stopping")
    assert (second.returncode, "is in use" in second.stderr) == (2, True)
    assert not any(isinstance(item, client.Missed | client.Restarted) for item in daemon.heard)


def test_devices_lists_the_microphone(microphone):
    assert "carmic" in carmood(microphone, "devices").stdout
    listed = map(json.loads, carmood(microphone, "devices", "--json").stdout.splitlines())
    assert [device["channels"] for device in listed if device["name"] == "carmic"] == [None]
