"""The level and clipping of a microphone."""

import math

import numpy as np

FULL_SCALE = 0.999
#: A channel 30 dB under the loudest has no microphone on it.
FAINT = 1e-3


class Meter:
    """Sums up the blocks since it was last read. Of several channels it reads the first that has a microphone."""

    def __init__(self) -> None:
        #: Whether any block has held more than digital silence.
        self.sounded = False
        #: (4, channels) the samples heard and their energy, and the frames captured and those that clipped.
        self._sums = np.zeros((4, 1))

    def add(self, frames: np.ndarray, samples: np.ndarray) -> None:
        """Take a block as captured, where clipping shows, and as the monitor hears it: mono, or with channels."""
        frames, samples = (np.ascontiguousarray(np.atleast_2d(each.T)) for each in (frames, samples))
        if self._sums.shape[1] != len(frames):
            self._sums = np.zeros((4, len(frames)))
        # A dead input may give a constant offset.
        sounding = (frames != frames[:, :1]).any(axis=1)
        self._sums[0] += samples.shape[1]
        self._sums[1] += sounding * np.einsum("ij,ij->i", samples, samples)
        self._sums[2] += frames.shape[1]
        self._sums[3] += (np.abs(frames) >= FULL_SCALE).sum(axis=1)
        self.sounded |= bool(sounding.any())

    def read(self) -> tuple[float | None, float]:
        """The RMS in dB of full scale (None without sound), and the share of samples that clipped."""
        energies = self._sums[1]
        heard, energy, captured, clipped = self._sums[:, np.argmax(energies >= FAINT * energies.max())].tolist()
        self._sums[:] = 0
        return round(10 * math.log10(energy / heard), 1) if energy else None, round(clipped / max(captured, 1), 5)
