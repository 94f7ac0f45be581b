"""One kind of alert, for one voice: a leaky cumulative sum of evidence, with levels and hysteresis."""

import math

import msgspec

from carmood.config import AlertRule
from carmood.messages import Level


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))


class Score(msgspec.Struct, frozen=True):
    value: float = 0.0
    #: None while the voice gives no cause for an alert.
    level: Level | None = None


class Watch:
    """Watches one emotion. `chance` is the probability that a bundle gives each class when it knows nothing."""

    def __init__(self, rule: AlertRule, chance: float) -> None:
        self.rule = rule
        # With few classes, chance lies above the floor, and ignorance must not count as evidence.
        self._zero = _log_odds(max(rule.floor, chance))
        self._span = _log_odds(rule.sure) - _log_odds(rule.floor)

    def evidence(self, probability: float) -> float:
        """From -1 to 1."""
        return min(max((_log_odds(probability) - self._zero) / self._span, -1.0), 1.0)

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
