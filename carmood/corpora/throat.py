"""Synthetic sounds of throats: screams, and the coughs, yawns, cries and barks that must not pass for them.

All come from one source-filter model, so that sounding synthetic tells a classifier nothing of the kind.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from carmood.corpora.noise import Generator, rms, wander
from carmood.sound import RATE

#: A man's first four formants, in hertz.
AH, EH, UH, OH, NASAL = np.array(
    [
        (800, 1250, 2600, 3500),
        (680, 1650, 2500, 3500),
        (560, 1300, 2450, 3400),
        (480, 850, 2500, 3300),
        (260, 1100, 2300, 3300),
    ],
    float,
)
_SIZE = 512
_WINDOW = np.sin(np.pi * (np.arange(_SIZE) + 0.5) / _SIZE).astype(np.float32)
_HERTZ = fft.rfftfreq(_SIZE, 1 / RATE).astype(np.float32)

Curve = Sequence[float] | np.ndarray


def _curve(length: int, knots: Curve) -> np.ndarray:
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _through(rng: Generator, source: np.ndarray, formants: np.ndarray, width: float, tilt: float) -> np.ndarray:
    """Resonances `width` hertz wide that move along the rows of `formants`; `tilt` is dB an octave above 500 Hz."""
    frames = sliding_window_view(np.pad(source.astype(np.float32), _SIZE), _SIZE)[:: _SIZE // 2] * _WINDOW
    gain = np.zeros((len(frames), len(_HERTZ)), np.float32)
    higher = np.tile(formants[0, -1] * np.array([1.3, 1.65]), (len(formants), 1))
    for index, track in enumerate(np.hstack((formants, higher)).T):
        centre = _curve(len(frames), track)[:, None]
        gain += rng.lognormal(0, 0.4) / (1 + ((_HERTZ - centre) / (width * (1 + 0.3 * index))) ** 2)
    slope = 10 ** (tilt * np.log2(np.maximum(_HERTZ / 500, 1)) / 20)
    shaped = fft.irfft(fft.rfft(frames) * ((gain + 0.03) * slope).astype(np.float32)) * _WINDOW
    sound = (shaped[1:, : _SIZE // 2] + shaped[:-1, _SIZE // 2 :]).ravel()[_SIZE // 2 :][: len(source)]
    return sound / rms(sound)


def _voice(
    rng: Generator,
    seconds: float,
    *,
    hertz: Curve,
    vowels: Sequence[np.ndarray],
    size: float,
    tilt: float,
    rough: float,
    voiced: Curve,
    breath: Curve,
) -> np.ndarray:
    """Curves are spread evenly over the sound. `size` scales the formants; `rough`, 0 to 1, is a torn voice."""
    length = int(seconds * RATE)
    unsteady = rng.uniform(0.005, 0.025) * wander(rng, length, 12) + (0.003 + 0.035 * rough) * wander(rng, length, 250)
    pitch = np.exp(_curve(length, np.log(hertz)) + unsteady)
    phase = np.pi * np.cumsum(pitch) / RATE
    # Dirichlet's kernel: all harmonics under half the rate, equally strong.
    harmonics = max(1, int(RATE / 2 / pitch.max()))
    pulses = np.sin((2 * harmonics + 1) * phase) / np.where(abs(sine := np.sin(phase)) < 1e-6, np.inf, sine) - 1
    halved = np.cos(phase) * np.clip(wander(rng, length, 5), 0, 1)
    pulses *= np.exp(rough * (0.5 * wander(rng, length, 150) + halved) + 0.12 * wander(rng, length, 10))
    formants = np.array(vowels) * size * rng.lognormal(0, 0.07, 4)
    tone = _through(rng, pulses, formants, rng.uniform(90, 200), tilt)
    hiss = _through(rng, rng.standard_normal(length), formants, rng.uniform(120, 350), tilt / 2 - rng.uniform(0, 3))
    fade = np.minimum(np.minimum(np.arange(length), np.arange(length)[::-1]) / 80, 1)
    sound = (
        tone * _curve(length, voiced) + hiss * _curve(length, breath) * np.exp(0.2 * wander(rng, length, 80))
    ) * fade
    return (sound / rms(sound)).astype(np.float32)


def _adult(rng: Generator) -> tuple[float, float]:
    """A formant scale and a speaking pitch: a man's or a woman's."""
    return (
        (rng.uniform(0.92, 1.08), rng.uniform(95, 140))
        if rng.random() < 0.5
        else (rng.uniform(1.1, 1.3), rng.uniform(180, 250))
    )


def in_turn(rng: Generator, sounds: Sequence[np.ndarray], gaps_s: tuple[float, float]) -> np.ndarray:
    return np.concatenate([np.pad(sound, (0, int(rng.uniform(*gaps_s) * RATE))) for sound in sounds], dtype=np.float32)


def _gasp(rng: Generator, size: float, seconds: float) -> np.ndarray:
    return _voice(
        rng, seconds, hertz=[300, 450], vowels=[UH, AH], size=size, tilt=-4, rough=0.8,
        voiced=np.array([0, 1, 0]) * rng.choice([0, 0, 0.4]), breath=[0, 0.6, 1, 0.8, 0],
    )  # fmt: skip


def scream(rng: Generator) -> np.ndarray:
    """An open vowel that leaps to a high pitch, holds it at full force, and drops at the end."""
    size, speaking = _adult(rng)
    seconds = 2 ** rng.uniform(-1, 1.4)
    time = np.linspace(0, seconds, 60)
    rise, fall = np.exp(-time / rng.uniform(0.03, 0.15)), np.exp((time - seconds) / rng.uniform(0.04, 0.25))
    arch = (time / seconds - rng.uniform(0.2, 0.5)) ** 2 * rng.choice([0, 0.3, 1])
    top = max(290, speaking * 2 ** rng.uniform(1.0, 2.2 if speaking < 150 else 3.0))
    hertz = top * np.exp(-rng.uniform(0.1, 0.5) * rise - rng.uniform(0, 0.5) * fall + rng.normal(0, 0.05) * time)
    hertz *= np.exp(rng.uniform(0, 0.05) * _curve(len(time), rng.standard_normal(int(5 * seconds) + 2)) - arch)
    force = (1 - rise) * (1 - fall) * np.exp(rng.normal(0, 0.15) * time)
    rough = rng.random() ** 1.5
    vowel = AH + rng.random() ** 2 * (EH - AH)
    return _voice(
        rng, seconds, hertz=hertz, vowels=[vowel, vowel * 1.05, vowel, (vowel + UH) / 2], size=size * 1.06,
        tilt=rng.uniform(-7, 0), rough=rough, voiced=force, breath=force * (0.04 + 0.5 * rough * rng.random()),
    )  # fmt: skip


def cough(rng: Generator) -> np.ndarray:
    """One to four blasts. Each explodes, hisses and may end in a short voice."""
    size, speaking = _adult(rng)
    blasts = []
    for index in range(rng.integers(1, 5)):
        voice = rng.choice([0, 0.4, 1]) * rng.random()
        blast = _voice(
            rng, rng.uniform(0.18, 0.45), hertz=speaking * rng.uniform(1.3, 2.6) * np.array([1.2, 1, 0.9, 0.7]),
            vowels=[UH, (AH, EH, OH)[rng.integers(3)], (UH, NASAL)[rng.integers(2)]], size=size,
            tilt=rng.uniform(-10, 0), rough=rng.uniform(0.5, 1),
            voiced=[rng.random(), 0.5 * rng.random(), 0, 0, 0.3 * voice, voice, 0.5 * voice, 0],
            breath=np.exp(-np.arange(8) * rng.uniform(0.2, 0.6)) * [1, 1, 1, 1, 1, 1, 0.6, 0],
        )  # fmt: skip
        blasts.append(blast * 0.8**index)
    before = [_gasp(rng, size, rng.uniform(0.2, 0.5)) * 0.1] if rng.random() < 0.3 else []
    return in_turn(rng, before + blasts, (0.02, 0.2))


def cleared_throat(rng: Generator) -> np.ndarray:
    """A rasp and then a hum or two."""
    size, speaking = _adult(rng)
    parts = [
        _voice(
            rng, rng.uniform(0.12, 0.5), hertz=speaking * rng.uniform(0.9, 2) * rng.lognormal(0, 0.12, 4),
            vowels=[(UH, EH, NASAL)[rng.integers(3)], (UH, NASAL)[rng.integers(2)], NASAL], size=size,
            tilt=rng.uniform(-13, -3), rough=rng.uniform(0.4, 1),
            voiced=[0.5, 1, 1, 0.7, 0], breath=np.array([1, 1, 0.5, 0.2, 0]) * rng.uniform(0.2, 2) / (1 + 2 * index),
        )
        for index in range(rng.integers(1, 4))
    ]  # fmt: skip
    return in_turn(rng, parts, (0.01, 0.15))


def sneeze(rng: Generator) -> np.ndarray:
    """A rising "ah", a stop, and a blast whose voice falls."""
    size, speaking = _adult(rng)
    pitch = speaking * rng.uniform(1.5, 3)
    rising = _voice(
        rng, rng.uniform(0.12, 0.4), hertz=[0.8 * pitch, pitch], vowels=[(AH, EH)[rng.integers(2)]] * 2, size=size,
        tilt=rng.uniform(-10, -2), rough=0.4, voiced=np.array([0, 0.5, 1, 0.5]) * rng.random(),
        breath=[0, 0.4, 0.5, 0.2],
    )  # fmt: skip
    hiss = _gasp(rng, size * rng.uniform(2.5, 4), rng.uniform(0.06, 0.2)) * rng.uniform(0.3, 1.5)
    blast = _voice(
        rng, rng.uniform(0.15, 0.5), hertz=pitch * np.array([1.2, 1.2, 1, 0.65]),
        vowels=[EH, (UH, AH, OH)[rng.integers(3)], (UH, OH)[rng.integers(2)]], size=size, tilt=rng.uniform(-7, 0),
        rough=rng.random(), voiced=np.array([0.5, 1, 0.8, 0.3, 0]) * rng.uniform(0, 2), breath=[1, 0.5, 0.2, 0.1, 0],
    )  # fmt: skip
    return in_turn(rng, [rising * rng.choice([0.02, 0.2, 0.7]), np.r_[hiss[: len(hiss) * 3 // 4], blast]], (0.03, 0.2))


def yawn(rng: Generator) -> np.ndarray:
    """A long breath in, then a soft, breathy voice that sinks as the mouth closes."""
    size, speaking = _adult(rng)
    top, end = speaking * rng.uniform(1.3, 2.6), speaking * rng.uniform(0.75, 1.1)
    force = np.array([0, rng.uniform(0.3, 1), 1, rng.uniform(0.6, 1), rng.uniform(0.3, 1), rng.uniform(0.1, 0.6), 0])
    out = _voice(
        rng, rng.uniform(0.7, 2.4), hertz=[top * rng.uniform(0.85, 1.1), top, (top * end) ** 0.5, 1.15 * end, end],
        vowels=[(AH, UH, OH)[rng.integers(3)], AH * 0.9, (AH, OH)[rng.integers(2)], (OH, NASAL, UH)[rng.integers(3)]],
        size=size * 0.93, tilt=rng.uniform(-15, -6), rough=0.3 * rng.random(), voiced=force,
        breath=force * rng.uniform(0.05, 0.6, 7),
    )  # fmt: skip
    return in_turn(rng, [_gasp(rng, size, rng.uniform(0.4, 1.4)) * rng.choice([0.02, 0.15, 0.4]), out], (0.0, 0.25))


def baby(rng: Generator) -> np.ndarray:
    """Wails of a tiny throat, with a gasp after each."""
    size, pitch = rng.uniform(1.6, 2.1), rng.uniform(370, 540)
    parts = []
    for _ in range(rng.integers(1, 4)):
        rough = rng.random() ** 2
        force = np.array([0, *rng.uniform(0.4, 1, 6), 0])
        wail = _voice(
            rng, rng.uniform(0.3, 1.3), hertz=pitch * np.array([0.8, 1.05, 1.1, 1, 0.75]) * rng.lognormal(0, 0.06, 5),
            vowels=[(OH, NASAL, UH)[rng.integers(3)], EH, (AH, EH)[rng.integers(2)], UH], size=size,
            tilt=rng.uniform(-5, 2), rough=rough, voiced=force, breath=force * (0.03 + 0.4 * rough),
        )  # fmt: skip
        parts += [wail, _gasp(rng, size, rng.uniform(0.08, 0.2)) * rng.uniform(0, 0.3)]
    return in_turn(rng, parts, (0.03, 0.15))


def bark(rng: Generator) -> np.ndarray:
    pitch, size, rough = 2 ** rng.uniform(8, 9.9), rng.uniform(0.8, 1.5), rng.uniform(0.2, 1)
    force = np.array([0.2, 1, 0.9, 0.5, 0.2, 0])
    barks = [
        _voice(
            rng, rng.uniform(0.12, 0.3), hertz=pitch * np.array([0.7, 1.05, 1, 0.8, 0.55]), vowels=[OH, AH, UH, OH],
            size=size, tilt=rng.uniform(-10, -3), rough=rough, voiced=force, breath=force * rough * 0.7,
        )
        for _ in range(rng.integers(1, 6))
    ]  # fmt: skip
    return in_turn(rng, barks, (0.05, 0.4))


def note(rng: Generator) -> np.ndarray:
    """A long sung vowel, which is in tune and at ease."""
    size, speaking = _adult(rng)
    seconds = rng.uniform(1, 2.5)
    time = np.arange(0, seconds, 0.02)
    steps = rng.integers(-3, 4, 3)[(time / seconds * rng.integers(1, 4)).astype(int)]
    vibrato = rng.uniform(0.01, 0.05) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * time)
    force = np.array([0.1, *rng.uniform(0.7, 1, 5), 0])
    return _voice(
        rng, seconds, hertz=speaking * rng.uniform(1.3, 3) * 2 ** (steps / 12) * np.exp(vibrato),
        vowels=[(AH, EH, UH, OH)[rng.integers(4)]] * 2, size=size, tilt=rng.uniform(-16, -6), rough=0, voiced=force,
        breath=force * 0.03,
    )  # fmt: skip


NO_SCREAMS = (cough, cough, cleared_throat, sneeze, yawn, yawn, baby, baby, bark)
