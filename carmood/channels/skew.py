"""How much later one microphone's samples come than the other's, from the road's noise.

Noise from all sides has the coherence sinc(2 f gap / c), which is real. A skew turns its phase with the frequency.
"""

import msgspec
import numpy as np

from carmood.channels.cues import RADIANS, diffuse
from carmood.sound import RATE
from carmood.sound.detector import STEP

#: Skews in samples. A larger one blurs the bands of the cues.
SKEWS = np.arange(-80, 80, 0.25)
#: Steps of noise in one measurement, and the share of their coherence that a diffuse field must explain.
NOISE_STEPS, EXPLAINED = 30, 0.65
#: In samples: a smaller skew is left alone, a measurement strays by more than the second, and the skew has moved once
#: the strays in a row add up to the third.
SLIGHT, STRAY, MOVED = 0.5, 0.8, 2.5
#: The steps for which a skew that has moved must hold still.
SETTLING = 10 * RATE // STEP
_TURNS = np.exp(-1j * np.outer(SKEWS, RADIANS)).astype(np.complex64)
#: Only a close pair hears noise alike: 3 to 25 cm.
_FIELDS = diffuse(np.geomspace(1.4, 12, 16)).astype(np.float32)


class Skew(msgspec.Struct):
    """Of one microphone, against the driver's."""

    samples: float = 0.0
    measured: bool = False
    strayed: float = 0.0
    #: The step at which it last moved, until it has held still.
    moved: int | None = None

    @property
    def correction(self) -> float:
        return self.samples if abs(self.samples) > SLIGHT else 0.0

    def follow(self, sums: np.ndarray, step: int) -> None:
        """Take the noise's summed phasors and their number. Noise from one side, such as a fan's, tells nothing."""
        phasors, counts = sums[0] + 1j * sums[1], sums[2] + 1
        fits = (np.square((_TURNS * phasors).real @ _FIELDS.T) / (_FIELDS**2 @ counts)).max(axis=1)
        if fits.max() <= EXPLAINED * (np.abs(phasors) ** 2 / counts).sum():
            return
        change = float(SKEWS[fits.argmax()]) - self.samples
        if abs(change) > STRAY and self.measured:
            self.strayed += change
            if abs(self.strayed) > MOVED:
                self.samples, self.strayed, self.moved = self.samples + change, 0.0, step
        else:
            self.samples, self.strayed = self.samples + change * (0.3 if self.measured else 1), 0.0
            self.moved = None if self.moved is None or step - self.moved > SETTLING else self.moved
        self.measured = True
