"""One kind of alert: a leaky cumulative sum of evidence, with levels and hysteresis."""

import math
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from carmood.config import AlertRule
from carmood.messages import ActiveAlert, Alert, Ended, Level


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))


@dataclass
class Ids:
    """Numbers the alerts of all kinds."""

    issued: int = 0

    def take(self) -> int:
        self.issued += 1
        return self.issued - 1


class Watch:
    """Watches one emotion. `chance` is the probability that a bundle gives each class when it knows nothing."""

    def __init__(self, kind: str, rule: AlertRule, chance: float, ids: Ids) -> None:
        self.kind = kind
        self.active: ActiveAlert | None = None
        self._rule = rule
        self._ids = ids
        # With few classes, chance lies above the floor, and ignorance must not count as evidence.
        self._zero = _log_odds(max(rule.floor, chance))
        self._span = _log_odds(rule.sure) - _log_odds(rule.floor)
        self._score = 0.0

    def observe(self, t: float, probability: float, weight: float, decay: float) -> list[Alert]:
        """Add one utterance, after the score has shrunk by the factor `decay`."""
        rule = self._rule
        evidence = min(max((_log_odds(probability) - self._zero) / self._span, -1.0), 1.0)
        # The ceiling lets an hour of anger end as soon as a minute of it.
        self._score = min(max(self._score * decay + weight * evidence, 0.0), rule.warning + 1)
        if self.active is None:
            if self._score < rule.notice:
                return []
            self.active = ActiveAlert(id=self._ids.take(), kind=self.kind, level=self._level("notice"), since=t)
        elif self._score < rule.clear and evidence <= 0:
            return self.end(t, "recovered")
        elif (level := self._level(self.active.level)) != self.active.level:
            self.active = replace(self.active, level=level)
        else:
            return []
        return [Alert(t=t, active=True, **asdict(self.active))]

    def end(self, t: float, ended: Ended) -> list[Alert]:
        """Drop the evidence and end the alert, if one holds."""
        active, self.active, self._score = self.active, None, 0.0
        return [Alert(t=t, active=False, ended=ended, **asdict(active))] if active else []

    def _level(self, present: Level) -> Level:
        if self._score >= self._rule.warning:
            return "warning"
        return present if self._score >= self._rule.notice else "notice"
