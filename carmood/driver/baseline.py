"""How this voice usually sounds, learnt without labels and taken out of the voice experts' vote.

The centred log-probabilities of a speaker's neutral utterance are modelled as

    x = neutral_mean + habit + noise,    habit ~ N(0, between),    noise ~ N(0, within)

and the habit is estimated by its posterior mean, from the utterances that such a model finds unremarkable.
"""

from dataclasses import dataclass

import numpy as np

from carmood.bundle import Bundle
from carmood.classifiers.mlp import log_softmax
from carmood.emotions import NEUTRAL

#: A shorter utterance weighs less, in proportion.
FULL_WEIGHT_S = 1.5
#: The weight of utterances remembered; beyond it, the oldest fade.
MEMORY = 400.0
#: The share of the recent mean that each utterance keeps.
RECENT_CARRY = 0.7


@dataclass(frozen=True)
class Tuning:
    """The constants that tools/measure/tune_driver.py searches."""

    #: The share of the habit that is taken out.
    strength: float = 0.6
    #: A factor on `between`: real cabins and microphones differ more than a corpus's speakers do.
    spread: float = 2.0
    #: The squared Mahalanobis distance, per dimension, at which an utterance counts half.
    gate: float = 1.7
    #: The most that an emotion's log-odds against neutral are lowered, and raised.
    cut: float = 3.0
    lift: float = 1.5


@dataclass(frozen=True)
class Habit:
    """All that is learnt: the weight of the utterances and their mean distance from `neutral_mean`."""

    weight: float
    mean: tuple[float, ...]

    @classmethod
    def blank(cls, bundle: Bundle) -> "Habit":
        return cls(0.0, (0.0,) * len(bundle.classes))


class Baseline:
    """Does nothing for a bundle without a neutral class."""

    def __init__(self, bundle: Bundle, habit: Habit | None = None, tuning: Tuning = Tuning()) -> None:
        """`habit` is given where the driver has a profile."""
        self._part = bundle.parts.get("baseline")
        self._classes = bundle.classes
        self._tuning = tuning
        self._blank = Habit.blank(bundle)
        self._profiled = habit is not None
        self._before_reset: Habit | None = None
        self._recent: np.ndarray
        self._start(habit or self._blank)

    @property
    def first_habit(self) -> Habit:
        """What was learnt up to the first reset, after which the voice may be someone else's."""
        return self._before_reset or self._habit

    def reset(self) -> None:
        """Someone else is driving."""
        self._before_reset = self.first_habit
        self._start(self._blank)

    def wake(self) -> None:
        """After a long gap, start as a new process would: from the profile, or from nothing."""
        self._start(self.first_habit if self._profiled else self._blank)
        self._before_reset = None

    def correct(self, voice: np.ndarray) -> np.ndarray:
        """(classes,) log-probabilities, as an average speaker would have got them."""
        return log_softmax(voice - self._correction) if self._habit.weight else voice

    def learn(self, voice: np.ndarray, seconds: float) -> None:
        """Take one utterance's uncorrected log-probabilities."""
        if self._part is None or not np.isfinite(voice).all():
            return
        distance = voice - voice.mean() - self._part["neutral_mean"]
        surprise = distance - self._expected
        # A mood shows in the mean of the last few utterances even where each alone could pass for usual.
        self._recent = RECENT_CARRY * self._recent + (1 - RECENT_CARRY) * surprise
        recent_noise = (1 - RECENT_CARRY) / (1 + RECENT_CARRY)
        usual = self._usual(surprise, 1.0) * self._usual(self._recent, recent_noise)
        weight = usual * min(seconds / FULL_WEIGHT_S, 1.0)
        if weight > 0.01:
            total = self._habit.weight + weight
            mean = np.array(self._habit.mean)
            self._adopt(Habit(min(total, MEMORY), tuple((mean + weight / total * (distance - mean)).tolist())))

    def _start(self, habit: Habit) -> None:
        self._habit = habit if self._part is not None else self._blank
        self._recent = np.zeros(len(self._classes))
        if self._part is not None:
            # Centring makes both covariances singular along (1, ..., 1), where nothing ever lies.
            self._within = self._part["neutral_within"] + 1e-3 * np.eye(len(self._classes))
            self._between = self._part["neutral_between"] * self._tuning.spread
            self._adopt(habit)

    def _adopt(self, habit: Habit) -> None:
        # The posterior after n utterances: gain = nB (nB + W)^-1, mean = gain x, covariance = (I - gain) B.
        gain = np.linalg.solve(habit.weight * self._between + self._within, habit.weight * self._between).T
        self._habit = habit
        self._expected: np.ndarray = gain @ habit.mean
        self._doubt = self._between - gain @ self._between
        against_neutral = self._expected - self._expected[self._classes.index(NEUTRAL)]
        self._correction = np.clip(self._tuning.strength * against_neutral, -self._tuning.lift, self._tuning.cut)

    def _usual(self, surprise: np.ndarray, noise: float) -> float:
        """Near 1 for what this voice's neutral speech would give, and near 0 beyond the gate."""
        squared = surprise @ np.linalg.solve(self._doubt + noise * self._within, surprise) / (len(surprise) - 1)
        return float(1 / (1 + (squared / self._tuning.gate) ** 6))
