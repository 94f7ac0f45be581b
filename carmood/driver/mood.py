"""One voice's habit and mood. A mood is a change from how this voice usually sounds, in an emotion's direction.

An utterance is the vector z of the experts' fused and centred scores: a few numbers, which identify nobody.

    z = origin + habit + rise * road + change + noise
    habit ~ N(0, between),    noise ~ N(0, within)
    change = 0 in calm talk, and ~ N(a * shift of the emotion, a^2 * spread) in a spell of strength a

`rise` is the decibels by which the noise exceeds this voice's usual one, and `road` is how voices are raised over it.
The forward algorithm sums over when the present spell began, and over its emotion and strength. The habit is its
posterior given the earlier utterances, each counted as far as it was calm, so a long mood never becomes the habit.
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax, log_sum_exp

#: Against an actor's.
STRENGTHS = np.array([0.4, 0.7, 1.0])
#: The chances, at each utterance, that a spell begins, that one ends, and that one goes on in another way.
BEGIN, END, CHANGE = 0.03, 0.02, 0.3
#: The utterances that are judged together, and the weight of those that the habit remembers.
WINDOW, MEMORY = 6, 40.0
#: The most that a stored habit may weigh, and what it weighs on a new trip, when the seat or the car may be another.
MOST_WEIGHT, TRIP_WEIGHT = 400.0, 3.0
#: Calm talk drifts with its subject, by this share of `within`. So no habit is ever known exactly.
DRIFT = 0.15
#: The correlation of the experts' errors within a spell.
CORRELATION = 1 / 3
#: An utterance that was calm with a lesser probability teaches nothing.
UNLIKELY = 0.1
#: Noise this far under the speech makes nobody raise their voice, and nobody follows a greater rise.
INAUDIBLE_DB, MOST_RISE_DB = 35.0, 25.0


class Habit(msgspec.Struct, frozen=True, omit_defaults=True):
    """The weight of a voice's calm utterances, their mean distance from the origin, and their mean noise."""

    weight: float
    mean: tuple[float, ...]
    noise_db: float | None = None

    @classmethod
    def blank(cls, size: int) -> "Habit":
        return cls(0.0, (0.0,) * size)

    def fits(self, size: int) -> bool:
        """Whether a stored habit can be one of a bundle with so many classes."""
        numbers = math.hypot(*self.mean, self.noise_db or 0)
        return len(self.mean) == size and 0 <= self.weight <= MOST_WEIGHT and numbers <= 1000

    def joined(self, heard: "Heard") -> "Habit":
        if heard.calm < UNLIKELY:
            return self
        share = heard.calm * heard.weight / (total := self.weight + heard.calm * heard.weight)
        mean = tuple(old + share * (new - old) for old, new in zip(self.mean, heard.offset, strict=True))
        noise_db = heard.noise_db if self.noise_db is None else self.noise_db
        return Habit(min(total, MEMORY), mean, noise_db + share * (heard.noise_db - noise_db))


class Heard(msgspec.Struct, frozen=True):
    """One utterance."""

    t: float
    weight: float
    #: z less the origin, and each class's log-likelihood ratio by the words.
    offset: tuple[float, ...]
    words: tuple[float, ...]
    noise_db: float
    level_db: float
    #: The probability that it was calm, and the log-weight of a spell that begins with it.
    calm: float = 1.0
    opening: float = 0.0


class History(msgspec.Struct, frozen=True):
    #: Of the utterances before the `recent` ones.
    earlier: Habit
    recent: tuple[Heard, ...] = ()
    #: The probability that the voice is calm now.
    calm: float = 1.0

    @property
    def habit(self) -> Habit:
        habit = self.earlier
        for heard in self.recent:
            habit = habit.joined(heard)
        return habit


class Mood(NamedTuple):
    history: History
    #: (classes,) log-probabilities.
    logs: np.ndarray


class MoodModel:
    """It holds no state. Without a neutral class there is no habit, and all talk is some spell."""

    def __init__(self, part: Part, neutral: int | None, half_life_s: float) -> None:
        self._origin, self._neutral, self._half_life_s = part["origin"], neutral, half_life_s
        size = len(self._origin)
        self._moods = np.arange(size) != neutral
        # Centring makes the covariances singular along (1, ..., 1), where nothing ever lies.
        whitener = np.linalg.inv(np.linalg.cholesky(part["within"] + 1e-3 * np.eye(size))).T
        # On these axes `within` is the identity, and `between` is diagonal.
        self._between, turn = np.linalg.eigh(whitener.T @ part["between"] @ whitener)
        self._axes = axes = whitener @ turn
        self._back = np.linalg.inv(axes)
        strengths = np.r_[0, STRENGTHS][:, None, None]
        #: Each is (1 + strengths, ...), the first being calm talk.
        self._shifts = strengths * (part["shifts"][self._moods] @ axes)
        self._spreads = strengths**2 * (axes.T @ part["spread"] @ axes) + DRIFT * np.eye(size)
        self._noises = np.eye(size) + strengths * (axes.T @ (part["moved_within"] - part["within"]) @ axes)
        self._road, self._road_spread = part["road"] @ axes, axes.T @ part["road_spread"] @ axes

    def heard(self, t: float, weight: float, z: np.ndarray, words: np.ndarray, levels: tuple[float, float]) -> Heard:
        """`levels` are the utterance's noise and its mean, in decibels."""
        offset, (noise_db, level_db) = z - z.mean() - self._origin, levels
        noise_db = max(noise_db, level_db - INAUDIBLE_DB)
        return Heard(t, weight, tuple(offset.tolist()), tuple(words.tolist()), noise_db, level_db)

    def estimate(self, history: History, voice: np.ndarray, heard: Heard) -> np.ndarray:
        """One utterance's log-probabilities: the `voice`'s own, and those against the habit as far as that is known."""
        if not (habit := history.habit).weight:
            return voice
        means, doubts, rises = self._expected([habit], [heard])
        known = 1 - doubts.sum() / self._between.sum()
        anchored = self._origin + heard.offset - (means[0] + rises[0, 0] * self._road) @ self._back
        # After calm talk, the next utterance is calm too in half of all cases, and else may be anything.
        prior = np.log1p(known * history.calm * len(voice) * ~self._moods)
        return log_softmax(voice + known * (anchored - voice) + prior)

    def step(self, history: History, heard: Heard, *, learn: bool = True) -> Mood:
        """The mood after one more utterance."""
        opening = math.log(BEGIN * history.calm + CHANGE * (1 - history.calm))
        window = [*history.recent, msgspec.structs.replace(heard, opening=opening)]
        habits = [history.earlier]
        for each in history.recent:
            habits.append(habits[-1].joined(each))
        spells, logits = self._spells(habits, window)

        still = history.calm + END * (1 - history.calm) if self._neutral is not None else 0.0
        total = np.logaddexp(log_sum_exp(spells), log_still := math.log(still or 1e-300))
        calm = np.minimum([each.calm for each in window], (1 - np.cumsum(np.exp(spells - total))).clip(0))
        # The emotion is that of all the talk since the voice left calm, however often the spell has changed its way.
        left = np.diff(np.maximum.accumulate(1 - calm + 1e-9), prepend=0)
        logs = np.full(len(self._moods), log_still - total)
        logs[self._moods] = log_sum_exp(spells) - total + log_softmax(left / left.sum() @ logits)
        recent = [
            msgspec.structs.replace(each, calm=share * learn, opening=each.opening - float(total))
            for each, share in zip(window, calm.tolist(), strict=True)
        ]
        full = len(recent) == WINDOW
        earlier = history.earlier.joined(recent[0]) if full else history.earlier
        return Mood(History(earlier, tuple(recent[full:]), math.exp(log_still - total)), logs)

    def _expected(self, habits: list[Habit], window: list[Heard]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each habit's posterior mean and variances (habits, axes), and each utterance's rise over its noise."""
        weights = np.array([habit.weight for habit in habits])[:, None]
        doubts = self._between / (weights * self._between + 1)
        noise, level = np.array([(each.noise_db, each.level_db) for each in window]).T
        usual = np.array([np.inf if habit.noise_db is None else habit.noise_db for habit in habits])[:, None]
        rises = np.minimum(noise - usual, noise - level + INAUDIBLE_DB).clip(0, MOST_RISE_DB)
        return doubts * weights * ([habit.mean for habit in habits] @ self._axes), doubts, rises

    def _spells(self, habits: list[Habit], window: list[Heard]) -> tuple[np.ndarray, np.ndarray]:
        """For a spell that began with each utterance: its log-weight against calm talk, and its emotions' logits."""
        means, doubts, rises = self._expected(habits, window)
        within = np.triu(np.ones((len(window), len(window))))
        weights = within * [each.weight for each in window]
        counts = weights.sum(axis=1, keepdims=True)
        rises = (weights * rises).sum(axis=1, keepdims=True) / counts
        changes = weights @ [each.offset for each in window] @ self._axes / counts - means - rises * self._road
        words = (within @ [each.words for each in window])[:, self._moods]

        # (beginnings, 1 + strengths, ...)
        doubt = doubts[:, :, None] * np.eye(len(self._axes)) + rises[..., None] ** 2 * self._road_spread
        covariances = doubt[:, None] + self._spreads + self._noises / counts[..., None, None]
        errors = changes[:, None, None] - self._shifts
        squares = (errors @ np.linalg.inv(covariances) * errors).sum(axis=-1)
        densities = -0.5 * (squares + np.linalg.slogdet(covariances)[1][..., None])
        ratios = (densities[:, 1:] - densities[:, :1] + words[:, None]).reshape(len(window), -1)
        # A spell may pass in a pause. Drivers speak seldom, so a pause takes at most half of its weight.
        pauses = np.minimum(np.diff([each.t for each in window], append=window[-1].t) / self._half_life_s, 1)
        priors = [each.opening for each in window] - math.log(2) * within @ pauses - math.log(ratios.shape[1])
        logits = (self._origin + changes @ self._back)[:, self._moods] * counts / (1 + CORRELATION * (counts - 1))
        return priors + log_sum_exp(ratios), logits + words
