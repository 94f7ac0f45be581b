"""Schuller's 33 static features (figure 2). docs/papers.md gives the definitions that the paper leaves open."""

import numpy as np

from carmood.sound import HOP, RATE
from carmood.sound.amdf import BELOW_250, BELOW_650, PITCH, POWER, raw_contours
from carmood.sound.runs import runs_of
from carmood.sound.utterance import Utterance

#: In the order of the paper's ranking.
NAMES = (
    "pitch maximum gradient",
    "pitch relative position of maximum",
    "pitch standard deviation",
    "pitch mean gradient",
    "pitch mean",
    "pitch relative maximum",
    "pitch range",
    "pitch relative position of minimum",
    "pitch relative absolute area",
    "pitch relative minimum",
    "pitch mean distance between reversals",
    "pitch deviation of distance between reversals",
    "energy mean distance between reversals",
    "energy deviation of distance between reversals",
    "voiced duration mean",
    "spectral energy below 250 Hz",
    "energy standard deviation",
    "energy mean fall time",
    "energy median fall time",
    "energy mean",
    "energy mean rise time",
    "silence duration mean",
    "voiced rate",
    "signal zero crossings",
    "signal median",
    "energy median rise time",
    "signal mean",
    "energy relative maximum",
    "spectral energy below 650 Hz",
    "energy relative position of maximum",
    "energy maximum gradient",
    "silence duration median",
    "voiced duration standard deviation",
)

_FRAME_S = HOP / RATE
#: Below the loudest frame: where silence begins, and the floor of the energy contour.
_SILENCE_DB = 30.0
_FLOOR_DB = 60.0
#: Shorter voiced runs, and pitch further than this from the utterance's median, are the AMDF's errors.
_LEAST_VOICED = 3
_OUTLIER_SEMITONES = 11.0


def _smooth(contour: np.ndarray) -> np.ndarray:
    """The symmetrical moving average of width three; the ends are repeated."""
    padded = np.concatenate([contour[:1], contour, contour[-1:]])
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3


def _summary(values: np.ndarray) -> tuple[float, float, float]:
    """Mean, median and standard deviation; zeros of nothing."""
    if not (count := len(values)):
        return 0.0, 0.0, 0.0
    ordered = np.sort(values)
    mean = ordered.sum() / count
    offsets = ordered - mean
    return mean, (ordered[(count - 1) // 2] + ordered[count // 2]) / 2, (offsets @ offsets / count) ** 0.5


def _slopes(contour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The seconds from each reversal point to the next, and whether the contour rises there. The ends count as such."""
    rising = contour[1:] - contour[:-1] > 1e-4
    turns = np.concatenate([[0], np.flatnonzero(rising[1:] != rising[:-1]) + 1, [len(rising)]])
    if not len(rising):
        return np.empty(0), rising
    return (turns[1:] - turns[:-1]) * _FRAME_S, rising[turns[:-1]]


def _pitch_features(hertz: np.ndarray) -> dict[str, float]:
    """From a contour that is zero where unvoiced. Values are semitones above 100 Hz."""
    voiced = hertz > 0
    semitones = 12 * np.log2(np.maximum(hertz, 1) / 100)
    voiced &= np.abs(semitones - _summary(semitones[voiced])[1]) < _OUTLIER_SEMITONES
    runs = [(start, stop) for start, stop in runs_of(voiced).tolist() if stop - start >= _LEAST_VOICED]
    if not runs:
        return {}
    pieces = [_smooth(semitones[start:stop]) for start, stop in runs]
    pitch = np.concatenate(pieces)
    position = np.concatenate([np.arange(start, stop) for start, stop in runs]) / len(hertz)
    gradient = np.abs(np.concatenate([piece[1:] - piece[:-1] for piece in pieces]))
    mean, _, deviation = _summary(pitch)
    distance, _, distance_deviation = _summary(_slopes(pitch)[0])
    duration, _, duration_deviation = _summary(np.array([len(piece) for piece in pieces]) * _FRAME_S)
    return {
        "pitch maximum gradient": gradient.max(),
        "pitch mean gradient": gradient.mean(),
        "pitch relative position of maximum": position[pitch.argmax()],
        "pitch relative position of minimum": position[pitch.argmin()],
        "pitch mean": mean,
        "pitch standard deviation": deviation,
        "pitch relative maximum": pitch.max() - mean,
        "pitch relative minimum": pitch.min() - mean,
        "pitch range": pitch.max() - pitch.min(),
        "pitch relative absolute area": np.abs(pitch - mean).mean(),
        "pitch mean distance between reversals": distance,
        "pitch deviation of distance between reversals": distance_deviation,
        "voiced duration mean": duration,
        "voiced duration standard deviation": duration_deviation,
        "voiced rate": len(pitch) / len(hertz),
    }


def _energy_features(decibels: np.ndarray, silent: np.ndarray) -> dict[str, float]:
    energy = _smooth(decibels)
    mean, _, deviation = _summary(energy)
    seconds, rising = _slopes(energy)
    distance, _, distance_deviation = _summary(seconds)
    rise, fall = _summary(seconds[rising]), _summary(seconds[~rising])
    silences = runs_of(silent)
    silence = _summary((silences[:, 1] - silences[:, 0]) * _FRAME_S)
    return {
        "energy mean": mean,
        "energy standard deviation": deviation,
        "energy relative maximum": energy.max() - mean,
        "energy relative position of maximum": float(energy.argmax() / len(energy)),
        "energy maximum gradient": np.abs(energy[1:] - energy[:-1]).max(initial=0),
        "energy mean distance between reversals": distance,
        "energy deviation of distance between reversals": distance_deviation,
        "energy mean rise time": rise[0],
        "energy median rise time": rise[1],
        "energy mean fall time": fall[0],
        "energy median fall time": fall[1],
        "silence duration mean": silence[0],
        "silence duration median": silence[1],
    }


def _signal_features(samples: np.ndarray, rms: float) -> dict[str, float]:
    negative = samples < 0
    mean, median, _ = _summary(np.abs(samples[::7]))
    return {
        "signal zero crossings": np.count_nonzero(negative[1:] != negative[:-1]) * RATE / len(samples),
        "signal mean": mean / rms,
        "signal median": median / rms,
    }


class Statics:
    """Utterance -> (1, 33) in the order of NAMES, or no row if nothing in it is voiced."""

    def __init__(self) -> None:
        self._contours = np.empty((0, 4))

    def __call__(self, utterance: Utterance) -> np.ndarray:
        self._contours = np.concatenate([self._contours, raw_contours(utterance.samples, len(self._contours))])
        power = self._contours[:, POWER]
        peak = power.max(initial=0)
        sounding = power > peak * 10 ** (-_SILENCE_DB / 10)
        # The silence around the speech is the cutter's doing, not the speaker's.
        start, stop = (sounding.argmax(), len(power) - sounding[::-1].argmax()) if peak else (0, 0)
        if not (features := _pitch_features((self._contours[:, PITCH] * sounding)[start:stop])):
            return np.empty((0, len(NAMES)), np.float32)
        level = power[start:stop].mean()
        decibels = 10 * np.log10(np.maximum(power[start:stop], peak * 10 ** (-_FLOOR_DB / 10)) / level)
        features |= _energy_features(decibels, ~sounding[start:stop])
        features |= _signal_features(utterance.samples[start * HOP : stop * HOP], level**0.5)
        shares = self._contours[sounding][:, [BELOW_250, BELOW_650]] / power[sounding, None]
        low, middle = 10 * np.log10(shares + 1e-6).mean(axis=0)
        features |= {"spectral energy below 250 Hz": low, "spectral energy below 650 Hz": middle}
        return np.array([[features[name] for name in NAMES]], np.float32)
