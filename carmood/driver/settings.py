"""The [driver] table of the config."""

import math
from pathlib import Path

from msgspec.structs import asdict

from carmood.emotions import NEUTRAL
from carmood.tomlfile import Settings


class AlertRule(Settings, frozen=True):
    """When one kind of alert holds. Each utterance adds between -1 and +1 to the kind's score."""

    #: The probabilities at which an utterance adds 0 and +1.
    floor: float = 0.5
    sure: float = 0.9
    #: The scores at which the alert ends, begins and becomes a warning.
    clear: float = 0.5
    notice: float = 2.5
    warning: float = 4.0


TUNED_RULES = {
    "anger": AlertRule(floor=0.2, sure=0.9, notice=1.05, warning=3.0),
    "fear": AlertRule(floor=0.15, sure=0.35, notice=1.05, warning=3.0),
    "sadness": AlertRule(floor=0.3, sure=0.75, notice=1.05, warning=3.0),
}


class DriverSettings(Settings, frozen=True):
    #: Adapt to how this voice usually sounds.
    baseline: bool = True
    #: A file that keeps the baseline between runs.
    profile: Path | None = None
    #: Evidence older than this makes the state invalid, and its alerts expire.
    stale_s: float = 30.0
    #: Evidence loses half its weight in this time.
    half_life_s: float = 20.0
    #: The kinds of alert that are on.
    alerts: tuple[str, ...] = ("anger",)
    #: Kind -> the keys of its `AlertRule` that differ from the default.
    rules: dict[str, dict[str, float]] = {}  # noqa: RUF012 - msgspec copies it

    def __post_init__(self) -> None:
        if not (0 < self.stale_s < math.inf and 0 < self.half_life_s < math.inf):
            raise ValueError("stale_s and half_life_s must be above 0 and finite")
        if NEUTRAL in self.alerts:
            raise ValueError(f"`{NEUTRAL}` is no kind of alert")
        for kind, changes in self.rules.items():
            keys = AlertRule.__struct_fields__
            if unknown := sorted(changes.keys() - keys):
                raise ValueError(f"unknown key `rules.{kind}.{unknown[0]}`; a rule has {', '.join(keys)}")
            rule = self.rule(kind)
            if not (0 < rule.floor < rule.sure < 1 and 0 < rule.clear < rule.notice <= rule.warning < math.inf):
                raise ValueError(
                    f"rules.{kind} needs 0 < floor < sure < 1 and 0 < clear < notice <= warning, and has {asdict(rule)}"
                )

    def rule(self, kind: str) -> AlertRule:
        return AlertRule(**asdict(TUNED_RULES.get(kind, AlertRule())) | self.rules.get(kind, {}))
