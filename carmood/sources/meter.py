"""The level and clipping of a microphone."""

import math

import numpy as np

FULL_SCALE = 0.999


class Meter:
    """Sums up the blocks since it was last read."""

    def __init__(self) -> None:
        self._energy = 0.0
        self._samples = self._captured = self._clipped = 0

    def add(self, frames: np.ndarray, samples: np.ndarray) -> None:
        """Take a block as captured, where clipping shows, and as the monitor hears it."""
        self._energy += float(np.dot(samples, samples))
        self._samples += len(samples)
        self._captured += frames.size
        self._clipped += int(np.count_nonzero(np.abs(frames) >= FULL_SCALE))

    def read(self) -> tuple[float | None, float]:
        """The RMS in dB of full scale (None without sound), and the share of samples that clipped."""
        level_db = round(10 * math.log10(self._energy / self._samples), 1) if self._energy else None
        clipped = round(self._clipped / max(self._captured, 1), 5)
        self._energy = 0.0
        self._samples = self._captured = self._clipped = 0
        return level_db, clipped
