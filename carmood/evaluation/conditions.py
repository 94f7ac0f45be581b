"""What is done to a clip before it is scored."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soxr

from carmood.corpora.noise import rms
from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.sources.files import read_audio

MAX_DECIBELS = 60
MAX_SILENCE_S = 60
RATES = (4000, 192000)


@cache
def noise_loop(files: tuple[Path, ...]) -> np.ndarray:
    """The files one after another, each at an RMS of 1."""
    recordings = [read_audio(file) for file in files]
    for file, samples in zip(files, recordings, strict=True):
        if not samples.any():
            raise CarmoodError(f"{file} is silent, so it cannot serve as noise")
    return np.concatenate([samples / np.float32(rms(samples)) for samples in recordings])


def noise_stretch(files: tuple[Path, ...], start: int, length: int) -> np.ndarray:
    loop = noise_loop(files)
    return loop[(start + np.arange(length)) % len(loop)]


@dataclass(frozen=True)
class Condition:
    """The steps are taken in the order of the fields. The default changes nothing."""

    silence_s: float = 0.0
    noise: tuple[Path, ...] = ()
    #: The clip's RMS over the noise's, unweighted.
    snr_db: float = 10.0
    #: Resample to this rate and back.
    rate: int = RATE
    #: In floating point, so it does not clip.
    gain_db: float = 0.0

    def __post_init__(self) -> None:
        if not (abs(self.snr_db) <= MAX_DECIBELS and abs(self.gain_db) <= MAX_DECIBELS):
            raise CarmoodError(f"SNR and gain must lie between -{MAX_DECIBELS} and {MAX_DECIBELS} dB")
        if not 0 <= self.silence_s <= MAX_SILENCE_S:
            raise CarmoodError(f"leading silence must last 0 to {MAX_SILENCE_S} s")
        if not RATES[0] <= self.rate <= RATES[1]:
            raise CarmoodError(f"the rate must be {RATES[0]} to {RATES[1]} Hz")

    def __str__(self) -> str:
        steps = [
            self.silence_s and f"{self.silence_s:g} s of leading silence",
            self.noise and f"{', '.join(file.stem for file in self.noise)} at {self.snr_db:g} dB SNR",
            self.rate != RATE and f"resampled through {self.rate} Hz",
            self.gain_db and f"gain {self.gain_db:+g} dB",
        ]
        return "; ".join(str(step) for step in steps if step) or "unchanged"

    def apply(self, clip: np.ndarray, seed: int) -> np.ndarray:
        """`seed` chooses the stretch of noise."""
        if not len(clip):
            return clip
        samples = np.concatenate((np.zeros(round(self.silence_s * RATE), np.float32), clip))
        if self.noise:
            noise = noise_stretch(self.noise, int(np.random.default_rng(seed).integers(1 << 40)), len(samples))
            samples += noise * (rms(clip) / rms(noise) * 10 ** (-self.snr_db / 20))
        if self.rate != RATE:
            samples = soxr.resample(soxr.resample(samples, RATE, self.rate), self.rate, RATE)
        return samples * 10 ** (self.gain_db / 20)


UNCHANGED = Condition()
