"""The alerts that fixed estimates come to under other rules."""

import itertools
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from carmood.bundle import Bundle
from carmood.config import AlertRule, DriverSettings
from carmood.driver.state import Driver
from carmood.drives.outcome import Outcome
from carmood.evaluation.observed import Observed, judge_observed
from carmood.events import Voice
from carmood.messages import Estimate
from carmood.observations import Speech

#: A drive's final estimates, each with the voice that it was given to.
Estimates = list[tuple[Estimate, Voice]]

FLOORS, SURES = (0.12, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5), (0.4, 0.6, 0.75, 0.84, 0.92)
#: None lies at 1 or below, so that one utterance never raises an alert.
NOTICES = (1.05, 1.25, 1.45, 1.8)


def candidate_rules(present: AlertRule) -> list[AlertRule]:
    """The present rule first."""
    grid = itertools.product(FLOORS, SURES, NOTICES)
    rules = [replace(present, floor=floor, sure=sure, notice=notice) for floor, sure, notice in grid]
    return [present, *(rule for rule in rules if rule.ordered and rule.sure > rule.floor + 0.09)]


def estimates_of(bundle: Bundle, observed: Observed) -> Estimates:
    """Under the bundle's own rules, which only decide when the baseline pauses."""
    voices = [each.voice for _, each in observed if isinstance(each, Speech)]
    return list(zip(judge_observed(bundle, DriverSettings(), observed).estimates, voices, strict=True))


def alerts_under(
    classes: Sequence[str], kind: str, rule: AlertRule, estimates: Iterable[tuple[Estimate, Voice]]
) -> Outcome:
    """An outcome that holds the alerts alone."""
    driver, outcome, t = Driver(classes, DriverSettings(alerts=(kind,)), {kind: asdict(rule)}), Outcome(), 0.0
    for estimate, voice in estimates:
        if voice.whose != "other":
            outcome.alerts += driver.observe(estimate, voice)
        t = estimate.t
    outcome.alerts += driver.forget(t, "shutdown")
    return outcome
