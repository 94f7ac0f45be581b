"""Which seat a voice comes from, as the driver's microphone and one other hear it.

A bearing is the lag at the other microphone over the time that sound takes to cross the gap between the two. The
driver's is 0.35 to 0.85, and someone behind the driver, as far to the side but further away, has under half of that.
The gap is not given, but the cabin's reflections and the road's noise tell it: they come from all sides, so their
coherence is sinc(2 f gap / c). Reflections can outweigh the direct sound, so a small network reads the whole
cross-correlation, not its peak. tools/generate/seat_model.py fits it.
"""

import numpy as np

from carmood.bundle import Part
from carmood.channels.cues import HERTZ, RADIANS, diffuse

#: The network's classes.
DRIVER, BEHIND, FRONT, ACROSS = range(4)
#: A band counts fully once it has many more bins than this.
FEW = 10.0
#: Gaps in samples, of 2.1 cm each. The widest stands for any two seats, as reflections tell such gaps apart poorly.
GAPS = np.append(np.geomspace(1.4, 18, 39), 33.0)
_DIFFUSE = diffuse(GAPS)
#: Added to the misfits: most close pairs are about 10 cm apart, and most are wired the right way round.
_UNUSUAL = np.array([[0], [3]]) + np.append(2 + 1.5 * np.log(GAPS[:-1] / 4.7) ** 2, 0)
#: How much the lowest bands and the noise count towards the gap, beside the speech's bands.
_LOW_WEIGHT, _NOISE_WEIGHT = 2.5, 10.0
#: A close pair hears the lowest bands with a mean phasor of at least this length.
_IN_PHASE = 0.65
_BEARINGS = np.linspace(-1.3, 1.3, 41)
_LAGS = np.concatenate((np.arange(-50, -10, 0.5), np.arange(-10, 10, 0.125), np.arange(10, 50, 0.5)))


def _steering(lags: np.ndarray) -> np.ndarray:
    """(lags, 2 * bands), which turns the real and imaginary parts of phases into a cross-correlation."""
    angles = np.outer(lags, RADIANS)
    return np.hstack((np.cos(angles), np.sin(angles))).astype(np.float32)


_ANY_LAG, _WIDE = _steering(_LAGS), _steering(np.arange(-52.25, 52.5, 0.5))
_CLOSE = np.array([_steering(_BEARINGS * gap) for gap in GAPS[:-1]])


def misfit(sums: np.ndarray) -> np.ndarray:
    """(2, gaps): how badly one direct sound and a diffuse field explain the cues, as wired and with one inverted."""
    trust = sums[0] / (sums[0] + FEW) * (1000 / HERTZ).clip(0.3, 2)
    likeness = _ANY_LAG @ (sums[1:3] / (sums[0] + FEW)).ravel()
    misfits = []
    for sign in (1, -1):
        phases = sign * (sums[1] + 1j * sums[2]) / (sums[0] + 1e-6)
        direct, rest = np.exp(1j * RADIANS * _LAGS[(sign * likeness).argmax()]) - _DIFFUSE, phases - _DIFFUSE
        along, length = (rest * direct.conj()).real @ trust, np.abs(direct) ** 2 @ trust + 1e-9
        share = (along / length).clip(0, 0.85)
        speech = np.abs(rest) ** 2 @ trust - 2 * share * along + share**2 * length
        # Only a close pair hears the lowest bands in phase, wherever the voice comes from.
        low = (rest.real[:, :5] @ trust[:5]) ** 2 / (trust[:5].sum() + 1e-9)
        noise = _noise_misfit(sign * sums[4] / (sums[0].sum() + 1e-6))
        misfits.append(speech + _LOW_WEIGHT * low + _NOISE_WEIGHT * noise)
    return (np.array(misfits) + _UNUSUAL).astype(np.float32)


def _noise_misfit(coherence: np.ndarray) -> np.ndarray:
    """(gaps,) Noise that is not diffuse, such as a fan's or the microphones' hiss, fits no gap and tells nothing."""
    errors = np.square(coherence - _DIFFUSE).sum(axis=1)
    explained = 1 - errors.min() / (coherence @ coherence + 0.5)
    heard = np.interp(coherence[:4].mean(), [0.1, 0.4], [0, 1])
    return heard * np.interp(explained, [0.4, 0.8], [0, 1]) * (errors - errors.max())


def seat_phases(sums: np.ndarray) -> np.ndarray | None:
    """(2, bands) the mean phases of a seat. None for a wide pair, at which they change with each move of the head."""
    phases = sums[1:3] / (sums[0] + FEW)
    return phases if np.hypot(*phases[:, :3]).mean() > _IN_PHASE else None


def resemblance(seat: np.ndarray, sums: np.ndarray) -> float:
    """The cosine between a seat's phases and these, above 1 kHz, where seats differ. No skew changes it."""
    one, other = (each[:, HERTZ > 1000] for each in (seat * sums[0] / (sums[0] + FEW), sums[1:3] / (sums[0] + FEW)))
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


class Wiring:
    """What the misfits say of a pair: its polarity, the likeliest gap of a close pair, and how well others fit."""

    def __init__(self, misfits: np.ndarray) -> None:
        inverted = int(misfits.min(axis=1).argmin())
        own = misfits[inverted] - misfits[inverted].min()
        close = int(own[:-1].argmin())
        self._sign, self._steering = np.float32(1 - 2 * inverted), _CLOSE[close]
        self._known = np.array([np.log(GAPS[close] / 5), *np.log1p(own[[23, 27, 31, 35, 38, 39, close]]) / 2])

    def inputs(self, sums: np.ndarray) -> np.ndarray:
        """The network's inputs, given the summed cues (1 + PARTS, bands) of a stretch of speech."""
        counts, *_, levels = scaled = sums[:4] / (sums[0] + np.float32(FEW))
        bands = counts.sum() + np.float32(1e-6)
        phases = scaled[1:3].ravel() * (4 * self._sign / bands)
        level = levels.sum() / bands
        ripple = np.abs(levels - level * counts).sum() / bands
        wide = (_WIDE @ phases).reshape(-1, 3).max(axis=1)
        return np.concatenate(
            (self._steering @ phases, wide, [level, ripple, bands / 32], self._known), dtype=np.float32
        )


def seat_scores(network: Part, inputs: np.ndarray) -> np.ndarray:
    """Each seat's log-probability, up to a constant. The last row of each layer is its bias."""
    *hidden, last = (network[name] for name in sorted(network))
    for layer in hidden:
        inputs = np.maximum(inputs @ layer[:-1] + layer[-1], 0)
    return inputs @ last[:-1] + last[-1]
