"""Where a voice comes from, as the driver's microphone and one other hear it.

A bearing is the lag at the other microphone over the time that sound takes to cross the gap between the two: 1 lies
in line beyond the driver's microphone, and 0 is midway. In any car the driver's bearing is 0.35 to 0.85, and someone
behind the driver, who is as far to the side but much further away, has under half of that. The gap is not known, but
the cabin's reflections and the road's noise tell it: they come from all sides, so their coherence is sinc(2 f gap / c).
"""

from functools import cache

import msgspec
import numpy as np

from carmood.sound import RATE
from carmood.speakers.cues import HERTZ, PARTS

_RADIANS = 2 * np.pi * HERTZ / RATE
#: Gaps, in samples of 2.1 cm. The widest stands for any two seats, as reflections tell such gaps apart poorly.
GAPS = np.append(np.geomspace(1.4, 18, 30), 33.0)
BEARINGS = np.linspace(-1.5, 1.5, 241)
_LAGS = np.concatenate((np.arange(-50, -10, 0.5), np.arange(-10, 10, 0.125), np.arange(10, 50, 0.5)))
_SINC = np.sinc(np.outer(GAPS, _RADIANS) / np.pi)
#: The mean of a unit phasor between two noises of that coherence.
_DIFFUSE = _SINC * (np.pi / 4 + (1 - np.pi / 4) * _SINC**4)
#: Added to the misfits. Most pairs are about 10 cm apart or over two seats, and are wired the right way round.
_UNUSUAL = np.array([[0], [3]]) + np.append(
    np.interp(GAPS, [6, 11], [2, 6])[:-1] + 1.5 * np.log(GAPS[:-1] / 4.7) ** 2, 0
)
#: The bearings that a car may give its driver, and each seat's as a multiple: driver, behind, front, across.
DRIVERS = np.geomspace(0.25, 1.1, 24)
SEATS = np.array([1, 0.44, -1, -0.44])
#: Heads move: the spread of a seat's bearings, as a share of the bearing and besides.
SWAY, BLUR = 0.17, 0.03
#: A band's bins count fully once there are many more than this.
FEW = 10.0
#: Log-likelihood for each band that agrees with a bearing, in a narrow pair and between seats.
SHARP = 1.0, 0.5
#: The share of a voice that usually comes as reflections.
DIFFUSE_SHARE = 0.6
#: Between seats, some bearings, and how much louder the nearer microphone hears them.
LEVELS_DB = (0, 0.3, 0.5, 0.85), (0, 0.5, 3, 8)
LEVEL_SPREAD_DB = 1.6
#: How much the lowest bands and the noise count towards the gap, beside the speech's bands.
LOW_WEIGHT, NOISE_WEIGHT = 2.5, 10.0
#: Utterances that settle the gap, and that are kept.
SETTLED, REMEMBERED = 3, 24


class PairState(msgspec.Struct):
    #: (utterances, 1 + PARTS, BANDS) the summed cues of the last utterances.
    heard: np.ndarray


def _steering(lags: np.ndarray) -> np.ndarray:
    """(lags, 2 * BANDS), which turns the real and imaginary parts of phases into a cross-correlation."""
    angles = np.outer(lags, _RADIANS)
    return np.hstack((np.cos(angles), np.sin(angles))).astype(np.float32)


_ANY_LAG = _steering(_LAGS)


def _bell(values: np.ndarray, centres: np.ndarray, spreads: np.ndarray | float) -> np.ndarray:
    """Student's density with six degrees of freedom, whose tails keep one odd cue from deciding."""
    return (1 + ((values - centres) / spreads) ** 2 / 6) ** -3.5 / spreads


_CENTRES = SEATS[:, None, None] * DRIVERS[:, None]
#: (seats, drivers, bearings)
_SEATED = _bell(BEARINGS, _CENTRES, np.hypot(SWAY * _CENTRES, BLUR))
_SEATED /= _SEATED.sum(axis=2, keepdims=True)
#: Bearings that are no nearer the other microphone, and those that are much nearer it.
_SIDES = np.array([BEARINGS > -0.15, BEARINGS < -0.35]) / np.array([[1.65], [1.15]]) * (BEARINGS[1] - BEARINGS[0])


def _misfit(sums: np.ndarray) -> np.ndarray:
    """(2, gaps): how badly one direct sound and a diffuse field explain the phases, as wired and with one inverted."""
    trust = sums[0] / (sums[0] + FEW) * (1000 / HERTZ).clip(0.3, 2)
    likeness = _ANY_LAG @ (sums[1:3] / (sums[0] + FEW)).ravel()
    misfits = []
    for sign in (1, -1):
        phases = sign * (sums[1] + 1j * sums[2]) / (sums[0] + 1e-6)
        direct, rest = np.exp(1j * _RADIANS * _LAGS[(sign * likeness).argmax()]) - _DIFFUSE, phases - _DIFFUSE
        along, length = (rest * direct.conj()).real @ trust, np.abs(direct) ** 2 @ trust + 1e-9
        share = (along / length).clip(0, 0.85)
        misfit = np.abs(rest) ** 2 @ trust - 2 * share * along + share**2 * length
        # Between seats, a side window's reflection reaches one microphone as the direct sound reaches the other.
        ghost = (rest[-1] - share[-1] * direct[-1]).real * (HERTZ > 1200) @ trust / (trust.sum() + 1e-9)
        misfit[-1] -= np.clip(2 * ghost, 0, 0.3) ** 2 * trust.sum()
        # Only a narrow pair hears the lowest bands in phase, wherever the voice comes from.
        misfit += LOW_WEIGHT * (rest.real[:, :5] @ trust[:5]) ** 2 / (trust[:5].sum() + 1e-9)
        misfits.append(misfit + _noise_misfit(sign * sums[4] / (sums[0].sum() + 1e-6)))
    return np.array(misfits)


def _noise_misfit(coherence: np.ndarray) -> np.ndarray:
    """(gaps,) Noise that is not diffuse, such as a fan's or the microphones' hiss, fits no gap and tells nothing."""
    misfit = np.square(coherence - _DIFFUSE).sum(axis=1)
    explained = 1 - misfit.min() / (coherence @ coherence + 0.5)
    heard = np.interp(coherence[:4].mean(), [0.2, 0.5], [0, 1])
    return NOISE_WEIGHT * heard * np.interp(explained, [0.5, 0.8], [0, 1]) * (misfit - misfit.max())


class Geometry:
    """What follows from a gap and a polarity."""

    def __init__(self, inverted: int, index: int) -> None:
        gap = GAPS[index]
        wide = np.interp(gap, [8, GAPS[-1]], [0, 1])
        self._sign, self._diffuse = 1 - 2 * inverted, DIFFUSE_SHARE * _DIFFUSE[index]
        self._steering = _steering(BEARINGS * gap) * np.float32(np.interp(wide, [0, 1], SHARP))
        #: How many dB louder the driver's microphone hears each bearing.
        self.levels = gap / GAPS[-1] * np.sign(BEARINGS) * np.interp(np.abs(BEARINGS), *LEVELS_DB)
        usual, spread = 0.52 + 0.16 * wide, 0.24 - 0.08 * wide
        self.drivers = np.exp(-0.5 * (np.log(DRIVERS / usual) / spread) ** 2)

    def likelihood(self, sums: np.ndarray, gain_db: float) -> np.ndarray:
        """(bearings,) up to a factor."""
        phases = self._sign * sums[1:3]
        phases[0] -= sums[0] * self._diffuse
        fit = self._steering @ (phases / (sums[0] + FEW)).ravel()
        return np.exp(fit - fit.max()) * _bell(self.levels, _level_db(sums) - gain_db, LEVEL_SPREAD_DB) + 1e-12


_geometry = cache(Geometry)


def _level_db(sums: np.ndarray) -> float:
    scale = 1 / (sums[0] + FEW)
    return -4.34 * float(sums[3] @ scale) / (float(sums[0] @ scale) + 1e-6)


def _fitted(each: list[np.ndarray]) -> Geometry:
    """Utterances from one seat err alike, so their number adds no certainty."""
    misfits = sum(each) / len(each)
    return _geometry(*map(int, np.unravel_index((misfits + _UNUSUAL).argmin(), misfits.shape)))


class Pair:
    """Judges the summed cues (1 + PARTS, BANDS) of a stretch of speech, by the utterances that it has learnt from."""

    def __init__(self, state: PairState | None = None) -> None:
        self.state = state or PairState(np.zeros((0, 1 + PARTS, len(HERTZ)), np.float32))
        self._misfits = [_misfit(sums) for sums in self.state.heard]
        self._settle()

    def __call__(self, sums: np.ndarray, whole: np.ndarray) -> tuple[float, float]:
        """Log-odds that it is the driver, and that it is not someone right at the other microphone.

        `whole` is of the utterance that the stretch lies in, which helps to tell the gap until that is settled.
        """
        settled = self._geometry if len(self._misfits) >= SETTLED else None
        geometry = settled or _fitted([*self._misfits, _misfit(whole)])
        likelihood = geometry.likelihood(sums, self._gain_db)
        driver, *others = (geometry.drivers @ _SEATED if self._seats is None else self._seats) @ likelihood
        near, far = _SIDES @ likelihood
        return float(np.log(driver / max(others))), float(np.log(near / far))

    def learn(self, sums: np.ndarray) -> None:
        self.state.heard = np.concatenate((self.state.heard, sums[None]))[-REMEMBERED:]
        self._misfits = [*self._misfits, _misfit(sums)][-REMEMBERED:]
        self._settle()

    def _settle(self) -> None:
        """Work out the gap, what is left of the gains' mismatch, and where this car's seats lie."""
        self._geometry: Geometry | None = None
        self._seats: np.ndarray | None = None
        self._gain_db = 0.0
        if not self._misfits:
            return
        geometry = self._geometry = _fitted(self._misfits)
        likelihoods = np.array([geometry.likelihood(sums, 0) for sums in self.state.heard])
        found = likelihoods.argmax(axis=1)
        excess = np.array([_level_db(sums) for sums in self.state.heard]) - geometry.levels[found]
        self._gain_db = float(np.median(excess)) * len(found) / (len(found) + 2)
        # A seat counts about once however much is said from it, so that a talkative passenger never becomes the driver.
        bearings = BEARINGS[found]
        alike = np.abs(bearings[:, None] - bearings) < 0.35 * np.abs(bearings) + BLUR
        explained = likelihoods @ _SEATED.mean(axis=0).T + 0.1 * likelihoods.mean(axis=1, keepdims=True)
        evidence = (1.5 / (alike.sum(axis=1) + 0.5)) @ np.log(explained)
        self._seats = (geometry.drivers * np.exp(evidence - evidence.max())) @ _SEATED
