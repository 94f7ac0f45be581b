"""All that can be heard and labelled in a drive, and the order in which that teaches the most."""

from collections.abc import Mapping, Sequence

import msgspec

from carmood.drives.outcome import Outcome
from carmood.messages import Estimate, OutburstKind, Reason
from carmood.plumbing.display import GROUNDS
from carmood.recording.reader import Marked
from carmood.report.alerts import ShownAlert

#: People mark a moment after it has happened.
BEFORE_MARK_S, AFTER_MARK_S = 15.0, 3.0
#: Why an utterance is worth a label, the best reason first. Speech that was too poor to judge teaches least.
WORTH = ("mark", "alert", "outburst", "unsure", "", "set aside", "poor sound")
SPEAKERS = {"driver": "the driver", "unknown": "not known"}


class Utterance(msgspec.Struct, omit_defaults=True):
    """An estimate, speech that was set aside, or an outburst that belongs to neither."""

    start: float
    end: float
    #: When its message was decided, which is the time that the terminal prints.
    t: float
    whose: str
    aside: bool = False
    emotion: str | None = None
    reason: Reason | None = None
    snr: float | None = None
    arousal: float | None = None
    #: By voter, the percentage of each class. `result` is the estimate's own.
    votes: dict[str, list[int]] | None = None
    text: str | None = None
    outburst: OutburstKind | None = None
    #: The kinds of alert that it was a cause of.
    caused: tuple[str, ...] = ()
    worth: str = ""


def utterances(outcome: Outcome, classes: Sequence[str], texts: Mapping[int, str]) -> list[Utterance]:
    """In order of time."""
    found = [_estimated(each, classes, texts.get(each.utterance)) for each in outcome.estimates]
    found += [Utterance(each.start, each.end, each.t, GROUNDS[each.why], aside=True) for each in outcome.others]
    for burst in outcome.outbursts:
        middle = (burst.start + burst.end) / 2
        if within := next((each for each in found if each.start <= middle <= each.end), None):
            within.outburst = burst.kind
        else:
            found.append(Utterance(burst.start, burst.end, burst.t, SPEAKERS[burst.speaker], outburst=burst.kind))
    return sorted(found, key=lambda each: each.start)


def teaching_order(found: Sequence[Utterance], marks: Sequence[Marked], alerts: Sequence[ShownAlert]) -> list[int]:
    """Note on each what it caused and why it is worth a label, and give their indices, the most telling first."""
    by_start = {each.start: each for each in found if each.votes}
    for alert in alerts:
        for start in alert.causes:
            by_start[start].caused += (alert.kind,)
    for each in found:
        each.worth = _worth(each, marks)

    def rank(index: int) -> tuple[int, int]:
        each = found[index]
        # Around a mark or an alert, the order of time keeps the story. Elsewhere the least certain comes first.
        certainty = max(each.votes["result"]) if each.votes and each.worth in ("unsure", "") else 0
        return WORTH.index(each.worth), certainty

    return sorted(range(len(found)), key=rank)


def _worth(utterance: Utterance, marks: Sequence[Marked]) -> str:
    applies = {
        "mark": any(utterance.start - AFTER_MARK_S <= mark.t <= utterance.end + BEFORE_MARK_S for mark in marks),
        "alert": utterance.caused,
        "outburst": utterance.outburst,
        "unsure": utterance.reason == "low_confidence",
        "set aside": utterance.aside,
        "poor sound": utterance.reason,
    }
    return next((worth for worth in WORTH if applies.get(worth)), "")


def _estimated(estimate: Estimate, classes: Sequence[str], text: str | None) -> Utterance:
    votes = {"result": estimate.probabilities} | estimate.experts
    return Utterance(
        estimate.start,
        estimate.end,
        estimate.t,
        SPEAKERS[estimate.speaker],
        emotion=estimate.emotion,
        reason=estimate.reason,
        snr=estimate.snr_db,
        arousal=estimate.arousal,
        votes={name: [round(100 * vote.get(each, 0)) for each in classes] for name, vote in votes.items()},
        text=text or None,
    )
