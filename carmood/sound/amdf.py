"""Schuller's raw contours (section 3): 20 ms Hamming frames every 10 ms, with pitch from the AMDF."""

import numpy as np

from carmood.sound import HOP, RATE
from carmood.sound.jit import kernel
from carmood.sound.lowpass import decimate, low_pass

FRAME = 320
#: The columns of a frame's row: Hz (0 where aperiodic), mean square, and the power below 250 and 650 Hz.
PITCH, POWER, BELOW_250, BELOW_650 = range(4)

# The AMDF follows a dominant formant unless the band above the first harmonics is taken away.
_STEP, _TAPS = 2, low_pass(900, 63)
_SHORTEST, _LONGEST = RATE // _STEP // 600, RATE // _STEP // 60
#: A frame is periodic if its deepest dip is under this share of the AMDF's running mean.
_PERIODIC = 0.5
#: Every multiple of the period dips too, so the first dip within this of the deepest is taken.
_NEARLY = 0.12

_WINDOW = np.hamming(FRAME) / np.sqrt((np.hamming(FRAME) ** 2).sum())
_WEIGHTS = np.hamming(FRAME // _STEP).astype(np.float32)
#: The DFT's lines lie 50 Hz apart. These are the real and imaginary rows of those from 50 to 600 Hz.
_ANGLES = 2 * np.pi * np.outer(np.arange(1, 13), np.arange(FRAME)) / FRAME
_LINES = (np.sqrt(2 / FRAME) * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)).astype(np.float32)


@kernel
def _period(low: np.ndarray, dips: np.ndarray) -> float:
    """Of the frame that ends `low`, in its samples; 0 if it has none. D(lag) = sum w[n] |x[n] - x[n - lag]|."""
    now = low[_LONGEST + 1 :]
    running = 1e-30
    for lag in range(1, _LONGEST + 2):
        earlier, total = low[_LONGEST + 1 - lag :], np.float32(0)
        for i in range(FRAME // _STEP):
            total += _WEIGHTS[i] * abs(now[i] - earlier[i])
        running += float(total)
        dips[lag] = (total + 1e-30) * lag / running
    deepest = dips[_SHORTEST : _LONGEST + 1].min()
    if deepest < _PERIODIC:
        for lag in range(_SHORTEST, _LONGEST + 1):
            left, here, right = dips[lag - 1], dips[lag], dips[lag + 1]
            if here < deepest + _NEARLY and left > here <= right:
                return lag + 0.5 * (left - right) / (max(left, right) - here)  # The tip of a V through the three.
    return 0.0


@kernel
def _rows(padded: np.ndarray, low: np.ndarray, count: int) -> np.ndarray:
    rows = np.zeros((count, 4))
    dips = np.ones(_LONGEST + 2)
    frame = np.empty(FRAME, np.float32)
    for index in range(count):
        period = _period(low[index * (HOP // _STEP) :], dips)
        rows[index, PITCH] = RATE / _STEP / period if period else 0.0
        samples = padded[index * HOP :]
        for i in range(FRAME):
            frame[i] = samples[i] * _WINDOW[i]
            rows[index, POWER] += frame[i] * frame[i]
        for line in range(len(_LINES)):
            real = imaginary = np.float32(0)
            for i in range(FRAME):
                real += frame[i] * _LINES[line, 0, i]
                imaginary += frame[i] * _LINES[line, 1, i]
            rows[index, BELOW_650] += real * real + imaginary * imaginary
            if line == 3:
                rows[index, BELOW_250] = rows[index, BELOW_650]
    return rows


def raw_contours(samples: np.ndarray, start: int) -> np.ndarray:
    """(frames - start, 4). Frame `i` is the 20 ms that end with sample `(i + 1) * HOP`, and needs nothing later."""
    count = len(samples) // HOP - start
    first = (start + 1) * HOP - FRAME
    padded = np.concatenate([np.zeros(max(-first, 0), np.float32), samples[max(first, 0) :]])
    length = _LONGEST + 1 + (FRAME + (count - 1) * HOP) // _STEP
    low = decimate(samples, _TAPS, first - (_LONGEST + 1) * _STEP - len(_TAPS) // 2, length, _STEP)
    return _rows(padded, low, count)
