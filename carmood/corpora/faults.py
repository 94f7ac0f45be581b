"""Faults of the wiring, applied to a scene's channels: the driver's microphone, a second one, and the reference."""

from collections.abc import Callable
from functools import partial

import numpy as np
import soxr
from scipy import fft

from carmood.corpora.noise import rms
from carmood.sound import RATE

DRIVER, CABIN, REFERENCE = range(3)


def hiss(sound: np.ndarray, level_db: float) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(len(sound), np.float32) * 10 ** (level_db / 20)


def later(sound: np.ndarray, ms: float) -> np.ndarray:
    size = fft.next_fast_len(len(sound) + RATE, real=True)
    turns = np.exp(-2j * np.pi * fft.rfftfreq(size, 1000 / RATE) * ms)
    return fft.irfft(fft.rfft(sound, size) * turns, size)[: len(sound)]


def slower(sound: np.ndarray, ppm: float) -> np.ndarray:
    return soxr.resample(np.pad(sound, (0, RATE)), RATE, RATE * (1 + ppm / 1e6))[: len(sound)]


def clipped(sound: np.ndarray) -> np.ndarray:
    """At its own RMS."""
    return sound.clip(-rms(sound), rms(sound))


def spoil(samples: np.ndarray, channel: int, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    spoilt = samples.copy()
    spoilt[:, channel] = change(samples[:, channel])
    return spoilt


def _of(channel: int, change: Callable[..., np.ndarray], **options: float) -> Callable[[np.ndarray], np.ndarray]:
    return partial(spoil, channel=channel, change=partial(change, **options))


def drop_out(sound: np.ndarray) -> np.ndarray:
    """For 0.3 s, after two seconds."""
    return sound * (np.abs(np.arange(len(sound)) / RATE - 2.15) > 0.15)


#: Each takes (samples, 3), and gives the same with the fault. The last two keep two channels, which get no roles.
FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cabin_silent": _of(CABIN, np.zeros_like),
    "cabin_hiss": _of(CABIN, hiss, level_db=-50),
    "driver_hiss": _of(DRIVER, hiss, level_db=-75),
    "cabin_late": _of(CABIN, later, ms=1000 / RATE),
    "driver_late": _of(DRIVER, later, ms=0.5),
    "driver_drifts": _of(DRIVER, slower, ppm=50),
    "swapped": lambda samples: samples[:, [CABIN, DRIVER, REFERENCE]],
    "reference_early": _of(REFERENCE, later, ms=-300),
    "reference_late": _of(REFERENCE, later, ms=100),
    "reference_drifts": _of(REFERENCE, slower, ppm=-125),
    "reference_clipped": _of(REFERENCE, clipped),
    "reference_silent": _of(REFERENCE, np.zeros_like),
    "music_first": lambda samples: samples[:, [REFERENCE, DRIVER]],
    "dropout": lambda samples: spoil(samples, DRIVER, drop_out)[:, [DRIVER, REFERENCE]],
}
