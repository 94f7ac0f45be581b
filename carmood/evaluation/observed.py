"""A drive heard once, and judged as often as wanted."""

from collections.abc import Iterable

import numpy as np

from carmood.bundle import Bundle
from carmood.config import DriverSettings
from carmood.drives.outcome import Outcome
from carmood.events import EarlyEstimates, Event, Finish
from carmood.judging import Judge
from carmood.messages import Estimate, OtherSpeech, Outburst
from carmood.monitor import Monitor
from carmood.observations import Observation

#: Each observation with the stream time at which it was made.
Observed = list[tuple[float, Observation]]


def observe(monitor: Monitor, source: Iterable[np.ndarray | Event]) -> Observed:
    """What a fresh monitor hears in a drive, without early estimates."""
    monitor.take(EarlyEstimates(False))
    results = [each for item in (*source, Finish()) for each in monitor.take(item)]
    # Each observation leads to exactly one such message.
    times = (each.t for each in results if isinstance(each, Estimate | Outburst | OtherSpeech))
    return list(zip(times, (each for each in results if isinstance(each, Observation)), strict=True))


def judge_observed(bundle: Bundle, settings: DriverSettings, observed: Observed, end: float | None = None) -> Outcome:
    """What a drive without holds, gaps or resets comes to. It ends at `end`, or with its last observation."""
    judge = Judge(bundle, settings)
    outcome = Outcome.of(message for t, observation in observed for message in judge(t, observation))
    end = end or (observed[-1][0] if observed else 0.0)
    for message in (
        *judge.driver.report(end, None),
        *judge.driver.forget(end, "shutdown"),
        *judge.driver.report(end, "stopping"),
    ):
        outcome.add(message)
    return outcome
