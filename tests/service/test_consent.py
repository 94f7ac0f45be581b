"""Switching off, choosing and forgetting drivers, and recording on demand: the real process, across restarts."""

import json
import subprocess

import pytest

from carmood import client
from carmood.cli import main
from carmood.errors import CarmoodError
from carmood.events import ChooseDriver, Off
from carmood.messages import Alert, Estimate, Health, State
from carmood.recording.reader import Recording
from tools.rigs.live_daemon import PATIENT

NAME = "../Zoë\x1b[2J"


def captures(microphone):
    """How many programs have the microphone open."""
    listed = subprocess.run(["pactl", "list", "short", "source-outputs"], env=microphone.env, capture_output=True)
    return len(listed.stdout.splitlines())


def test_a_driver_is_chosen_enrolled_recorded_left_alone_and_forgotten(live, microphone, talk, jumpy, tmp_path, capsys):
    def ctl(*words):
        capsys.readouterr()
        return main(["ctl", *words]), capsys.readouterr().out

    config, profiles = tmp_path / "car.toml", tmp_path / "drivers"
    config.write_text(f'vehicle = "van-7"\n{jumpy.read_text()}'.replace("[driver]", '[driver]\nprofiles = "drivers"'))
    microphone.env.pop("XDG_STATE_HOME", None)
    drives = microphone.folder / ".local/state/carmood/drives"

    with live("--no-words", "--config", config) as daemon:
        daemon.expect(Health, microphone="ok", recording=False, driver=None)
        client.driver(NAME)
        client.enrol(8)
        assert str(drives) in ctl("record", "start")[1]
        microphone.play(talk)
        assert main(["enrol", "--config", str(config), "--driver", NAME, str(config)]) == 2
        assert "a running monitor has" in capsys.readouterr().err
        beside = subprocess.run([*PATIENT, "record", tmp_path / "beside"], env=microphone.env, capture_output=True)
        assert beside.returncode == 2 and b"ctl record start" in beside.stderr and not (tmp_path / "beside").exists()

        daemon.expect(Health, lambda health: health.enrolment and health.enrolment.status == "done")
        progress = [each.enrolment for each in daemon.heard if isinstance(each, Health) and each.enrolment]
        assert progress[0].heard_s == 0 and any(0 < each.heard_s < 8 for each in progress) and progress[-1].heard_s >= 8
        (profile,) = profiles.iterdir()
        assert "voice" in json.loads(profile.read_text())
        client.reset()
        assert client.status().state.attribution == "voice"

        daemon.expect(State, lambda state: state.alerts)
        client.hold(600, name="call")
        daemon.expect(State, holds=["call"], valid=False)
        assert daemon.subscriber.state is None and daemon.subscriber.alerts
        assert (ctl("release", "--name", "cal")[0], client.release(name="cal")) == (1, False)
        with pytest.raises(CarmoodError, match="off and on"):
            client.release(name="off")
        assert captures(microphone) == 1
        client.off()
        daemon.expect(Alert, ended="reset")
        daemon.expect(Health, off=True, recording=False, degraded=[])
        assert captures(microphone) == 0
    assert "the enrolment is done" in daemon.log and "\x1b" not in daemon.log
    (first,) = map(Recording, drives.iterdir())
    assert (first.header.vehicle, first.header.driver, list(first.inputs())[-1]) == ("van-7", NAME, Off())

    with live("--no-words", "--config", config) as daemon:
        daemon.expect(State, lambda state: state.t > 1, status="held", holds=["call", "off"])
        assert captures(microphone) == 0 and len(list(drives.iterdir())) == 1
        assert not any(isinstance(each, Estimate) for each in daemon.heard)
        status = ctl("status")[1]
        assert "holds      call, off" in status and "../Zoë\\x1b[2J" in status
        assert [ctl("release", "--name", "call")[0] for _ in range(2)] == [0, 0]
        client.on()
        daemon.expect(Health, microphone="ok", off=False, recording=True, driver=NAME)
        daemon.expect(State, holds=[], attribution="voice")

        client.driver("Bob")
        assert daemon.expect(Health, driver="Bob").enrolment is None
        assert [Recording(each).header.driver for each in sorted(drives.iterdir())] == [NAME, NAME, "Bob"]
        assert list(Recording(sorted(drives.iterdir())[1]).inputs())[-1] == ChooseDriver("Bob")
        client.driver(NAME)
        assert ctl("forget", "--recordings") == (0, "Forgotten, and 4 files erased.\n")
        assert client.status().state.attribution == "none" and not client.status().recording
        daemon.expect(Estimate, final=True)
        client.off()
        assert daemon.stop() == 0
    assert not profile.exists() and [Recording(each).header.driver for each in drives.iterdir()] == ["Bob"]
    assert {each.name for each in tmp_path.iterdir()} == {"car.toml", "drivers"}

    (microphone.folder / "bus.holds").unlink()  # As a boot does.
    with live("--no-words", "--config", config) as daemon:
        daemon.expect(Health, off=True, driver=None)
        assert captures(microphone) == 0
