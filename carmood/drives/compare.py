"""What differs between a drive's outcome and earlier results, or labels."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

import msgspec

from carmood.corpora.labels import NOT_THE_DRIVER, Label
from carmood.drives.outcome import Episode, Outcome
from carmood.emotions import AGITATION, ROUSED
from carmood.messages import Estimate
from carmood.plumbing.display import clock

#: An alert whose start or end moves by less than this is the same alert.
ALERT_SLACK_S = 2.0
#: Labels of one emotion this close together are one spell. A spell this long calls for an alert, which may begin
#: this long after its end.
SPELL_S = 10.0
#: The labels that call for a kind of alert which is no emotion itself.
CALLS_FOR = {AGITATION: ROUSED}

Kind = Literal["changed", "moved", "lost", "gained", "alert missed", "alert added", "alert changed"]


class Difference(msgspec.Struct, order=True):
    t: float
    kind: Kind
    text: str


class Comparison(msgspec.Struct):
    #: The utterances or labels that were compared.
    compared: int
    differences: list[Difference]

    @property
    def alerts_differing(self) -> int:
        return sum(each.kind.startswith("alert") for each in self.differences)

    @property
    def estimates_differing(self) -> int:
        return len(self.differences) - self.alerts_differing


class _Span(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


S = TypeVar("S", bound=_Span)


def compare_outcomes(old: Outcome, new: Outcome, drift: float) -> Comparison:
    """A probability that moves by more than `drift` is a difference, even where the emotion stays."""
    differences: list[Difference] = []
    compared = 0
    for before, after in _pair(old.estimates, new.estimates, 0.0):
        compared += 1
        if before and after:
            differences += _compare_estimates(before, after, drift)
        elif only := before or after:
            differences.append(Difference(only.start, "lost" if before else "gained", _verdict(only)))
    for kind in {episode.kind for episode in (*old.episodes(), *new.episodes())}:
        olds, news = ([each for each in outcome.episodes() if each.kind == kind] for outcome in (old, new))
        for was, now in _pair(olds, news, ALERT_SLACK_S):
            if not (was and now):
                episode = was or now
                assert episode
                differences.append(Difference(episode.start, "alert missed" if was else "alert added", _span(episode)))
            elif was.level != now.level or max(abs(was.start - now.start), abs(was.end - now.end)) > ALERT_SLACK_S:
                differences.append(Difference(now.start, "alert changed", f"{_span(was)} -> {_span(now)}"))
    return Comparison(compared, sorted(differences))


def compare_labels(labels: Sequence[Label], outcome: Outcome) -> Comparison:
    """Each label against the emotion that most of its speech got, and the alerts against the labels' spells."""
    differences = []
    during = _finder(outcome.estimates)
    for label in labels:
        votes: Counter[str] = Counter()
        for estimate in during(label, 0.0):
            votes[estimate.emotion or "unsure"] += round(1000 * _overlap(label, estimate))
        found = next((name for name, _ in votes.most_common() if name != "unsure"), "unsure") if votes else None
        if found != (None if label.emotion == NOT_THE_DRIVER else label.emotion):
            text = f"{label.emotion} -> {found or 'no speech'}"
            differences.append(Difference(label.start, "changed" if found else "lost", text))
    for kind in outcome.alert_kinds:
        spells, added = match_alerts(labels, outcome, kind)
        missed = [spell for spell, alert in spells if not alert]
        differences += [Difference(each.start, "alert missed", f"{kind} until {clock(each.end)}") for each in missed]
        differences += [Difference(episode.start, "alert added", _span(episode)) for episode in added]
    return Comparison(len(labels), sorted(differences))


class Matches(NamedTuple):
    #: Each spell that is long enough to call for an alert, and the first alert that it got.
    spells: list[tuple[Label, Episode | None]]
    #: The alerts that began in no spell.
    added: list[Episode]


def match_alerts(labels: Sequence[Label], outcome: Outcome, kind: str) -> Matches:
    spells = find_spells([label for label in labels if label.emotion in CALLS_FOR.get(kind, (kind,))])
    episodes = [episode for episode in outcome.episodes() if episode.kind == kind]
    alerted = [
        (
            spell,
            next((each for each in episodes if each.start <= spell.end + SPELL_S and each.end >= spell.start), None),
        )
        for spell in spells
        if spell.end - spell.start >= SPELL_S
    ]
    added = [each for each in episodes if not any(s.start <= each.start <= s.end + SPELL_S for s in spells)]
    return Matches(alerted, added)


def find_spells(labels: Sequence[Label]) -> list[Label]:
    """Labels of one emotion, in order of time, joined where they lie close together."""
    spells: list[Label] = []
    for label in labels:
        if spells and label.start - spells[-1].end <= SPELL_S:
            spells[-1] = spells[-1]._replace(end=max(label.end, spells[-1].end))
        else:
            spells.append(label)
    return spells


def _compare_estimates(before: Estimate, after: Estimate, drift: float) -> Iterator[Difference]:
    old, new = before.probabilities, after.probabilities
    name = max(sorted(old | new), key=lambda name: abs(old.get(name, 0) - new.get(name, 0)))
    if before.emotion != after.emotion:
        yield Difference(after.start, "changed", f"{_verdict(before)} -> {_verdict(after)}")
    elif abs(old.get(name, 0) - new.get(name, 0)) > drift:
        yield Difference(after.start, "moved", f"P({name}) {old.get(name, 0):.3f} -> {new.get(name, 0):.3f}")


def _pair(olds: Sequence[S], news: Sequence[S], slack: float) -> Iterator[tuple[S | None, S | None]]:
    """Each old span with the free new one that overlaps it most, or with None; then the new ones left over."""
    during, taken = _finder(news), set()
    for old in olds:
        free = [new for new in during(old, slack) if id(new) not in taken and _overlap(old, new) > -slack]
        best = max(free, key=lambda new: _overlap(old, new), default=None)
        taken.add(id(best))
        yield old, best
    yield from ((None, new) for new in news if id(new) not in taken)


def _finder(spans: Sequence[S]) -> Callable[[_Span, float], Sequence[S]]:
    """A search, among spans that follow one another, for those within a slack of another."""
    starts, ends = [span.start for span in spans], [span.end for span in spans]
    return lambda other, slack: spans[bisect_left(ends, other.start - slack) : bisect_right(starts, other.end + slack)]


def _overlap(a: _Span, b: _Span) -> float:
    """Negative where they lie apart."""
    return min(a.end, b.end) - max(a.start, b.start)


def _verdict(estimate: Estimate) -> str:
    return f"{estimate.emotion} {estimate.probabilities[estimate.emotion]:.0%}" if estimate.emotion else "unsure"


def _span(episode: Episode) -> str:
    return f"{episode.kind} {episode.level} from {clock(episode.start)} to {clock(episode.end)}"
