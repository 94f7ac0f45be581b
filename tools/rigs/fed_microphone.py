"""carmood's microphone without PortAudio, on a clock of its own, for what real time cannot show or would not repeat."""

import time
from types import SimpleNamespace

import numpy as np

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.sources.microphone import Microphone


class FedMicrophone(Microphone):
    """`feed` makes PortAudio's callback. The clock, `now`, moves on by the audio fed."""

    def __init__(self, settings: AudioSettings = AudioSettings(), *, now: float = 0.0) -> None:  # noqa: B008 (frozen)
        super().__init__(settings, clock=lambda: self.now)
        self.now, self.plugged = now, True

    def _open(self, capture, rescan):
        if not self.plugged:
            raise CarmoodError("the microphone is unplugged")
        settings = self._settings
        capture.prepare(settings.rate or RATE, len(settings.roles) or settings.channels or 1, settings.channel)
        return SimpleNamespace(start=lambda: None, close=lambda: None)

    def read(self):
        items = super().read()
        self.after_read()
        return items

    def after_read(self) -> None:
        """Replace it to feed more, which keeps a loop from waiting."""

    def unplug(self) -> None:
        self.plugged = False
        self._capture.ended.set()

    def feed(self, samples: np.ndarray, *, overflow: bool = False, delay_s: float = 0.0) -> None:
        while self._capture is None or not self._capture.is_current(self.now):
            time.sleep(0.001)
        times, rate = SimpleNamespace(currentTime=1 + delay_s, inputBufferAdcTime=1), self._capture.rate
        for start in range(0, len(samples), rate // 2):
            block = samples[start : start + rate // 2].astype(np.float32)
            self.now += len(block) / rate
            self._capture.callback(block.tobytes(), len(block), times, SimpleNamespace(input_overflow=overflow))
