"""Cheap cues of what Whisper was taught to ignore: how high a sound is, how steady, and whether it ever pauses."""

import numpy as np

from carmood.sound import HOP, MEL_BANDS, RATE
from carmood.sound.frames import mel_edges
from carmood.sound.jit import kernel
from carmood.sound.utterance import Utterance

#: Frames in a row of cues: 40 ms, as in the trunk's tokens.
SPAN = 4
#: The rows back in time with which a row's harmonics are compared.
LAGS = (1, 2, 4, 8)
#: Pitches near which a cue lights up, half an octave apart, from a low voice to a shriek.
_PITCHES = np.log2(100) + np.arange(9, dtype=np.float32) / 2
#: Where each group of cues starts in a row, after the pitches.
_STEADINESS = len(_PITCHES)
_VOICING = _STEADINESS + len(LAGS)
_LEVELS = _VOICING + 3
CUES = _LEVELS + 7

_SIZE = 1024
_WINDOW = np.hanning(SPAN * HOP).astype(np.float32)
_SHORTEST, _LONGEST = RATE // 1800, RATE // 75
#: The band in which harmonics stand out of a cabin's noise.
_BAND = np.interp(np.fft.rfftfreq(_SIZE, 1 / RATE), (80, 250, 3000, 4500), (0, 1, 1, 0)).astype(np.float32)
_EDGES = mel_edges()
_WIDTHS = (_EDGES[2:] - _EDGES[:-2]).astype(np.float32)
#: The mel bands at which the regions begin: from 150 to 600 Hz, up to 2 kHz, and above; and the last one's end.
_REGIONS = np.append(np.searchsorted(_EDGES[1:-1], (150, 600, 2000)), MEL_BANDS)
#: The mel bands that resolve harmonics, 150 Hz to 2.5 kHz: the first, and their number.
_LOWEST, _RESOLVED = 3, 47
_TINY = np.float32(1e-20)


def pitches(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each 40 ms's pitch in hertz and its strength, 0 to 1, from the autocorrelation of a flattened spectrum."""
    frames = samples[: len(samples) // len(_WINDOW) * len(_WINDOW)].reshape(-1, len(_WINDOW))
    padded = np.zeros((len(frames), _SIZE), np.float32)
    np.multiply(frames, _WINDOW, out=padded[:, : len(_WINDOW)])
    # With its usual norm, NumPy transforms float32 by way of float64, which takes three times as long.
    spectra = np.fft.rfft(padded, norm="ortho")
    spectra[:] = np.abs(spectra) * _BAND
    return _peaks(np.fft.irfft(spectra, norm="ortho"))


@kernel
def _peaks(autocorrelations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hertz, strength = np.empty(len(autocorrelations)), np.empty(len(autocorrelations))
    for row, alike in enumerate(autocorrelations):
        whole = alike[0] + _TINY
        at, highest = _SHORTEST, -whole
        for lag in range(_SHORTEST, _LONGEST + 1):
            if alike[lag] > highest and alike[lag] > alike[lag - 1] and alike[lag] >= alike[lag + 1]:
                at, highest = lag, alike[lag]
        before, here, after = alike[at - 1] / whole, alike[at] / whole, alike[at + 1] / whole
        # The tip of a parabola through the peak and its neighbours.
        tip = (after - before) / max(4 * here - 2 * before - 2 * after, 1e-6)
        hertz[row], strength[row] = RATE / (at + _clip(tip, -0.5, 0.5)), _clip(here, 0.0, 1.0)
    return hertz, strength


@kernel
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def melody_cues(utterance: Utterance) -> np.ndarray:
    """(frames // SPAN, CUES), each of about unit size, whatever the gain."""
    count = len(utterance.mel) // SPAN
    mel = utterance.mel[: count * SPAN].reshape(count, SPAN, -1).sum(axis=1)
    mel /= mel.max() + _TINY
    cues = np.empty((count, CUES), np.float32)
    _add_pitch(*pitches(utterance.samples), cues)
    _add_steadiness(np.log(mel[:, _LOWEST : _LOWEST + _RESOLVED] + np.float32(1e-6)), cues)
    _add_levels(mel, cues)
    return cues


@kernel
def _add_pitch(hertz: np.ndarray, strength: np.ndarray, cues: np.ndarray) -> None:
    """Which pitch it is, how strong, whether it is held, and how it glides."""
    octave_before = voiced_before = 0.0
    for row in range(len(cues)):
        octave, voiced = np.log2(hertz[row]), _clip(4 * strength[row] - 0.6, 0.0, 1.0)
        if row == 0:
            octave_before, voiced_before = octave, voiced
        # In semitones, with errors of an octave folded away.
        glide = 12 * ((octave - octave_before + 0.5) % 1 - 0.5)
        both = voiced * voiced_before
        for column in range(len(_PITCHES)):
            cues[row, column] = 3 * voiced * max(1 - 2 * abs(octave - _PITCHES[column]), 0.0)
        cues[row, _VOICING] = 3 * strength[row] - 1
        cues[row, _VOICING + 1] = 2 * both * np.exp(-abs(glide) / 0.3)
        cues[row, _VOICING + 2] = both * _clip(glide, -2.0, 2.0)
        octave_before, voiced_before = octave, voiced


@kernel
def _add_steadiness(logs: np.ndarray, cues: np.ndarray) -> None:
    """How alike the ripple of the harmonics is to that of earlier rows."""
    ripple = np.empty((len(logs), _RESOLVED - 4), np.float32)
    for row in range(len(logs)):
        power = np.float32(0)
        for band in range(_RESOLVED - 4):
            ripple[row, band] = np.float32(2) * logs[row, band + 2] - logs[row, band] - logs[row, band + 4]
            power += ripple[row, band] * ripple[row, band]
        for band in range(_RESOLVED - 4):
            ripple[row, band] /= np.sqrt(power) + np.float32(1e-6)
        for column, lag in enumerate(LAGS):
            total = np.float32(0)
            for band in range(_RESOLVED - 4):
                total += ripple[row, band] * ripple[max(row - lag, 0), band]
            cues[row, _STEADINESS + column] = 2 * total


@kernel
def _add_levels(mel: np.ndarray, cues: np.ndarray) -> None:
    """The level against the loudest row, the quietest and the one before; each region's share; and the length."""
    power = np.zeros(len(mel))
    regions = np.empty(3)
    for row in range(len(mel)):
        for region in range(3):
            regions[region] = _TINY
            for band in range(_REGIONS[region], _REGIONS[region + 1]):
                regions[region] += mel[row, band] * _WIDTHS[band]
            power[row] += regions[region]
        for region in range(3):
            cues[row, _LEVELS + 3 + region] = 3 * regions[region] / power[row] - 1
    level = np.log10(power / power.max() + 1e-4)
    lowest = level.min()
    for row in range(len(mel)):
        cues[row, _LEVELS] = level[row] + 1
        cues[row, _LEVELS + 1] = min(level[row] - lowest, 2.5) - 1
        cues[row, _LEVELS + 2] = 2 * _clip(level[row] - level[max(row - 1, 0)], -1.5, 1.5)
        cues[row, -1] = np.log(len(mel) / 24)
