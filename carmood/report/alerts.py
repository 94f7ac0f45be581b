"""A drive's alerts as the page shows them: each level for as long as it held, and the utterances behind them."""

from collections.abc import Iterator, Sequence
from statistics import median

import msgspec

from carmood.drives.outcome import Episode, Outcome
from carmood.emotions import NEUTRAL
from carmood.messages import ActiveAlert, Alert, Ended, Estimate, Level

#: An alert comes from a change in the voice over the last few utterances.
LEADING_UTTERANCES, LEADING_S = 5, 60.0


class ShownAlert(msgspec.Struct):
    kind: str
    start: float
    end: float
    ended: Ended | None
    #: Each level, and the time from which it held.
    levels: list[tuple[float, Level]]
    #: When each of the utterances that caused it began.
    causes: list[float]


def shown_alerts(outcome: Outcome) -> Iterator[ShownAlert]:
    ends: dict[str, float] = {}
    for episode in outcome.episodes():
        kind, start, end = episode[:3]
        causes = _causes(episode, outcome.estimates, max(ends.get(kind, -1.0), start - LEADING_S))
        yield ShownAlert(kind, start, end, episode.ended, _levels(episode, outcome), causes)
        ends[kind] = end


def _levels(episode: Episode, outcome: Outcome) -> list[tuple[float, Level]]:
    said: list[tuple[float, ActiveAlert | Alert]] = [
        *((each.since, each) for state in outcome.states[:1] for each in state.alerts),
        *((each.t, each) for each in outcome.alerts if each.active),
    ]
    own = {t: each.level for t, each in said if (each.kind, each.since) == (episode.kind, episode.start)}
    return sorted(own.items()) or [(episode.start, episode.level)]


def _causes(episode: Episode, estimates: Sequence[Estimate], since: float) -> list[float]:
    """The utterance that raised it, and those just before it or during it that stand out from earlier speech."""
    before = [each for each in estimates if since < each.t <= episode.start][-LEADING_UTTERANCES:]
    near = before + [each for each in estimates if episode.start < each.t <= episode.end]
    if not near:
        return []

    def strength(estimate: Estimate) -> float:
        """A kind that is no emotion, such as agitation, goes by arousal."""
        roused = 1 - estimate.probabilities.get(NEUTRAL, 0.0) if estimate.arousal is None else estimate.arousal
        return estimate.probabilities.get(episode.kind, roused)

    peak = max(map(strength, near))
    usual = median(
        [strength(each) for each in estimates if each.t < near[0].t] or [min(*map(strength, near), peak / 2)]
    )
    return [
        each.start
        for each in near
        if strength(each) >= min(usual + (peak - usual) / 3, 0.8 * peak) or each in before[-1:]
    ]
