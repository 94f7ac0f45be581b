"""One kind of alert, for one voice: a leaky cumulative sum of its mood's evidence, with levels and hysteresis."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from carmood.classifiers.mlp import log_sum_exp
from carmood.config import AlertRule, default_rule
from carmood.emotions import AGITATION, NEUTRAL, ROUSED
from carmood.messages import Level

#: The moods that an alert must be told from, besides calm. By default they are all others. Anger may hold fear,
#: disgust and surprise, but gladness is no danger.
RIVALS = {"anger": ("joy", "sadness"), AGITATION: ("sadness",)}
#: A rule's log-odds for each of the mood's. The mood has summed its utterances already, so little beyond a bar is sure.
GAIN = 2.5


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def kinds_of(classes: Sequence[str]) -> list[str]:
    """The alerts that a bundle of these classes can raise, in the order of its `bars`."""
    agitation = NEUTRAL in classes and any(name in ROUSED for name in classes)
    return [name for name in classes if name != NEUTRAL] + [AGITATION] * (agitation and AGITATION not in classes)


def sides(kind: str, classes: Sequence[str]) -> np.ndarray:
    """(3, classes): the moods that call for this alert, calm, and their rivals."""
    own, calm = np.isin(classes, [kind] if kind in classes else ROUSED), np.isin(classes, [NEUTRAL])
    rivals = np.isin(classes, RIVALS.get(kind, classes)) & ~own & ~calm
    return np.array([own, calm, rivals if rivals.any() or calm.any() else ~own])


def leads(logs: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The mood's log-probabilities (..., classes) -> the alert's log-odds against calm and its rivals (..., 2)."""
    totals = log_sum_exp(np.where(sides, logs[..., None, :], -np.inf))
    return totals[..., :1] - totals[..., 1:]


class Score(msgspec.Struct, frozen=True):
    value: float = 0.0
    #: None while the voice gives no cause for an alert.
    level: Level | None = None


class Watch:
    """`bars` are the two `leads` at which the default rule has its `floor`."""

    def __init__(self, kind: str, rule: AlertRule, classes: Sequence[str], bars: np.ndarray) -> None:
        self.rule, self.sides, self._bars = rule, sides(kind, classes), bars
        self._zero = _log_odds(rule.floor) - _log_odds(default_rule(kind).floor)
        self._span = _log_odds(rule.sure) - _log_odds(rule.floor)

    def evidence(self, logs: np.ndarray) -> np.ndarray:
        """The mood's log-probabilities (..., classes) -> (...) from -1 to 1."""
        return ((GAIN * (leads(logs, self.sides) - self._bars).min(axis=-1) - self._zero) / self._span).clip(-1, 1)

    def add(self, score: Score, evidence: float, weight: float) -> Score:
        rule = self.rule
        # The ceiling lets an hour of anger end as soon as a minute of it.
        value = min(max(score.value + weight * evidence, 0.0), rule.warning + 1)
        if score.level is None and (value < rule.notice or evidence <= 0):
            return Score(value)
        if value < rule.clear and evidence <= 0:
            return Score(value)
        if value >= rule.warning:
            return Score(value, "warning")
        return Score(value, (score.level or "notice") if value >= rule.notice else "notice")
