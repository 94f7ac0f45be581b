"""The lines that sum up many drives, or say how they differ from their references."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from rich.cells import cell_len

from carmood.drives import fleet
from carmood.drives.compare import Comparison
from carmood.drives.outcome import Outcome
from carmood.errors import CarmoodError
from carmood.plumbing.display import clock, counted, printable

_SCORES = ("precision", "recall")


class Tally:
    """Prints each drive as it comes, or at the end if they are to be sorted; then the groups and the total."""

    def __init__(self, *, json: bool, group_by: Sequence[str] = (), sort: str | None = None) -> None:
        if {*group_by} - {*fleet.GROUPS}:
            raise CarmoodError("--group-by takes vehicle, driver, or vehicle,driver")
        if sort not in (None, *fleet.ORDERS):
            raise CarmoodError(f"--sort takes one of {', '.join(fleet.ORDERS)}")
        self._json, self._group_by, self._sort = json, group_by, sort
        self._drives = self._failed = 0
        self._summaries: list[fleet.Summary] = []
        #: By the summary's id: the rows that wait to be sorted.
        self._rows: dict[int, tuple[dict[str, Any], list[str]]] = {}
        self._all = Comparison(0, [])

    def failure(self, path: Path, error: str) -> None:
        self._failed += 1
        self._print({"file": str(path), "error": error}, [f"{path}: failed"])

    def summary(self, summary: fleet.Summary, outcome: Outcome) -> None:
        self._summaries.append(summary)
        figures, (file, *more) = summary.figures(), summary.files
        row = {"file": file, "files": summary.files, **figures} | {
            "seconds": round(outcome.seconds, 2),
            "speech_seconds": round(outcome.speech_seconds, 2),
            "emotions": Counter(estimate.emotion or "unsure" for estimate in outcome.estimates),
            "alerts": [episode._asdict() for episode in outcome.episodes()],
        }
        raised = [counted(count, f"{kind} alert") for kind, count in figures["alerts"].items() if count]
        parts = [*filter(None, [summary.vehicle, summary.driver]), clock(outcome.seconds)]
        parts += [f"{_percent(figures['valid_share'])} valid", counted(len(outcome.estimates), "utterance")]
        parts += [*(raised or ["no alerts"]), *(part for part in _counts(figures) if not part.startswith("0 "))]
        line = f"{file}{f' and {len(more)} more' * bool(more)}: {', '.join(parts)}"
        if self._sort:
            self._rows[id(summary)] = row, [line]
        else:
            self._print(row, [line])

    def total(self) -> None:
        groups = fleet.grouped(self._summaries, self._group_by) if self._group_by else []
        if self._sort:
            groups = fleet.ordered(groups, self._sort)
            for each in fleet.ordered(self._summaries, self._sort):
                self._print(*self._rows[id(each)])
        figures, rows = fleet.total(self._summaries).figures(), [each.figures() for each in groups]
        for row in rows if self._json else ():
            self._print({"group": row}, [])
        seconds, speech_s = (sum(each[name][""] for each in self._summaries) for name in ("seconds", "speech_s"))
        lines = [
            *(["", *_table(rows, self._group_by, figures), ""] if rows else []),
            f"{counted(figures['drives'], 'drive')}, {clock(seconds)} in all, {clock(speech_s)} of it speech"
            + f"; {self._failed} failed" * bool(self._failed),
            ", ".join([f"{_percent(figures['valid_share'])} of the time with a valid state", *_counts(figures)]),
        ]
        for kind, rate in figures["alerts_per_hour"].items():
            scores = "".join(f"; {name} {_ratio(figures[name][kind])}" for name in _SCORES if kind in figures[name])
            lines.append(f"{kind}: {counted(figures['alerts'][kind], 'alert')}, {rate:.2f} per hour{scores}")
        self._print({"total": figures | {"failed": self._failed}}, lines)

    def comparison(self, path: Path, comparison: Comparison) -> None:
        self._drives += 1
        self._all.compared += comparison.compared
        self._all.differences += comparison.differences
        count = len(comparison.differences)
        lines = [f"{path}: {counted(count, 'difference') if count else 'same'}"]
        lines += [f"{clock(max(each.t, 0)):>9}  {each.kind:<13}  {each.text}" for each in comparison.differences]
        self._print({"file": str(path), **msgspec.to_builtins(comparison)}, lines)

    def verdict(self, tolerance: float, alert_tolerance: int) -> bool:
        """Whether the differences of all drives together are within the tolerances."""
        every, kinds = self._all, Counter(each.kind for each in self._all.differences)
        share = every.estimates_differing / max(every.compared, 1)
        passed = share <= tolerance and every.alerts_differing <= alert_tolerance and not self._failed
        nothing = not (every.compared or self._failed)
        passed &= not nothing
        row = {"drives": self._drives, "failed": self._failed, "compared": every.compared, "differences": kinds}
        lines = [
            f"estimates: {every.estimates_differing} of {every.compared} differ ({share:.1%}; {tolerance:.1%} allowed)",
            f"alerts: {kinds['alert missed']} missed, {kinds['alert added']} added, {kinds['alert changed']} changed "
            f"({alert_tolerance} allowed)",
            "passed" if passed else "FAILED" + f": {counted(self._failed, 'drive')} not compared" * bool(self._failed),
        ]
        lines[-1] += ": there was no speech to compare" * nothing
        self._print({"total": row | {"passed": passed}}, lines)
        return passed

    def update(self, path: Path, reference: Path) -> None:
        self._print({"file": str(path), "reference": str(reference)}, [f"{path}: wrote {reference}"])

    def _print(self, row: Mapping[str, object], lines: Iterable[str]) -> None:
        print(json.dumps(row) if self._json else "\n".join(map(printable, lines)), flush=True)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _ratio(ratio: Mapping[str, Any] | None) -> str:
    return f"{ratio['share']:.0%} ({ratio['count']} of {ratio['of']})" if ratio and ratio["of"] else "-"


def _counts(figures: Mapping[str, Any]) -> list[str]:
    def with_kinds(name: str) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in figures[f"{name}s"].items())
        return counted(sum(figures[f"{name}s"].values()), name) + f" ({kinds})" * bool(kinds)

    return [with_kinds("outburst"), counted(figures["marks"], "mark"), with_kinds("fault")]


def _table(rows: Sequence[Mapping[str, Any]], names: Sequence[str], total: Mapping[str, Any]) -> list[str]:
    columns = {name: [printable(row[name] or "(not named)") for row in rows] for name in names}
    columns["drives"] = [str(row["drives"]) for row in rows]
    columns["hours"] = [f"{row['hours']:.2f}" for row in rows]
    columns["valid"] = [_percent(row["valid_share"]) for row in rows]
    for kind in total["alerts"]:
        columns[f"{kind}/h"] = [f"{row['alerts_per_hour'][kind]:.2f}" if kind in row["alerts"] else "-" for row in rows]
    columns["outbursts"] = [str(sum(row["outbursts"].values())) for row in rows]
    columns["marks"] = [str(row["marks"]) for row in rows]
    columns["faults"] = [str(sum(row["faults"].values())) for row in rows]
    for kind in total["recall"]:
        columns |= {f"{kind} {name}": [_ratio(row[name].get(kind)) for row in rows] for name in _SCORES}
    padded = []
    for title, cells in columns.items():
        width = max(map(cell_len, [title, *cells]))
        padded.append([cell + " " * (width - cell_len(cell)) for cell in (title, *cells)])
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
