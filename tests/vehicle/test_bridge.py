"""The bridge as a real process, between a monitor and a second process that decodes its frames with the DBC."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.structs import replace

from carmood import client
from carmood.config import BusSettings
from carmood.events import Hold, Reset
from carmood.messages import ActiveAlert, Health, Outburst, State
from carmood.recording.reader import Marked, Recording
from carmood.service.control import Control
from carmood.service.publisher import Publisher
from carmood.vehicle.dbc import SHIPPED
from tests.needs import need
from tests.service.samples import STATE
from tools.rigs import virtual_microphone
from tools.rigs.live_daemon import CARMOOD, LiveDaemon

ANGRY = replace(STATE, arousal=0.9, alerts=[ActiveAlert(id=0, kind="anger", level="notice", since=1.0)])
QUIET = {"CallActive": 0, "PromptPlaying": 0, "DriverDoorOpen": 0, "Ignition": "on"}
QUIET |= {"ListeningSwitch": "on", "MarkButton": 0, "KeyNumber": 0}
CONFIG = """
interface = "slcan"
channel = "port"
options = { sleep_after_open = 0 }
hold.call = { signal = "CallActive" }
hold.prompt = { signal = "PromptPlaying" }
reset.door = { signal = "DriverDoorOpen" }
mark.wrong = { signal = "MarkButton" }
listening = { signal = "ListeningSwitch", off = "off", on = "on" }
driver = { signal = "KeyNumber", names = { 2 = "Zoë" } }
"""


class Car:
    """The bridge and the control unit, with the monitor's endpoint in `folder`."""

    def __init__(self, folder, cleanup):
        self.endpoint, self.frames = f"ipc://{folder}/bus", []
        self._port, self._cleanup = folder / "port", cleanup
        self.plug()
        (folder / "can.toml").write_text(CONFIG.replace('"port"', f'"{self._port}"'))
        options = ["--config", folder / "can.toml", "--connect", self.endpoint]
        self.bridge = self._start(*CARMOOD, "bridge", "can", *options, stderr=subprocess.PIPE)

    def _start(self, *command, **pipes):
        process = self._cleanup.enter_context(subprocess.Popen(command, text=True, **pipes))
        self._cleanup.callback(process.kill)
        return process

    def plug(self):
        script, pipes = Path(__file__).with_name("control_unit.py"), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        self.unit = self._start(sys.executable, script, SHIPPED, **pipes)
        self._port.unlink(missing_ok=True)
        self._port.symlink_to(self.unit.stdout.readline().strip())

    def signal(self, **signals):
        """With no signals the bus goes quiet."""
        print(json.dumps(["CarmoodCabin", QUIET | signals] if signals else None), file=self.unit.stdin, flush=True)

    def expect(self, meanwhile=lambda: None, **signals):
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            meanwhile()
            self.frames.append(frame := json.loads(self.unit.stdout.readline()))
            if signals.items() <= frame.items():
                return frame
        pytest.fail(f"no frame with {signals}; the last was {self.frames[-1]}")


@pytest.fixture
def car():
    with tempfile.TemporaryDirectory(prefix="carmood-") as folder, ExitStack() as cleanup:
        yield Car(Path(folder), cleanup)


def talk(publisher, state):
    """Something to call while waiting, which publishes the state anew each time."""
    numbers = iter(range(10**6))
    return lambda: publisher.publish(replace(state, seq=next(numbers)))


def test_frames_follow_the_monitor_and_say_unknown_when_it_is_absent_silent_or_replaying(car):
    unknown = car.expect(Status="unknown")
    assert {value for value in unknown.values() if isinstance(value, str)} == {"unknown"}
    with Publisher(BusSettings(endpoint=car.endpoint), source="live") as monitor:
        angry = talk(monitor, ANGRY)
        car.expect(angry, Status="ok", Emotion="anger", Confidence=80, Arousal=90, AngerAlert="notice", Outburst="none")
        scream = Outburst(t=3, kind="scream", start=2, end=3, probability=0.9, speaker="driver")
        screaming = talk(monitor, scream)
        car.expect(lambda: (angry(), screaming()), Outburst="scream")
        car.expect(angry, Outburst="none")
        car.expect(Status="unknown", Alert="unknown", Arousal="unknown")
    with Publisher(BusSettings(endpoint=car.endpoint), source="replay") as replay:
        replay.wait_for_subscriber()
        replayed = talk(replay, ANGRY)
        assert {car.expect(replayed)["Alert"] for _ in range(8)} == {"unknown"}
    with Publisher(BusSettings(endpoint=car.endpoint), source="live") as monitor:
        car.expect(angry := talk(monitor, ANGRY), Alert="notice")
        car.bridge.send_signal(signal.SIGTERM)
        car.expect(angry, Alert="unknown")
    assert car.bridge.wait() == 0
    assert all(frame["intact"] for frame in car.frames)
    assert {(after["Counter"] - before["Counter"]) % 16 for before, after in pairwise(car.frames)} == {1}


def test_the_drivers_door_resets_the_monitor_after_the_adapter_was_unplugged(car):
    car.expect()
    car.unit.terminate()
    car.unit.wait()
    car.plug()
    commands = []
    with Publisher(BusSettings(endpoint=car.endpoint), source="live") as monitor, Control(monitor.endpoint) as control:
        for signals, wanted in [({"CallActive": 1}, Hold), ({"DriverDoorOpen": 1}, Reset)]:
            car.signal(**signals)
            while not any(isinstance(command, wanted) for command in commands):
                car.expect(lambda: control.serve(commands.append))
    assert commands.count(Reset()) == 1
    car.bridge.terminate()
    log = car.bridge.stderr.read()
    assert log.count("cannot read") == 1 and "Traceback" not in log


def test_the_vehicles_signals_steer_a_real_monitor_across_its_restart():
    need(virtual_microphone.available(), "PulseAudio is not installed")
    with virtual_microphone.VirtualMicrophone() as microphone, ExitStack() as cleanup:
        microphone.hum()
        car, folder = Car(microphone.folder, cleanup), microphone.folder
        (config := folder / "carmood.toml").write_text('driver.profiles = "profiles"\nrecord.folder = "drives"')
        with LiveDaemon(microphone, "--no-words", "--config", config) as daemon:
            car.expect(Status="no_evidence", Listening="on", Recording="on")
            car.signal(KeyNumber=2)
            daemon.expect(Health, driver="Zoë")
            car.signal(PromptPlaying=1, MarkButton=1, KeyNumber=2)
            car.expect(Status="held")
            car.signal(KeyNumber=2)
            car.expect(Status="no_evidence")
            car.signal(CallActive=1, ListeningSwitch="off", KeyNumber=2)
            car.expect(Listening="off", Recording="off")
            daemon.expect(State, holds=["can:call", "off"])
            client.on(endpoint=daemon.endpoint)
            daemon.expect(State, holds=["can:call"])
            daemon.expect(State, lambda state: "off" in state.holds)
            car.signal(CallActive=1, KeyNumber=2)
            car.expect(Status="held", Listening="on")
            car.signal()
            assert daemon.stop() == 0
        car.expect(Status="unknown", Listening="unknown", Recording="unknown")
        # Only the bridge now knows of the call and the driver, and the bus is quiet.
        (folder / "bus.holds").unlink()
        with LiveDaemon(microphone, "--no-words", "--config", config) as daemon:
            daemon.expect(Health, driver="Zoë")
            car.expect(Status="held", Listening="on")
            car.signal(ListeningSwitch="off")
            daemon.expect(Health, driver=None, off=True)
        car.expect(Status="unknown")
        car.signal(ListeningSwitch="on")
        with LiveDaemon(microphone, "--no-words", "--config", config):
            car.expect(Status="no_evidence", Listening="on")
        said = [each for path in (folder / "drives").glob("*.mcap") for each in Recording(path).said()]
        assert [each.label for each in said if isinstance(each, Marked)] == ["wrong"]


@pytest.mark.parametrize("options", [["--channel", "absent"], ["--interface", "slcan", "--channel", "absent"]])
def test_a_bus_that_cannot_be_opened_is_named_without_a_traceback(options, tmp_path):
    command = [*CARMOOD, "bridge", "can", "--connect", f"ipc://{tmp_path.parent}/bus", *options]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and result.stderr.startswith("carmood: cannot open the CAN channel")
    assert len(result.stderr.splitlines()) == 1
