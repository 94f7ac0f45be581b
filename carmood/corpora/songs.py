"""Constructed songs: speech resynthesised onto a melody with Praat, and a synthetic band to go under it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import parselmouth
from parselmouth.praat import call, run
from scipy import signal

from carmood.corpora.noise import Generator, coloured, harmonics, rms, wander
from carmood.sound import RATE
from carmood.sound.runs import runs_of

MAJOR = np.array([octave + step for octave in (-12, 0, 12) for step in (0, 2, 4, 5, 7, 9, 11)])
_FRAME_S = 0.01

Points = Sequence[tuple[float, float]]


class Voice:
    """A recording that can be resynthesised with other pitches and lengths, by overlap and add."""

    def __init__(self, samples: np.ndarray, floor_hz: float = 70, ceiling_hz: float = 600) -> None:
        self.sound = parselmouth.Sound(np.pad(samples, (0, RATE // 10)), RATE)
        self.pitch = self.sound.to_pitch_ac(_FRAME_S, floor_hz, pitch_ceiling=ceiling_hz)
        self.times, self.hertz = self.pitch.xs(), self.pitch.selected_array["frequency"]

    def syllables(self) -> list[tuple[float, float]]:
        """When each voiced stretch between two dips of the energy starts and ends."""
        power = signal.oaconvolve(self.sound.values[0] ** 2, np.hanning(RATE // 16), "same")
        level = 10 * np.log10(np.maximum(power[(self.times * RATE).astype(int)], 1e-12))
        dips = signal.find_peaks(-level, prominence=3, distance=8)[0]
        edges = ([start, *dips[(dips > start) & (dips < end)], end - 1] for start, end in runs_of(self.hertz > 0))
        return [(self.times[a], self.times[b]) for each in edges for a, b in pairwise(each) if b - a >= 6]

    def remade(self, rng: Generator, pitches: Points, stretches: Points) -> np.ndarray:
        """Points are (seconds, hertz) and (seconds, how many times longer), with straight lines between."""
        # Praat lengthens unvoiced sound with periods of random length.
        run(f"random_initializeWithSeedUnsafelyButPredictably ({rng.integers(2**31)})")
        manipulation = call([self.sound, self.pitch], "To Manipulation")
        for name, points in (("Pitch", pitches), ("Duration", stretches)):
            if points:
                tier = call(f"Create {name}Tier", name, 0, self.sound.xmax)
                for time, value in points:
                    call(tier, "Add point", float(time), float(value))
                call([manipulation, tier], f"Replace {name.lower()} tier")
        return call(manipulation, "Get resynthesis (overlap-add)").values[0].astype(np.float32)

    def shifted(self, rng: Generator, pitch: float, length: float) -> np.ndarray:
        """With its own melody, `pitch` times as high and `length` times as long."""
        voiced = self.hertz > 0
        melody = list(zip(self.times[voiced][::3], self.hertz[voiced][::3] * pitch, strict=True))
        return self.remade(rng, melody, [(0, length)])


def sung(rng: Generator, speech: np.ndarray) -> np.ndarray | None:
    """Each syllable held on a note of a scale for some beats. None if the speech has too few syllables."""
    voice = Voice(speech)
    if len(syllables := voice.syllables()) < 3:
        return None
    root = min(np.median(voice.hertz[voice.hertz > 0]) * 2 ** rng.uniform(0.1, 0.9), rng.uniform(300, 480))
    beat, vibrato, degree = rng.uniform(0.16, 0.36), rng.choice([0, 0.01, 0.03]), int(rng.integers(5, 10))
    pitches: list[tuple[float, float]] = []
    stretches: list[tuple[float, float]] = []
    for start, end in syllables:
        beats = rng.choice([2, 3, 4]) if end == syllables[-1][1] else rng.choice([1, 1, 1, 1, 2, 2, 3])
        seconds = float(np.clip(beats * beat - 0.04, 0.8 * (end - start), 6 * (end - start)))
        degree = int(np.clip(degree + rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2]), 3, 12))
        time = np.linspace(0, seconds, max(3, int(seconds / 0.045)))
        bend = vibrato * np.sin(2 * np.pi * 5.5 * time) * np.minimum(time / 0.3, 1) + rng.normal(0, 0.007, len(time))
        bend -= rng.uniform(0, 0.1) * np.exp(-time / 0.04)
        where = np.linspace(start + 0.1 * (end - start), end - 0.1 * (end - start), len(time))
        pitches += zip(where, root * 2 ** (MAJOR[degree] / 12) * np.exp(bend), strict=True)
        # The vowel is held, and the consonants around it keep their length.
        longer = 1 + (seconds / (end - start) - 1) / 0.7
        stretches += zip(start + (end - start) * np.array([0.02, 0.3, 0.7, 0.98]), (1, longer, longer, 1), strict=True)
    return voice.remade(rng, pitches, stretches)


def rapped(rng: Generator, speech: np.ndarray) -> np.ndarray | None:
    """Each syllable on a quick beat and near one pitch, with no pause. None if the speech has too few syllables."""
    voice = Voice(speech)
    if len(syllables := voice.syllables()) < 5:
        return None
    voiced = voice.hertz > 0
    usual = np.median(voice.hertz[voiced])
    hertz = min(usual * rng.uniform(1, 1.3), rng.uniform(170, 280)) * (voice.hertz / usual) ** rng.uniform(0.2, 0.7)
    beat, starts = rng.uniform(0.13, 0.2), [start for start, _ in syllables]
    stretches = [(0.0, 0.2), (starts[0] - 0.05, 0.2)]
    for start, end in pairwise([*starts, syllables[-1][1] + 0.1]):
        faster = beat * (1 + (end - start > 0.4)) / (end - start)
        stretches += [(start, faster), (end - 0.01, faster)]
    melody = list(zip(voice.times[voiced][::3], hertz[voiced][::3], strict=True))
    return voice.remade(rng, melody, [*stretches, (syllables[-1][1] + 0.12, 0.1)])


def produced(rng: Generator, vocal: np.ndarray) -> np.ndarray:
    """As a studio leaves a voice: evened out, perhaps doubled, and in a hall."""
    level = np.sqrt(np.maximum(signal.oaconvolve(vocal**2, np.hanning(RATE // 10), "same"), 0))
    vocal = vocal / (level + 0.1 * level.max() + 1e-12) ** rng.uniform(0, 0.8)
    if rng.random() < 0.3:
        time = np.arange(len(vocal))
        vocal = vocal + rng.uniform(0.3, 1) * np.interp(time - 300 - 60 * wander(rng, len(time), 3), time, vocal)
    tail = rng.standard_normal(RATE) * 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.4, 2))
    tail *= 10 ** (-rng.uniform(4, 22) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    wet = signal.oaconvolve(vocal, tail)[: len(vocal)]
    return (wet / rms(wet)).astype(np.float32)


def _drums(rng: Generator, length: int, eighth: int) -> np.ndarray:
    time = np.arange(RATE // 3) / RATE
    kick = harmonics(rng.uniform(45, 70) * (1 + 2 * np.exp(-time / 0.02)), np.ones(1)) * np.exp(-time / 0.08) * 3
    snare = coloured(rng.standard_normal(len(time)), rng.normal(0, 4, 9)) * np.exp(-time / rng.uniform(0.03, 0.1))
    hat = coloured(rng.standard_normal(len(time)), np.arange(9.0) * 9) * np.exp(-time / rng.uniform(0.01, 0.1)) * 0.3
    line = np.zeros(length + len(time))
    for drum, chances in ((kick, [1, 0.1, 0.3, 0.3]), (snare, [0, 0.05, 1, 0.1]), (hat, [0.9] * 4)):
        bar = rng.random(8) < np.tile(chances, 2)
        for start in range(0, length, eighth):
            line[start : start + len(time)] += drum * bar[start // eighth % 8] * rng.uniform(0.7, 1)
    return line[:length]


def _chords(rng: Generator, length: int, eighth: int, roots: np.ndarray, hertz: float, notes: int) -> np.ndarray:
    """An instrument that strikes `notes` of each bar's triad in a repeating rhythm."""
    strengths = rng.lognormal(0, 0.5, 16) / np.arange(1, 17) ** rng.uniform(0.5, 1.8)
    time = np.arange(eighth * rng.choice([1, 2, 4, 8])) / RATE
    envelope = np.minimum(np.minimum(time / rng.choice([0.004, 0.05]), time[::-1] / 0.02), 1)
    envelope *= np.exp(-time * rng.choice([0, 2, 6]))
    struck = {
        root: envelope
        * sum(
            harmonics(np.full(len(time), hertz * 2 ** (step / 12) * rng.lognormal(0, 0.002)), strengths)
            for step in MAJOR[root::2][:notes]
        )
        for root in set(roots.tolist())
    }
    line = np.concatenate([struck[roots[start // (8 * eighth) % 4]] for start in range(0, length, len(time))])[:length]
    distorted = np.tanh(line / rms(line) * rng.choice([0.1, 0.1, 1, 5]))
    return coloured(distorted, np.cumsum(rng.normal(-0.5, 3, 14)))


def band(rng: Generator, length: int) -> np.ndarray:
    """Drums, a bass and one or two instruments that play chords."""
    eighth, roots, key = int(rng.uniform(0.16, 0.4) * RATE), rng.integers(3, 10, 4), 110 * 2 ** rng.random()
    drums = _drums(rng, length, eighth)
    mix = drums / rms(drums) * rng.choice([0, 0.5, 1]) + _chords(rng, length, eighth, roots, key / 2, 1) * rng.random()
    for octave in rng.choice([1, 2], rng.integers(1, 3)):
        mix += _chords(rng, length, eighth, roots, key * octave, int(rng.integers(2, 5))) * rng.uniform(0.4, 1)
    return coloured(mix, np.r_[np.full(3, rng.choice([0, 0, 4, 8])), np.zeros(6)])
