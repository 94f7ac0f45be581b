"""What a synthetic cabin does to clean speech: another voice size, room, microphone and noise."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr
from scipy import fft

from carmood.corpora import noise
from carmood.corpora.noise import Generator, excerpt, response, rms
from carmood.sound import HOP, RATE
from carmood.sound.frames import Framer
from carmood.sources.files import read_audio

SYNTHETIC_SOUNDS = 240
SOUND_LENGTH = 8 * RATE
SPEECH_RMS = 0.05


def stretched(samples: np.ndarray, speed: float) -> np.ndarray:
    """Played `speed` times as fast, which also shifts pitch and formants."""
    return soxr.resample(samples, round(50 * speed), 50, quality="LQ")


def brightened(samples: np.ndarray, decibels: float) -> np.ndarray:
    """With so much more above 1 kHz."""
    length = fft.next_fast_len(len(samples), real=True)
    gains = np.interp(fft.rfftfreq(length, 1 / RATE), [700, 1400], [1, 10 ** (decibels / 20)])
    return fft.irfft(fft.rfft(samples, length) * gains, length)[: len(samples)].astype(np.float32)


def raised(samples: np.ndarray, effort: float) -> np.ndarray:
    """A voice that talks over noise. An `effort` of 1 is two semitones up, and 5 dB brighter."""
    return brightened(stretched(samples, 2 ** (effort / 6)), 5 * effort)


def speech_frames(clean: np.ndarray) -> np.ndarray:
    """(frames,) True where a clean clip holds speech, judged by its energy over its own noise floor."""
    power = np.convolve(Framer()(clean).mel[:, 3:].sum(axis=1), np.ones(3) / 3, "same")
    level = 10 * np.log10(power + 1e-9 * power.max() + 1e-20)
    floor, peak = np.percentile(level, 8), level.max()
    loud = level > min(max(floor + 0.25 * (peak - floor), floor + 5, peak - 36), peak - 6)
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2)
    speech = np.zeros(len(level), bool)
    # Stretches less than 0.2 s apart are one; a short or faint one on its own is a click or a breath.
    for group in np.split(edges, np.flatnonzero(edges[1:, 0] - edges[:-1, 1] > 20) + 1):
        start, end = group[0, 0], group[-1, 1]
        speech[start:end] = end - start >= 10 and level[start:end].max() > peak - min(22, 0.55 * (peak - floor))
    return speech if speech.any() else loud


def trimmed(clean: np.ndarray, margin_s: float = 0.35) -> tuple[np.ndarray, int, int]:
    """The clip without long silence at its ends, and the samples at which its speech starts and ends."""
    speech = np.flatnonzero(speech_frames(clean))
    start, end = speech[0] * HOP, (speech[-1] + 1) * HOP
    first = max(0, start - int(margin_s * RATE))
    return clean[first : end + int(margin_s * RATE)], start - first, end - first


class Cabin:
    """`steady` recordings (road, wind, rain) and `passing` ones (music, events) join the synthesised sounds."""

    def __init__(self, steady: Sequence[Path] = (), passing: Sequence[Path] = (), seed: int = 0) -> None:
        rng = np.random.default_rng(seed)

        def bank(kinds: Sequence[noise.Synthesiser], paths: Sequence[Path], share: float) -> list[np.ndarray]:
            made = [
                kinds[index % len(kinds)](rng, SOUND_LENGTH).astype(np.float32) for index in range(SYNTHETIC_SOUNDS)
            ]
            recorded = [read_audio(path) for path in paths]
            return made + recorded * round(share / (1 - share) * len(made) / max(len(recorded), 1))

        self._steady = bank(noise.STEADY, steady, 0.2)
        self._passing = bank(noise.PASSING, passing, 0.5)

    def steady(self, rng: Generator, length: int) -> np.ndarray:
        """Background noise of unit RMS."""
        return excerpt(rng, self._steady[rng.integers(len(self._steady))], length)

    def passing(self, rng: Generator, length: int) -> np.ndarray:
        """Music or an event of unit RMS, at a random speed, so that a few recordings make many sounds."""
        speed = 2 ** rng.uniform(-0.6, 0.6)
        sound = excerpt(rng, self._passing[rng.integers(len(self._passing))], int(length * speed * 1.05) + HOP)
        return stretched(sound, speed)[:length]


def room(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """Colour and, a third of the time, reverberation between a cabin's and a small room's. Keeps the RMS."""
    length = fft.next_fast_len(len(sound) + RATE // 4, real=True)
    decibels = rng.normal(0, 2.5, 14) + np.linspace(-1, 1, 14) * rng.normal(0, 4)
    spectrum = fft.rfft(sound, length) * response(length, decibels * rng.choice([0.3, 1]))
    if rng.random() < 0.35:
        time = np.arange(RATE // 4, dtype=np.float32) / RATE
        echo = rng.standard_normal(len(time), np.float32) * 10 ** (-3 * time / rng.uniform(0.04, 0.45))
        echo *= 10 ** (-rng.uniform(-3, 12) / 20) / np.linalg.norm(echo)
        echo[0] = 1
        spectrum *= fft.rfft(echo, length)
    heard = fft.irfft(spectrum, length)[: len(sound)]
    return heard * (rms(sound) / rms(heard))


def microphone(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """Now and then a narrow band, a bass cut, or clipping."""
    low = rng.uniform(100, 350) if rng.random() < 0.15 else 0
    high = rng.choice([3400, 3800, 3800, 5500]) if rng.random() < 0.15 else RATE
    if low or high < RATE:
        length = fft.next_fast_len(len(sound), real=True)
        hertz = fft.rfftfreq(length, 1 / RATE).astype(np.float32) + 1
        gain = 1 / np.sqrt(1 + (low / hertz) ** 4) * np.clip((high + 150 - hertz) / 300, 0, 1)
        sound = fft.irfft(fft.rfft(sound, length) * gain, length)[: len(sound)]
    if rng.random() < 0.1:
        ceiling = np.abs(sound).max() * rng.uniform(0.2, 0.8)
        sound = np.clip(sound, -ceiling, ceiling)
    return sound.astype(np.float32)
