"""A microphone as a source that never ends: blocks while the device works, and gaps while it does not."""

import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, Literal, Self

import numpy as np

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.events import Gap
from carmood.messages import MicrophoneStatus
from carmood.plumbing.clock import boottime
from carmood.sound import RATE
from carmood.sources import portaudio
from carmood.sources.convert import Converter
from carmood.sources.meter import Meter
from carmood.sources.ring import Ring

#: The analysis is never further behind than this: past it, audio is dropped.
RING_S = 4.0
#: The most that one `read` returns, so that its caller stays responsive while it catches up.
READ_S = 0.5
#: No block for this long is a frozen device or a suspend. A first block may take longer, as over Bluetooth.
STALL_S = 1.0
FIRST_BLOCK_S = 3.0
RETRY_S = 1.0


class Capture:
    """One opening of a device: what its capture thread shares with the reader."""

    def __init__(self, wake: int, clock: Callable[[], float]) -> None:
        self._wake, self._clock = wake, clock
        self.ended = threading.Event()
        self.stalled = self.dismissed = False
        self.overflows = 0
        self.heard = False
        #: The audio that the device or sound server still holds, which grows if this thread gets too little CPU.
        self.delay_s = 0.0

    def prepare(self, rate: float, channels: int, channel: int | None) -> None:
        self.rate, self.channels = rate, channels
        self.convert = Converter(rate, channels, channel, mix=False)
        self.ring = Ring(round(RING_S * rate), channels)
        self.last_block = self._clock()

    def callback(self, block: Any, frames: int, time: Any, flags: Any) -> None:
        """PortAudio's callback."""
        now = self._clock()
        if self.is_current(now):
            self.ring.write(block)
            self.overflows += flags.input_overflow
            self.delay_s = max(time.currentTime - captured, 0.0) if (captured := time.inputBufferAdcTime) else 0.0
            self.last_block, self.heard = now, True
            os.eventfd_write(self._wake, 1)

    def is_current(self, now: float) -> bool:
        """A stall ends the capture for good: a sound server would go on with the audio that it kept meanwhile."""
        if not self.ended.is_set() and now - self.last_block > (STALL_S if self.heard else FIRST_BLOCK_S):
            self.stalled = True
            self.ended.set()
        return not self.ended.is_set()

    @property
    def backlog_s(self) -> float:
        return self.ring.waiting / self.rate


class Microphone:
    """Captures on PortAudio's thread, and opens the device again from another whenever it fails.

    Its blocks are (samples, channels) at 16 kHz. Digital silence is audio like any other.
    """

    def __init__(self, settings: AudioSettings, clock: Callable[[], float] = boottime, *, on: bool = True) -> None:
        if settings.channel is not None and settings.channel < 1:
            raise CarmoodError(f"there is no channel {settings.channel}: they are counted from 1")
        self.clock = clock
        self.status: MicrophoneStatus = "starting" if on else "absent"
        #: The name of the device last opened, and why the last attempt failed, if it did.
        self.device: str | None = None
        self.problem: str | None = None
        self.samples_lost = 0
        #: Whether the last read gave up audio because the reader had fallen too far behind.
        self.dropping = False
        self.meter = Meter()
        self._settings = settings
        self._find = portaudio.Finder(settings.device)
        driver = settings.roles.index("driver") + 1 if settings.roles else settings.channel
        self._metered = slice(driver - 1, driver) if driver else slice(None)
        self._capture: Capture | None = None
        self._closed, self._wanted, self._device_open = threading.Event(), threading.Event(), threading.Lock()
        if on:
            self._wanted.set()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        # Opening and closing a frozen device block for ever, so nothing may wait for this thread.
        self._opener = threading.Thread(target=self._keep_open, name="microphone", daemon=True)
        self._overflows = 0
        #: The capture that last gave sound.
        self._reading: Capture | None = None

    def __enter__(self) -> Self:
        #: The time on the clock up to which the stream has been given out, as samples or as gaps.
        self.given = self._last_read = self.clock()
        self._opener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._wanted.set()
        if self._capture:
            self._capture.ended.set()
        self._opener.join(0.3)
        if not self._opener.is_alive():
            os.close(self._wake)

    def __iter__(self) -> Iterator[np.ndarray | Gap]:
        while True:
            self.wait(0.25)
            yield from self.read()

    def switch(self, on: bool) -> None:
        """While it is off, the device is closed, and what had not been read is dropped."""
        if on == self._wanted.is_set():
            return
        self._wanted.set() if on else self._wanted.clear()
        if not on and self._capture:
            self._capture.dismissed = True
            self._capture.ended.set()
        if not on and self._device_open.acquire(timeout=STALL_S):
            self._device_open.release()
        self.status, self.problem, self._reading = "starting" if on else "absent", None, None

    def wait(self, seconds: float) -> None:
        """Sleep until there is something to read, for this long at most."""
        poll = select.poll()
        poll.register(self, select.POLLIN)
        poll.poll(0 if self.backlog_s else 1000 * seconds)

    def fileno(self) -> int:
        """Readable when a block has come since the last `read`."""
        return self._wake

    @property
    def channels(self) -> int:
        """How many are captured, or 0 before the device is open."""
        return self._capture.channels if self._capture else 0

    @property
    def backlog_s(self) -> float:
        """The audio that waits to be read."""
        capture = self._capture
        return capture.backlog_s if capture and not capture.ended.is_set() else 0.0

    @property
    def lag_s(self) -> float:
        """How old the next sample to be read is."""
        capture = self._capture
        return capture.backlog_s + capture.delay_s if capture and not capture.ended.is_set() else 0.0

    def read(self) -> list[np.ndarray | Gap]:
        """What has come since the last call, without waiting. Call it several times a second."""
        with suppress(BlockingIOError):
            os.eventfd_read(self._wake)
        now = self.clock()
        away_s, self._last_read = now - self._last_read, now
        if not self._wanted.is_set():
            self.dropping = False
            return self._gap(now, "off")
        if self.status == "ok" and self._reading and not self._reading.is_current(now):
            # If the reader stood still as well, the whole process did.
            if min(away_s, now - self._reading.last_block) > STALL_S:
                self.status = "starting"
                self.samples_lost += round((now - self.given) * RATE)
                return self._gap(now, "suspend")
            self.status = "stalled" if self._reading.stalled else "absent"
        if (capture := self._capture) and capture.is_current(now) and capture.heard:
            return self._read_capture(capture)
        self.dropping = False
        if self.problem:
            self.status = "absent"
        elif self.status == "starting" and now - self.given > STALL_S:
            self.status = "stalled"
        return [] if self.status == "starting" else self._gap(now, "no_microphone")

    def _read_capture(self, capture: Capture) -> list[np.ndarray | Gap]:
        # One gap and a fresh start harm fewer utterances than many small gaps, so all that waits is dropped.
        self.dropping = self.lag_s > (READ_S if self.dropping else RING_S)
        frames, lost = capture.ring.read(round((RING_S if self.dropping else READ_S) * capture.rate))
        if self.dropping:
            frames, lost = frames[:0], lost + len(frames)
        end = capture.last_block - capture.backlog_s - capture.delay_s
        start = end - len(frames) / capture.rate
        items: list[np.ndarray | Gap] = []
        if self.status == "ok" and (lost or capture.overflows != self._overflows):
            # The device does not say how much it dropped, so the clock tells.
            seconds = lost / capture.rate or max(start - self.given, portaudio.BLOCK_S)
            self.samples_lost += round(seconds * RATE)
            items.append(Gap(seconds, "overrun"))
            self.given = start
        self._overflows = capture.overflows
        if not len(frames):
            return items if self.status in ("ok", "starting") else self._gap(end, "no_microphone")
        if self.status != "ok":
            if self.status != "starting" or self._reading:
                items += self._gap(start, "suspend" if self.status == "starting" else "no_microphone")
            self.status, self._reading = "ok", capture
        samples = capture.convert(frames)
        self.meter.add(frames[:, self._metered], samples if self._settings.channel else samples[:, self._metered])
        self.given = end
        return [*items, samples] if len(samples) else items

    def _gap(self, until: float, cause: Literal["no_microphone", "suspend", "off"]) -> list[np.ndarray | Gap]:
        seconds = until - self.given
        self.given = max(self.given, until)
        return [Gap(seconds, cause)] if seconds > 0 else []

    def _keep_open(self) -> None:
        rescan = False
        while self._wanted.wait() and not self._closed.is_set():
            capture = Capture(self._wake, self.clock)
            try:
                with self._device_open, closing(self._open(capture, rescan)) as stream:
                    stream.start()
                    self._capture, self.problem = capture, None
                    if self._wanted.is_set() and not self._closed.is_set():
                        capture.ended.wait()
                    capture.ended.set()
            except Exception as error:
                self.problem = str(error) if isinstance(error, CarmoodError) else f"the microphone failed: {error}"
            if not (capture.stalled or capture.dismissed):
                self._closed.wait(RETRY_S)
            rescan = True

    def _open(self, capture: Capture, rescan: bool) -> Any:
        """Prepare the capture, and return the stream that will feed it."""
        settings = self._settings
        device = self._find(portaudio.list_devices(rescan=rescan))
        channels = portaudio.choose_channels(device, settings)
        stream = portaudio.open_stream(
            device, channels, settings.rate, callback=capture.callback, finished=capture.ended.set, quiet=rescan
        )
        capture.prepare(stream.samplerate, channels, settings.channel)
        self.device = device.name
        return stream
