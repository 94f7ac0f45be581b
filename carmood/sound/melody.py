"""Cheap cues of what Whisper was taught to ignore: how high a sound is, how steady, and whether it ever pauses."""

import numpy as np

from carmood.sound import HOP, RATE
from carmood.sound.frames import mel_edges
from carmood.sound.utterance import Utterance

#: Frames in a row of cues: 40 ms, as in the trunk's tokens.
SPAN = 4
#: The rows back in time with which a row's harmonics are compared.
LAGS = (1, 2, 4, 8)
#: Pitches near which a cue lights up, half an octave apart, from a low voice to a shriek.
_PITCHES = np.log2(100) + np.arange(9, dtype=np.float32) / 2
CUES = len(_PITCHES) + len(LAGS) + 10

_SIZE = 1024
_WINDOW = np.hanning(SPAN * HOP).astype(np.float32)
_SHORTEST, _LONGEST = RATE // 1800, RATE // 75
#: The band in which harmonics stand out of a cabin's noise.
_BAND = np.interp(np.fft.rfftfreq(_SIZE, 1 / RATE), (80, 250, 3000, 4500), (0, 1, 1, 0)).astype(np.float32)
_EDGES = mel_edges()
#: (bands, 3): mel bands -> the power from 150 to 600 Hz, up to 2 kHz, and above.
_REGIONS = (
    (np.digitize(_EDGES[1:-1], (150, 600, 2000))[:, None] == (1, 2, 3)) * (_EDGES[2:] - _EDGES[:-2])[:, None]
).astype(np.float32)
#: The mel bands that resolve harmonics: 150 Hz to 2.5 kHz.
_RESOLVED = slice(3, 50)
_TINY = np.float32(1e-20)


def pitches(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each 40 ms's pitch in hertz and its strength, 0 to 1, from the autocorrelation of a flattened spectrum."""
    frames = samples[: len(samples) // len(_WINDOW) * len(_WINDOW)].reshape(-1, len(_WINDOW))
    alike = np.fft.irfft(np.abs(np.fft.rfft(frames * _WINDOW, _SIZE)) * _BAND)[:, : _LONGEST + 2]
    alike /= alike[:, :1] + _TINY
    before, here, after = (alike[:, _SHORTEST + shift : _LONGEST + 1 + shift] for shift in (-1, 0, 1))
    at = np.arange(len(frames)), np.where((here > before) & (here >= after), here, -1).argmax(axis=1)
    # The tip of a parabola through the peak and its neighbours.
    tip = (after[at] - before[at]) / np.maximum(4 * here[at] - 2 * before[at] - 2 * after[at], 1e-6)
    return RATE / (_SHORTEST + at[1] + tip.clip(-0.5, 0.5)), here[at].clip(0, 1)


def melody_cues(utterance: Utterance) -> np.ndarray:
    """(frames // SPAN, CUES), each of about unit size, whatever the gain."""
    count = len(utterance.mel) // SPAN
    mel = utterance.mel[: count * SPAN].reshape(count, SPAN, -1).sum(axis=1)
    mel /= mel.max() + _TINY
    hertz, strength = pitches(utterance.samples)
    octave, voiced = np.log2(hertz), np.clip(4 * strength - 0.6, 0, 1)
    earlier = np.maximum(np.arange(count) - 1, 0)
    # In semitones, with errors of an octave folded away.
    glide = 12 * ((octave - octave[earlier] + 0.5) % 1 - 0.5)
    both = voiced * voiced[earlier]

    regions = mel @ _REGIONS + _TINY
    power = regions.sum(axis=1)
    level = np.log10(power / power.max() + 1e-4)
    logs = np.log(mel[:, _RESOLVED] + np.float32(1e-6))
    ripple = 2 * logs[:, 2:-2] - logs[:, :-4] - logs[:, 4:]
    ripple /= np.linalg.norm(ripple, axis=1, keepdims=True) + 1e-6
    columns = (
        3 * voiced[:, None] * np.maximum(1 - 2 * abs(octave[:, None] - _PITCHES), 0),
        *(2 * (ripple * ripple[np.maximum(np.arange(count) - lag, 0)]).sum(axis=1) for lag in LAGS),
        3 * strength - 1,
        2 * both * np.exp(-abs(glide) / 0.3),
        both * glide.clip(-2, 2),
        level + 1,
        np.minimum(level - level.min(), 2.5) - 1,
        2 * (level - level[earlier]).clip(-1.5, 1.5),
        3 * regions / power[:, None] - 1,
        np.full(count, np.log(count / 24)),
    )
    return np.column_stack(columns).astype(np.float32)
