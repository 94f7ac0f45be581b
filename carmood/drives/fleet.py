"""The fleet summary: figures for each drive, added up, grouped and sorted."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from carmood.corpora.labels import Label, label_file, read_labels
from carmood.drives.compare import SPELL_S, match_alerts
from carmood.drives.outcome import Outcome
from carmood.drives.trips import Trip, find_trips
from carmood.errors import CarmoodError
from carmood.plumbing.display import printable

log = logging.getLogger(__name__)

GROUPS = ("vehicle", "driver")


class Summary(msgspec.Struct):
    """One drive, or the sum of several."""

    files: list[str] = []
    #: None where the recordings name none, or not all the same.
    vehicle: str | None = None
    driver: str | None = None
    #: Counts and seconds, by (what is counted, its kind or ""), so that summaries add up.
    sums: dict[tuple[str, str], float] = {}

    def __getitem__(self, what: str) -> dict[str, Any]:
        return {kind: amount for (name, kind), amount in sorted(self.sums.items()) if name == what}

    def figures(self) -> dict[str, Any]:
        """As `replay --json` prints them. A share of nothing is None."""
        one = {name: amount for (name, kind), amount in self.sums.items() if not kind}
        seconds, alerts, right, found = one.get("seconds", 0), self["alerts"], self["right"], self["found"]
        return {
            "vehicle": self.vehicle,
            "driver": self.driver,
            "drives": one.get("drives", 0),
            "hours": round(seconds / 3600, 4),
            "speech_hours": round(one.get("speech_s", 0) / 3600, 4),
            "valid_share": _share(one.get("valid_s", 0), seconds),
            "alerts": alerts,
            "alerts_per_hour": {
                kind: round(3600 * alerts[kind] / each, 2) if each else 0.0 for kind, each in self["watched_s"].items()
            },
            "outbursts": self["outbursts"],
            "marks": one.get("marks", 0),
            "faults": self["faults"],
            "precision": {kind: _ratio(right[kind], count) for kind, count in self["judged"].items()},
            "recall": {kind: _ratio(found[kind], count) for kind, count in self["spells"].items()},
        }


def summarise(outcomes: Mapping[Path, Outcome], classes: Collection[str] = ()) -> list[Summary]:
    """One for each drive among these files. Labels that lie beside them are read, with a bundle's `classes`."""
    return [summarise_trip(trip, outcomes, classes)[0] for trip in find_trips(outcomes)]


def summarise_trip(trip: Trip, outcomes: Mapping[Path, Outcome], classes: Collection[str]) -> tuple[Summary, Outcome]:
    """Also the outcome of the whole drive, on the clock of its first file. Files without an outcome are left out."""
    whole, labels = Outcome(), []
    parts = [(path, start) for path, start in zip(trip.paths, trip.starts, strict=True) if path in outcomes]
    for path, start in parts:
        begin = start - parts[0][1]
        whole.extend(outcomes[path], begin - outcomes[path].origin)
        labels += [Label(each.start + begin, each.end + begin, each.emotion) for each in _labels(path, classes)]
    episodes = whole.episodes()
    sums: dict[tuple[str, str], float] = {
        ("drives", ""): 1,
        ("seconds", ""): whole.seconds,
        ("valid_s", ""): whole.valid_s,
        ("speech_s", ""): whole.speech_seconds,
        ("marks", ""): len(whole.marks),
    }
    sums |= Counter(("outbursts", each.kind) for each in whole.outbursts)
    sums |= {("faults", kind): len(each) for kind, each in whole.faults.items()}
    for kind in whole.alert_kinds:
        own = [each for each in episodes if each.kind == kind]
        sums |= {("alerts", kind): len(own), ("watched_s", kind): whole.seconds}
        if labels:
            spells, added = match_alerts(sorted(labels), whole, kind)
            # An alert at a time of which no label speaks is neither right nor wrong.
            wrong = sum(any(label.start <= each.start <= label.end + SPELL_S for label in labels) for each in added)
            sums |= {("right", kind): len(own) - len(added), ("judged", kind): len(own) - len(added) + wrong}
            sums |= {("found", kind): sum(bool(alert) for _, alert in spells), ("spells", kind): len(spells)}
    return Summary([str(path) for path, _ in parts], trip.vehicle, trip.driver, sums), whole


def total(summaries: Sequence[Summary]) -> Summary:
    sums: Counter[tuple[str, str]] = Counter()
    for each in summaries:
        sums.update(each.sums)
    shared = ({getattr(each, name) for each in summaries} for name in GROUPS)
    vehicle, driver = (names.pop() if len(names) == 1 else None for names in shared)
    return Summary([file for each in summaries for file in each.files], vehicle, driver, dict(sums))


def grouped(summaries: Iterable[Summary], by: Sequence[str]) -> list[Summary]:
    """A total for each vehicle, driver, or pair of them, in order of name. The nameless are one group, the last."""
    groups: dict[tuple[Any, ...], list[Summary]] = {}
    for each in summaries:
        groups.setdefault(tuple(_by_name(getattr(each, name)) for name in by), []).append(each)
    return [total(groups[key]) for key in sorted(groups)]


def ordered(summaries: Iterable[Summary], by: str) -> list[Summary]:
    """By one of `ORDERS`."""
    return sorted(summaries, key=lambda each: ORDERS[by](each.figures()))


def _by_name(name: str | None) -> tuple[bool, str, str]:
    return name is None, (name or "").casefold(), name or ""


def _lowest(ratios: Mapping[str, Mapping[str, Any]]) -> float:
    return min((each["share"] for each in ratios.values() if each["of"]), default=2.0)


#: Names from A to Z, and figures with those first that most need a look.
ORDERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "vehicle": lambda figures: _by_name(figures["vehicle"]),
    "driver": lambda figures: _by_name(figures["driver"]),
    "hours": lambda figures: -figures["hours"],
    "valid": lambda figures: figures["valid_share"] or 0,
    "alerts": lambda figures: -sum(figures["alerts_per_hour"].values()),
    "outbursts": lambda figures: -sum(figures["outbursts"].values()),
    "marks": lambda figures: -figures["marks"],
    "faults": lambda figures: -sum(figures["faults"].values()),
    "precision": lambda figures: _lowest(figures["precision"]),
    "recall": lambda figures: _lowest(figures["recall"]),
}


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def _ratio(count: float, of: float) -> dict[str, Any]:
    return {"count": count, "of": of, "share": _share(count, of)}


def _labels(path: Path, classes: Collection[str]) -> list[Label]:
    try:
        return read_labels(file, classes) if (file := label_file(path)) else []
    except CarmoodError as error:
        lines = "\n".join(map(printable, str(error).splitlines()))
        log.warning("%s\nThese labels are left out of the precision and recall.", lines)
        return []
