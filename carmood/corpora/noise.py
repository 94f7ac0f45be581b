"""Synthesised cabin noise, music and other sounds that are no speech."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from carmood.sound import RATE

Generator = np.random.Generator
#: Octave centres at which random spectra are drawn.
OCTAVES = np.log2(31.25 * 2.0 ** np.arange(9))


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + 1e-12


def excerpt(rng: Generator, sound: np.ndarray, length: int) -> np.ndarray:
    """From a random place on, looped, at unit RMS unless it is a quiet passage."""
    start = rng.integers(len(sound))
    piece = sound[start : start + length]
    piece = np.concatenate((piece, np.resize(sound, length - len(piece))))
    return piece / max(rms(piece), 0.3 * rms(sound[::16]))


def response(length: int, decibels: np.ndarray) -> np.ndarray:
    """The gain at each bin of a real FFT of `length`, from gains in dB spread evenly over the octaves."""
    octaves = np.log2(np.maximum(fft.rfftfreq(length, 1 / RATE), 1))
    knots = np.linspace(OCTAVES[0], OCTAVES[-1], len(decibels))
    return np.interp(octaves, knots, 10 ** (decibels / 20)).astype(np.float32)


def coloured(samples: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    shaped = fft.irfft(fft.rfft(samples.astype(np.float32)) * response(len(samples), decibels), len(samples))
    return shaped / rms(shaped)


def _hiss(rng: Generator, length: int, corner: float, slope: float) -> np.ndarray:
    """Noise that is flat up to `corner` hertz, falls by `slope` dB an octave above, and has random bumps."""
    knots = np.linspace(OCTAVES[0], OCTAVES[-1], 25)
    decibels = -slope * np.maximum(knots - np.log2(corner), 0) + rng.normal(0, 2.5, len(knots))
    return coloured(rng.standard_normal(length), decibels)


def wander(rng: Generator, length: int, per_second: float) -> np.ndarray:
    """A slow random curve of about unit size."""
    knots = rng.standard_normal(int(length / RATE * per_second) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def harmonics(hertz: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    phase = (2 * np.pi * np.cumsum(hertz) / RATE).astype(np.float32)
    audible = strengths[: max(1, int(RATE / 2 / hertz.max()))].astype(np.float32)
    return audible @ np.sin(np.arange(1, len(audible) + 1, dtype=np.float32)[:, None] * phase)


def road(rng: Generator, length: int) -> np.ndarray:
    rumble = _hiss(rng, length, 2 ** rng.uniform(5, 8.3), rng.uniform(5, 14))
    return rumble * np.exp(rng.uniform(0, 0.2) * wander(rng, length, 1))


def engine(rng: Generator, length: int) -> np.ndarray:
    firing = rng.uniform(20, 110) * np.exp(rng.uniform(0, 0.2) * wander(rng, length, 0.4))
    tone = harmonics(firing, rng.lognormal(0, 0.8, 16) / np.arange(1, 17) ** rng.uniform(0.7, 2))
    return tone / rms(tone) * rng.uniform(0.3, 1.5) + road(rng, length)


def wind(rng: Generator, length: int) -> np.ndarray:
    gusts = _hiss(rng, length, rng.uniform(100, 900), rng.uniform(4, 12)) * np.exp(0.5 * wander(rng, length, 2))
    return gusts * rng.uniform(0.2, 1) + road(rng, length)


def fan(rng: Generator, length: int) -> np.ndarray:
    whine = harmonics(np.full(length, rng.uniform(150, 1500)), rng.uniform(0, 0.2, 4))
    return (_hiss(rng, length, rng.uniform(300, 3000), rng.uniform(2, 8)) + whine) * rng.uniform(0.1, 1) + road(
        rng, length
    )


def rain(rng: Generator, length: int) -> np.ndarray:
    drops = (rng.random(length) < rng.uniform(10, 1000) / RATE) * rng.standard_t(3, length)
    patter = coloured(drops, np.cumsum(rng.normal(0, 4, 12)))
    return (
        patter + _hiss(rng, length, rng.uniform(500, 4000), 4) * rng.uniform(0.1, 1) + road(rng, length) * rng.random()
    )


def wipers(rng: Generator, length: int) -> np.ndarray:
    """A swish, and in each cycle a few muffled groans of motor and rubber, and thumps."""
    period = int(rng.uniform(0.9, 2.2) * RATE)
    time = np.arange(period) / RATE
    cycle = np.zeros(2 * period)
    for start in rng.integers(period, size=rng.integers(3, 8)):
        lasting = rng.uniform(0.05, 0.4)
        pitch = 2 ** rng.uniform(5.5, 7.5) * (1 + rng.uniform(-0.1, 0.5) * np.exp(-time / 0.06))
        groan = harmonics(pitch, rng.lognormal(0, 0.8, 24)) * rng.choice([0, 0.3, 1]) + rng.standard_normal(period)
        muffle = -rng.uniform(8, 24) * np.maximum(np.linspace(0, 8, 40) - rng.uniform(2, 5), 0) + rng.normal(0, 3, 40)
        swell = np.interp(time, [0, lasting * rng.uniform(0.03, 0.8), lasting], [0, 1, 0])
        cycle[start : start + period] += coloured(groan, muffle) * swell * rng.lognormal(0, 0.7)
    cycle = cycle[:period] + cycle[period:]
    swish = _hiss(rng, length, rng.uniform(100, 600), rng.uniform(3, 9)) * np.exp(0.4 * wander(rng, length, 6))
    return np.resize(cycle / rms(cycle), length) + swish * rng.uniform(0.1, 1) + road(rng, length) * rng.random() / 2


def rattle(rng: Generator, length: int) -> np.ndarray:
    """Loose or rubbing parts: resonant noises that swell at about the pace of syllables, in a repeating pattern."""
    period = int(rng.uniform(0.8, 4) * RATE)
    octaves = np.linspace(0, 8, 64)
    parts = np.zeros(length)
    for _ in range(rng.integers(2, 6)):
        resonances = rng.normal(0, rng.uniform(2, 8), 64) - rng.uniform(3, 12) * abs(octaves - rng.uniform(1, 5))
        swell = np.maximum(wander(rng, period, rng.uniform(3, 12)), 0) ** 2
        grain = np.exp(rng.uniform(0, 0.7) * wander(rng, length, 50))
        parts += coloured(rng.standard_normal(length), resonances) * np.resize(swell, length) * grain
    return parts / rms(parts) + road(rng, length) * rng.uniform(0.05, 0.7)


def sneeze(rng: Generator, length: int) -> np.ndarray:
    """Sneezes and coughs: perhaps a gasp, then a blast of breath that may end in a falling voice."""
    time = np.arange(RATE) / RATE
    sound = np.zeros(length + 2 * RATE)

    def puff(hiss: float, voice: float, rise_s: float, fall_s: float, glide: float) -> np.ndarray:
        pitch = rng.uniform(150, 600) * np.exp(glide * np.minimum(time, 0.4) + 0.03 * wander(rng, RATE, 60))
        tone = coloured(harmonics(pitch, 1 / np.arange(1, 13) ** 1.5), rng.normal(0, 5, 20))
        breath = coloured(
            rng.standard_normal(RATE), rng.normal(0, 5, 32) - 3 * abs(np.arange(32) - rng.uniform(18, 29))
        )
        mixed = hiss * breath + voice * tone * np.clip((time - rng.uniform(0.03, 0.15)) / 0.04, 0, 1)
        return mixed * np.minimum(time / rise_s, 1) * np.exp(-((time / fall_s) ** 2))

    for start in range(rng.integers(RATE), length, int(RATE * rng.uniform(1.2, 3))):
        sound[start : start + RATE] += puff(0.3, rng.random(), 0.1, 0.13, 0.5) * rng.choice([0, 0.1, 0.5])
        blast = puff(1, rng.uniform(0, 2), rng.uniform(0.005, 0.05), rng.uniform(0.1, 0.28), rng.uniform(-2.5, 0))
        sound[start + int(rng.uniform(0.2, 0.5) * RATE) :][:RATE] += blast
    return sound[:length]


def music(rng: Generator, length: int) -> np.ndarray:
    """One to four instruments, blown, bowed or plucked, that play notes of the chromatic scale."""
    mix = np.zeros(length, np.float32)
    for _ in range(rng.choice([1, 1, 2, 3, 4])):
        line = np.zeros(length + 2 * RATE, np.float32)
        note, beat = rng.uniform(40, 78), rng.uniform(0.08, 0.4)
        strengths = rng.lognormal(0, 0.5, 20) / np.arange(1, 21) ** rng.uniform(0, 1.5)
        attack, decay = rng.uniform(0.003, 0.06), rng.choice([0, 0.5, 3, 8])
        vibrato, scoop = rng.choice([0, 0.003, 0.012]), rng.choice([0, 0, 0.04])
        start = 0
        while start < length:
            time = np.arange(int(beat * rng.choice([1, 1, 2, 4]) * RATE)) / RATE
            bend = vibrato * np.sin(2 * np.pi * 5.5 * time) - scoop * np.exp(-time / 0.03)
            hertz = 440 * 2 ** ((note + rng.integers(-7, 8) - 69) / 12) * (1 + bend)
            envelope = np.minimum(np.minimum(time / attack, (time[-1] - time) / 0.03), 1) * np.exp(-decay * time)
            line[start : start + len(time)] += harmonics(hertz, strengths) * envelope * rng.choice([0.01, 0.6, 1, 1, 1])
            start += int(len(time) * rng.uniform(0.7, 1.1))
        mix += coloured(line[:length], np.cumsum(rng.normal(0, 5, 14))) * rng.uniform(0.3, 1)
    return mix + knocks(rng, length) * rng.choice([0, 0, 0.5])


def knocks(rng: Generator, length: int) -> np.ndarray:
    """Bursts of noise that die away: doors, bumps, indicators, drums, breaths."""
    envelope = np.zeros(length + RATE)
    time = np.arange(RATE) / RATE
    burst = np.minimum(time / rng.choice([0.001, 0.01, 0.08]), 1) * np.exp(-time / 2 ** rng.uniform(-8, -2.5))
    for start in range(rng.integers(length // 4), length, int(RATE * rng.uniform(0.25, 2.5))):
        envelope[start : start + RATE] += burst * rng.uniform(0.5, 1)
    sound = coloured(rng.standard_normal(length), np.cumsum(rng.normal(0, 6, 20))) * envelope[:length]
    return sound / rms(sound)


def chime(rng: Generator, length: int) -> np.ndarray:
    """Warning beeps and horns."""
    time = np.arange(length) / RATE
    hertz = 2 ** rng.uniform(7, 11) * (1 + rng.choice([0, 0, 0.3]) * np.sin(2 * np.pi * time * rng.uniform(0.2, 4)))
    gate = np.sin(2 * np.pi * time * rng.uniform(0.3, 4)) > rng.uniform(-1.2, 0.7)
    return harmonics(hertz, rng.uniform(0.2, 1, 16) / np.arange(1, 17) ** rng.uniform(0, 4)) * gate


def siren(rng: Generator, length: int) -> np.ndarray:
    """A wail, a yelp or two tones. It may be passing, and the car's body muffles it."""
    time, kind = np.arange(length) / RATE, rng.integers(3)
    cycle = (time * (rng.uniform(0.12, 0.4), rng.uniform(2, 7), rng.uniform(0.3, 1.2))[kind] + rng.random()) % 1
    height = cycle > 0.5 if kind == 2 else np.interp(cycle, [0, rng.uniform(0.25, 0.7), 1], [0, 1, 0]) ** 0.7
    nearness = np.tanh((rng.uniform(-2, 5) - time) / rng.uniform(0.3, 2))
    hertz = rng.uniform(380, 800) * (rng.uniform(1.2, 1.4) if kind == 2 else rng.uniform(1.7, 2.8)) ** height
    strengths = rng.lognormal(0, 0.7, 9) / np.arange(1, 10) ** rng.uniform(0.5, 2.5)
    tone = harmonics(hertz * (1 + 0.04 * nearness), strengths) * np.exp(0.3 * wander(rng, length, 8) - nearness**2)
    echo = np.roll(tone, rng.integers(RATE // 4)) * rng.random()
    return coloured(tone + echo, rng.normal(0, 3, 30) - rng.uniform(0, 3) * np.maximum(np.arange(30) - 16, 0))


def brakes(rng: Generator, length: int) -> np.ndarray:
    """Brakes or tyres that squeal: a few unsteady resonances over hiss."""
    squeal = _hiss(rng, length, rng.uniform(500, 3000), 6) * rng.uniform(0, 0.6)
    for hertz in 2 ** rng.uniform(9.5, 12.3, rng.integers(1, 4)):
        pitch = hertz * np.exp(rng.uniform(0.002, 0.03) * wander(rng, length, rng.uniform(5, 80)))
        squeal = squeal + harmonics(pitch, rng.random(3)) * np.exp(0.5 * wander(rng, length, 15))
    return squeal * np.interp(np.arange(length) / length, np.sort(rng.random(4)) / 2 + [0, 0, 0.3, 0.3], [0, 1, 1, 0])


Synthesiser = Callable[[Generator, int], np.ndarray]
#: What lies under speech most of the time, and what comes and goes.
STEADY: tuple[Synthesiser, ...] = (road, road, road, road, engine, engine, wind, fan, rain, wipers, rattle)
PASSING: tuple[Synthesiser, ...] = (*[music] * 5, *[wipers] * 3, rattle, sneeze, sneeze, knocks, chime, rain, siren)
