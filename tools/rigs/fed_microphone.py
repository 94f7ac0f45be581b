"""carmood's microphone without PortAudio, for what real time or a sound server cannot show."""

import time
from types import SimpleNamespace

import numpy as np

from carmood.config import AudioSettings
from carmood.sound import RATE
from carmood.sources.microphone import Microphone


class FedMicrophone(Microphone):
    """`feed` makes PortAudio's callback. The clock, `now`, moves on by the audio fed."""

    def __init__(self) -> None:
        super().__init__(AudioSettings(), clock=lambda: self.now)
        self.now = 0.0

    def _open(self, capture, rescan):
        capture.prepare(RATE, 1, None)
        return SimpleNamespace(start=lambda: None, close=lambda: None)

    def feed(self, samples: np.ndarray, *, overflow: bool = False, delay_s: float = 0.0) -> None:
        while self._capture is None or self._capture.ended.is_set():
            time.sleep(0.001)
        times = SimpleNamespace(currentTime=1 + delay_s, inputBufferAdcTime=1)
        for start in range(0, len(samples), RATE // 2):
            block = samples[start : start + RATE // 2].astype(np.float32)
            self.now += len(block) / RATE
            self._capture.callback(block.tobytes(), len(block), times, SimpleNamespace(input_overflow=overflow))
