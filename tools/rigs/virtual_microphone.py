"""A real microphone without a sound card: a private PulseAudio server, seen by PortAudio as the device `carmic`.

Needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2.

    with VirtualMicrophone() as microphone:
        daemon = subprocess.Popen(["carmood", "run", "--device", DEVICE], env=microphone.env)
        microphone.play(samples).wait()

While nothing plays it delivers digital silence; `hum` gives it the faint noise of a live one.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

import numpy as np

DEVICE = "carmic"


def _channel_map(channels: int) -> str:
    """The positions that ALSA's plug-in asks for. With any others, PulseAudio would remix the channels."""
    positions = [
        "front-left",
        "front-right",
        "rear-left",
        "rear-right",
        "front-center",
        "lfe",
        "side-left",
        "side-right",
    ]
    return "mono" if channels == 1 else ",".join(positions[: channels // 2 * 2] + ["aux0"] * (channels % 2))


def available() -> bool:
    return all(map(shutil.which, ["pulseaudio", "pactl", "pacat"]))


class VirtualMicrophone:
    """Capture is in real time and bit-exact. `env` also gives carmood a runtime folder of its own."""

    def __init__(self, rate: int = 16000, channels: int = 1, *, plugged: bool = True) -> None:
        self.rate, self.channels = rate, channels
        # A socket's path is limited to 107 bytes, which pytest's folders can pass.
        self.folder = Path(tempfile.mkdtemp(prefix="carmic-"))
        self._socket = self.folder / "pulse.socket"
        self._server: subprocess.Popen | None = None
        self._players: list[subprocess.Popen] = []
        self._plug_on_enter = plugged
        #: Its definition for ALSA.
        self.pcm = f'{{ type pulse server "unix:{self._socket}" device "cabin.monitor" }}'
        # PortAudio aborts where ALSA has no default device.
        (self.folder / "alsa.conf").write_text(f"pcm.{DEVICE} {self.pcm}\npcm.default {{ type null }}\n")
        self.env = os.environ | {
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "CARMOOD_RUNTIME_DIR": str(self.folder),
            "PULSE_SERVER": f"unix:{self._socket}",
            "ALSA_CONFIG_PATH": str(self.folder / "alsa.conf"),
        }

    def __enter__(self) -> Self:
        if self._plug_on_enter:
            self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        shutil.rmtree(self.folder, ignore_errors=True)

    def plug(self) -> None:
        """Start the sound server, and return once it answers."""
        self._socket.unlink(missing_ok=True)
        sink = f"sink_name=cabin rate={self.rate} format=s16le norewinds=1"
        sink += f" channels={self.channels} channel_map={_channel_map(self.channels)}"
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"]
        modules = ["-L", f"module-null-sink {sink}"]
        modules += ["-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"]
        self._server = subprocess.Popen(["pulseaudio", *options, *modules], env=self.env, stderr=subprocess.DEVNULL)
        while subprocess.run(["pactl", "info"], env=self.env, capture_output=True).returncode:
            if self._server.poll() is not None:
                raise RuntimeError("pulseaudio did not start")
            time.sleep(0.05)

    def unplug(self) -> None:
        self.hush()
        if self._server:
            self._server.kill()
            self._server.wait()
            self._server = None

    def freeze(self) -> None:
        assert self._server
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._server
        self._server.send_signal(signal.SIGCONT)

    def play(self, samples: np.ndarray) -> subprocess.Popen:
        """Start playing float samples, (frames,) or (frames, channels), on top of whatever plays."""
        with tempfile.TemporaryFile(dir=self.folder) as file:
            file.write(np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes())
            file.seek(0)
            channels = samples.shape[1] if samples.ndim == 2 else 1
            layout = [f"--rate={self.rate}", f"--channels={channels}", f"--channel-map={_channel_map(channels)}"]
            command = ["pacat", "--device=cabin", "--format=s16le", "--latency-msec=1000", *layout]
            player = subprocess.Popen(command, stdin=file, env=self.env, stderr=subprocess.DEVNULL)
        self._players.append(player)
        return player

    def hum(self, seconds: float = 120.0) -> subprocess.Popen:
        """Play the faint noise that a live microphone has."""
        return self.play(np.random.default_rng(0).standard_normal(round(seconds * self.rate), np.float32) * 3e-4)

    def hush(self) -> None:
        """Stop all that plays."""
        while self._players:
            player = self._players.pop()
            player.kill()
            player.wait()
