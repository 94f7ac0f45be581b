"""Whether two channels hold the same sound, and which of them has it first."""

from typing import NamedTuple

import numpy as np

from carmood.sound import RATE
from carmood.sound.detector import STEP

#: The steps that are compared, and the size of their transform.
SPAN, _SIZE = 48, 24576
#: In samples: the longest lead, and the stretch before and after the strongest path that may hold reverberation.
_LEAD, _NEAR, _FAR = 27 * STEP, RATE // 200, RATE // 40
_EDGES = np.array([0, 1, SPAN - 1, SPAN]) * STEP
_WINDOW = np.interp(np.arange(SPAN * STEP - 1), _EDGES, [0, 1, 1, 0]).astype(np.float32)


class Likeness(NamedTuple):
    #: The samples by which the first channel has the sound before the second.
    lead: int
    #: The power that follows the strongest path over that before it: high if the second is the first's echo.
    tail: float


def likeness(first: np.ndarray, second: np.ndarray) -> Likeness | None:
    """By the cross-correlation of the phases of `SPAN` steps. None if they share no sound."""
    one, other = np.fft.rfft(np.diff([first, second]) * _WINDOW, _SIZE)
    cross, reach = other * one.conj(), _LEAD + _FAR
    powers = np.roll(np.fft.irfft(cross / (np.abs(cross) + 1e-20)), reach)[: 2 * reach] ** 2
    peak = _FAR + int(powers[_FAR:-_FAR].argmax())
    if powers[peak] < 100 / _SIZE:
        return None
    # The start of a stream or a hold is a click that all channels have at the same time.
    if peak == reach and not second.reshape(SPAN, STEP).any(axis=1).all():
        return None
    after, before = powers[peak + _NEAR : peak + _FAR].sum(), powers[peak - _FAR : peak - _NEAR].sum()
    return Likeness(peak - reach, float((after + 1e-2) / (before + 1e-2)))
