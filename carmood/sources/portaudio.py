"""Finding and opening input devices through sounddevice."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.sound import RATE

#: Each block costs a wake-up, and half a block is added to the delay of an estimate.
BLOCK_S = 0.04
#: What the device buffers while the capture thread waits. ALSA has four periods, so with more, blocks come in bursts.
DEVICE_BUFFER_S = 3 * BLOCK_S
#: Sound servers and ALSA's `plug` offer 32 channels or more, whatever their source has.
MOST_REAL_CHANNELS = 31


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    #: None for a sound server or plug-in that takes any number.
    channels: int | None
    rate: int
    default: bool


def _sounddevice() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise CarmoodError("PortAudio is not installed; install it (on Debian: apt install libportaudio2)") from error
    # Its exit handler closes open streams, which never returns for a frozen device.
    atexit.unregister(sounddevice._exit_handler)
    return sounddevice


def list_devices(*, rescan: bool = False) -> list[Device]:
    """The inputs. PortAudio's list is a snapshot until `rescan`, for which no stream may be open."""
    sounddevice = _sounddevice()
    try:
        if rescan:
            while sounddevice._initialized:
                sounddevice._terminate()
            sounddevice._initialize()
        return [
            Device(
                index=each["index"],
                name=each["name"],
                channels=each["max_input_channels"] if each["max_input_channels"] <= MOST_REAL_CHANNELS else None,
                rate=round(each["default_samplerate"]),
                default=each["index"] == sounddevice.default.device[0],
            )
            for each in sounddevice.query_devices()
            if each["max_input_channels"]
        ]
    except sounddevice.PortAudioError as error:
        raise CarmoodError(f"PortAudio cannot list the devices: {error}") from error


def choose_device(devices: list[Device], name: str | None) -> Device:
    """The default input, or the one with this name or this part of a name."""
    if name is None:
        matches = [device for device in devices if device.default]
    else:
        exact = [device for device in devices if device.name == name]
        matches = exact[:1] or [device for device in devices if name.casefold() in device.name.casefold()]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device.name) for device in matches or devices)
    if matches:
        raise CarmoodError(f"{name!r} matches several microphones; name one of {names}")
    wanted = f"microphone {name!r}" if name else "default microphone"
    raise CarmoodError(
        f"there is no {wanted}, or it is busy; " + (f"the inputs are {names}" if names else "plug one in")
    )


def choose_channels(device: Device, settings: AudioSettings) -> int:
    """All that a card has. A sound server is asked for its own mix, unless one channel is wanted."""
    return settings.channels or device.channels or (max(2, settings.channel) if settings.channel else 1)


def open_stream(
    device: Device,
    channels: int,
    rate: int | None,
    *,
    callback: Callable[..., None],
    finished: Callable[[], None],
    quiet: bool,
) -> Any:
    """A float32 stream, not yet started. `quiet` hides what PortAudio and ALSA print when they fail."""
    sounddevice = _sounddevice()
    for attempt in [rate] if rate else [RATE, device.rate]:
        try:
            with _muted_stderr() if quiet or attempt != (rate or device.rate) else nullcontext():
                return sounddevice.RawInputStream(
                    device=device.index,
                    samplerate=attempt,
                    channels=channels,
                    dtype="float32",
                    blocksize=round(attempt * BLOCK_S),
                    latency=DEVICE_BUFFER_S,
                    callback=callback,
                    finished_callback=finished,
                )
        except sounddevice.PortAudioError as error:
            problem = error
    raise CarmoodError(f"cannot open {device.name!r} with {channels} channels at {attempt} Hz: {problem}")


@contextmanager
def _muted_stderr() -> Iterator[None]:
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)
