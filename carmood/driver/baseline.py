"""How this voice usually sounds, learnt without labels and taken out of the voice experts' vote.

The experts' contrasts come from heads that were trained on embeddings less the speaker's neutral ones. The heads are
linear, so the same is had by subtracting the contrasts of that neutral talk: a few numbers, which identify nobody.
The fused and centred contrasts of a speaker's neutral utterance are modelled as

    x = neutral_mean + habit + noise,    habit ~ N(0, between),    noise ~ N(0, within)

and the habit is estimated by its posterior mean, from the utterances that such a model finds unremarkable.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from carmood.bundle import Bundle
from carmood.classifiers.mlp import log_softmax
from carmood.emotions import NEUTRAL
from carmood.fusion.voice import fuse_voice
from carmood.voice.expert import Votes

#: A shorter utterance weighs less, in proportion.
FULL_WEIGHT_S = 1.5
#: The weight of utterances remembered; beyond it, the oldest fade.
MEMORY = 400.0
#: The share of the recent mean that each utterance keeps.
RECENT_CARRY = 0.7
#: The most that the contrasts count against the plain scores, and the habit's weight at which they reach half of it.
FULL_TRUST, HALF_TRUST = 0.7, 0.7
#: Beyond this strangeness an utterance fits no class, and beyond this arousal it is not surely neutral.
STRANGE, AGITATED = 2.5, 0.55


@dataclass(frozen=True)
class Tuning:
    #: The share of the habit that is taken out.
    strength: float = 0.9
    #: A factor on `between`: real cabins and microphones differ more than a corpus's speakers do.
    spread: float = 2.0
    #: The squared Mahalanobis distance, per dimension, at which an utterance counts half.
    gate: float = 1.7
    #: The most that an emotion's log-odds against neutral are lowered, and raised.
    cut: float = 3.0
    lift: float = 3.0
    #: Where neutral leads, this much of its lead is added: calm talk varies less than the heads take it to.
    calm_lead: float = 0.8


#: A bundle of format 1 has no contrasts, so its scores themselves are shifted, and less.
FORMAT_1 = Tuning(strength=0.6, lift=1.5, calm_lead=0.0)


class Habit(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that is learnt of one voice: the weight of its utterances and their mean distance from `neutral_mean`."""

    weight: float
    mean: tuple[float, ...]
    #: How far the last few lay from what was expected.
    recent: tuple[float, ...] = ()


class Reading(NamedTuple):
    """Log-probabilities (classes,): each expert's, their fusion, and that against the voice's habit."""

    experts: dict[str, np.ndarray]
    voice: np.ndarray
    anchored: np.ndarray
    arousal: float | None = None
    #: Whether it fits no class, whatever the probabilities say.
    unfamiliar: bool = False


class Baseline:
    """It holds no state, and learns nothing for a bundle without a neutral class."""

    def __init__(self, bundle: Bundle, tuning: Tuning | None = None) -> None:
        self._part, self._fusion = bundle.parts.get("baseline"), bundle.parts["voice"]
        self._contrast_fusion = bundle.parts.get("anchored", self._fusion)
        #: Without the first expert the contrasts are on another scale, and the habit would decide alone.
        self._needed = set(bundle.parts["anchored"]["experts"][:1].tolist()) if "anchored" in bundle.parts else set()
        self._classes = bundle.classes
        self._tuning = tuning = tuning or (FORMAT_1 if bundle.manifest.format == 1 else Tuning())
        self.blank = Habit(0.0, (0.0,) * len(bundle.classes))
        if self._part is not None:
            # Centring makes both covariances singular along (1, ..., 1), where nothing ever lies.
            self._within = self._part["neutral_within"] + 1e-3 * np.eye(len(self._classes))
            self._between = self._part["neutral_between"] * tuning.spread

    def fits(self, habit: Habit) -> bool:
        """Whether a stored habit can be one of this bundle."""
        sized = len(habit.mean) == len(self._classes) and len(habit.recent) in (0, len(habit.mean))
        return sized and 0 <= habit.weight <= MEMORY and math.hypot(*habit.mean, *habit.recent) <= 1000

    def read(self, votes: Votes, habit: Habit | None) -> Reading:
        voice = anchored = fuse_voice(self._fusion, {name: vote.scores for name, vote in votes.items()})
        if self._part is not None and habit and habit.weight and self._needed <= votes.keys():
            expected, tuning = self._posterior(habit)[0], self._tuning
            against_neutral = expected - expected[self._classes.index(NEUTRAL)]
            shift = np.clip(tuning.strength * against_neutral, -tuning.lift, tuning.cut)
            trust = FULL_TRUST * habit.weight / (habit.weight + HALF_TRUST)
            anchored = log_softmax(voice + trust * (self._contrast(votes) - voice) - shift)
        voice, anchored = self._sharpened(voice), self._sharpened(anchored)
        arousal = next((vote.arousal for vote in votes.values() if vote.arousal is not None), None)
        agitated = (arousal or 0.0) > AGITATED and self._classes[anchored.argmax()] == NEUTRAL
        unfamiliar = agitated or any(vote.strangeness > STRANGE for vote in votes.values())
        experts = {name: log_softmax(vote.scores) for name, vote in votes.items()}
        return Reading(experts, voice, anchored, arousal, unfamiliar)

    def learn(self, habit: Habit, votes: Votes, seconds: float, *, calm: bool = False) -> Habit:
        """The habit after one more utterance. One that is known to be `calm` counts in full."""
        contrast = self._contrast(votes)
        if self._part is None or self._needed - votes.keys() or not np.isfinite(contrast).all():
            return habit
        expected, doubt = self._posterior(habit)
        distance = contrast - contrast.mean() - self._part["neutral_mean"]
        surprise = distance - expected
        # A mood shows in the mean of the last few utterances even where each alone could pass for usual.
        recent = RECENT_CARRY * np.array(habit.recent or 0.0) + (1 - RECENT_CARRY) * surprise
        recent_noise = (1 - RECENT_CARRY) / (1 + RECENT_CARRY)
        usual = 1.0 if calm else self._usual(surprise, doubt, 1.0) * self._usual(recent, doubt, recent_noise)
        weight = usual * min(seconds / FULL_WEIGHT_S, 1.0)
        total, mean = habit.weight, np.array(habit.mean)
        if weight > 0.01:
            total += weight
            mean += weight / total * (distance - mean)
        return Habit(min(total, MEMORY), tuple(mean.tolist()), tuple(recent.tolist()))

    def _sharpened(self, logs: np.ndarray) -> np.ndarray:
        second, best = np.argsort(logs)[-2:]
        if self._classes[best] != NEUTRAL:
            return logs
        return log_softmax(logs + (np.arange(len(logs)) == best) * self._tuning.calm_lead * (logs[best] - logs[second]))

    def _contrast(self, votes: Votes) -> np.ndarray:
        return fuse_voice(self._contrast_fusion, {name: vote.compared for name, vote in votes.items()})

    def _posterior(self, habit: Habit) -> tuple[np.ndarray, np.ndarray]:
        """After n utterances: gain = nB (nB + W)^-1, mean = gain x, covariance = (I - gain) B."""
        gain = np.linalg.solve(habit.weight * self._between + self._within, habit.weight * self._between).T
        return gain @ habit.mean, self._between - gain @ self._between

    def _usual(self, surprise: np.ndarray, doubt: np.ndarray, noise: float) -> float:
        """Near 1 for what this voice's neutral speech would give, and near 0 beyond the gate."""
        squared = surprise @ np.linalg.solve(doubt + noise * self._within, surprise) / (len(surprise) - 1)
        return float(1 / (1 + (squared / self._tuning.gate) ** 6))
