"""A drive's alerts as the page shows them: each level for as long as it held, and the utterances behind them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from carmood.config import DriverSettings
from carmood.driver.alerts import Watch
from carmood.driver.state import MEMORY, WEIGHTS, Driver
from carmood.drives.outcome import Episode, Outcome
from carmood.messages import ActiveAlert, Alert, Ended, Estimate, Level

Tuned = Mapping[str, Mapping[str, float]]


class ShownAlert(msgspec.Struct):
    kind: str
    start: float
    end: float
    ended: Ended | None
    #: Each level, and the time from which it held.
    levels: list[tuple[float, Level]]
    #: When each of the utterances that caused it began.
    causes: list[float]


def shown_alerts(outcome: Outcome, settings: DriverSettings, tuned: Tuned) -> Iterator[ShownAlert]:
    """`tuned` holds the bundle's own rules."""
    ends: dict[str, float] = {}
    for episode in outcome.episodes():
        kind, start, end = episode[:3]
        since_last = [each for each in outcome.estimates if ends.get(kind, -1.0) < each.t <= end]
        causes = [each.start for each in _causes(episode, since_last, settings, tuned)]
        yield ShownAlert(kind, start, end, episode.ended, _levels(episode, outcome), causes)
        ends[kind] = end


def _levels(episode: Episode, outcome: Outcome) -> list[tuple[float, Level]]:
    said: list[tuple[float, ActiveAlert | Alert]] = [
        *((each.since, each) for state in outcome.states[:1] for each in state.alerts),
        *((each.t, each) for each in outcome.alerts if each.active),
    ]
    own = {t: each.level for t, each in said if (each.kind, each.since) == (episode.kind, episode.start)}
    return sorted(own.items()) or [(episode.start, episode.level)]


def _causes(episode: Episode, estimates: Sequence[Estimate], settings: DriverSettings, tuned: Tuned) -> list[Estimate]:
    """Those that spoke for it while it held, and before that the fewest that suffice to raise it.

    Messages do not say which voice an estimate was of, so the monitor's own sums cannot be had.
    """
    if not estimates:
        return []
    kind, classes = episode.kind, list(estimates[0].probabilities)
    settings = replace(settings, alerts=(kind,), rules={kind: settings.rules.get(kind, {})})
    watch = Watch(settings.rule(kind, tuned.get(kind, {})), 1 / len(classes))
    alarming = [each for each in estimates if WEIGHTS[each.reason] and watch.evidence(each.probabilities[kind]) > 0]
    before = [each for each in alarming if each.t <= episode.start]
    enough = before[-1:]
    for later, earlier in pairwise(reversed(before)):
        driver = Driver(classes, settings, tuned)
        if any(driver.observe(each) for each in enough) or later.t - earlier.t > MEMORY * settings.stale_s:
            break
        enough.insert(0, earlier)
    return enough + alarming[len(before) :]
