"""Low-pass filtering and decimation of any stretch of an utterance, with no state between stretches."""

import numpy as np

from carmood.sound import RATE
from carmood.sound.jit import kernel


def low_pass(cutoff_hz: float, length: int) -> np.ndarray:
    """The taps of a Hamming-windowed sinc."""
    taps = np.sinc(2 * cutoff_hz / RATE * (np.arange(length) - (length - 1) / 2)) * np.hamming(length)
    return (taps / taps.sum()).astype(np.float32)


@kernel
def decimate(samples: np.ndarray, taps: np.ndarray, start: int, count: int, step: int) -> np.ndarray:
    """`count` filtered values, centred on every `step`-th sample from `start`. Outside `samples` lies silence."""
    first = start - len(taps) // 2
    # Split by phase, every tap meets a contiguous run of samples.
    phases = np.zeros((step, count + len(taps) // step + 1), np.float32)
    for phase in range(step):
        for i in range(phases.shape[1]):
            index = first + i * step + phase
            if 0 <= index < len(samples):
                phases[phase, i] = samples[index]
    result = np.zeros(count, np.float32)
    for tap in range(len(taps)):
        run, weight = phases[tap % step, tap // step :], taps[tap]
        for i in range(count):
            result[i] += weight * run[i]
    return result
