"""Finding and opening input devices through sounddevice."""

import atexit
import os
import re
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
#: Whatever their source has, sound servers offer 32 channels or more, and ALSA's `plug` offers 128.
SERVER_CHANNELS, PLUG_CHANNELS = 32, 128
#: The number in a name such as `USB Array: Audio (hw:1,0)`. It depends on the order in which the cards were found.
_CARD_NUMBER = re.compile(r"(?<=. \(hw:)\d+")


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    #: None for a sound server or plug-in that takes any number.
    channels: int | None
    #: The rate to capture at.
    rate: int
    default: bool
    #: How many channels to capture, unless the settings say.
    usual_channels: int = 1

    @property
    def identity(self) -> str:
        """The name without the card's number."""
        return _CARD_NUMBER.sub("", self.name)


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
        found = list(sounddevice.query_devices())
    except sounddevice.PortAudioError as error:
        raise CarmoodError(f"PortAudio cannot list the devices: {error}") from error
    default = default_name({each["name"]: each["max_input_channels"] for each in found})
    widest = max((each["max_input_channels"] for each in found if _CARD_NUMBER.search(each["name"])), default=0)
    return [describe_device(each, default, widest) for each in found if each["max_input_channels"]]


def describe_device(found: dict[str, Any], default: str, widest_card: int) -> Device:
    """From PortAudio's entry, the default's name, and the most channels that any card has."""
    index, name, offered = found["index"], found["name"], found["max_input_channels"]
    rate = round(found["default_samplerate"])
    if offered < SERVER_CHANNELS or _CARD_NUMBER.search(name):
        return Device(index, name, offered, rate, name == default, offered)
    if offered < PLUG_CHANNELS:
        # A sound server converts with a filter, and its mix is its user's choice.
        return Device(index, name, None, RATE, name == default)
    # `plug` would convert the rate without a filter, and sum an array's playback channel into a mono capture.
    return Device(index, name, None, rate, name == default, max(widest_card, 1))


def default_name(inputs: dict[str, int]) -> str:
    """Given each device's input channels. PortAudio's own default is any input at all while ALSA's is missing.

    Where ALSA's is there but only plays, as on a board with HDMI and one USB microphone, the one card that records is.
    """
    cards = [name for name, channels in inputs.items() if channels and _CARD_NUMBER.search(name)]
    return cards[0] if inputs.get("default") == 0 and len(cards) == 1 else "default"


def choose_device(devices: list[Device], name: str | None) -> Device:
    """The default input, or the one with this name or this part of a name, whatever number its card has now."""
    if name is None or name == "default":
        matches, wanted = [device for device in devices if device.default], "default microphone"
    else:
        part, wanted = name.casefold(), f"microphone {name!r}"
        matches = (
            [device for device in devices if device.name == name][:1]
            or [device for device in devices if part in device.name.casefold()]
            or [device for device in devices if _CARD_NUMBER.sub("", part) in device.identity.casefold()]
        )
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device.name) for device in matches or devices)
    if matches:
        raise CarmoodError(f"{name!r} matches several microphones; name one of {names}")
    raise CarmoodError(
        f"there is no {wanted}, or it is busy; " + (f"the inputs are {names}" if names else "plug one in")
    )


class Finder:
    """Finds the microphone, and from then on only the same one, so that no other input takes its place."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._first: Device | None = None
        #: The inputs that were there beside it, among which may be one of the same make.
        self._others: set[str] = set()

    def __call__(self, devices: list[Device]) -> Device:
        if self._first is None:
            self._first = choose_device(devices, self._name)
            self._others = {device.name for device in devices} - {self._first.name}
            return self._first
        for device in devices:
            if device.identity == self._first.identity and device.name not in self._others:
                return device
        raise CarmoodError(f"{self._first.name!r} is gone or busy; waiting for it")


def choose_channels(device: Device, settings: AudioSettings) -> int:
    """One for each role, else all that a card has. A sound server gives its own mix, unless one channel is wanted."""
    chosen = settings.channel or 0
    channels = len(settings.roles) or settings.channels or device.channels
    channels = channels or max(device.usual_channels, chosen, 2 if chosen else 1)
    if chosen > channels:
        raise CarmoodError(f"there is no channel {chosen}: {device.name!r} has {channels}")
    if channels > (device.channels or channels):
        raise CarmoodError(f"{channels} channels are asked for, and {device.name!r} has {device.channels}")
    return channels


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
    rate = rate or device.rate
    try:
        with _muted_stderr() if quiet else nullcontext():
            return sounddevice.RawInputStream(
                device=device.index,
                samplerate=rate,
                channels=channels,
                dtype="float32",
                blocksize=round(rate * BLOCK_S),
                latency=DEVICE_BUFFER_S,
                callback=callback,
                finished_callback=finished,
            )
    except sounddevice.PortAudioError as error:
        raise CarmoodError(f"cannot open {device.name!r} with {channels} channels at {rate} Hz: {error}") from error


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
