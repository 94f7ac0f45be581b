"""The lines that sum up many drives, or say how they differ from their references."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from carmood.drives.compare import Comparison
from carmood.drives.outcome import Outcome
from carmood.plumbing.display import clock, counted, printable


class Tally:
    """Prints each drive as it comes, and the total at the end."""

    def __init__(self, *, json: bool) -> None:
        self._json = json
        self._drives = self._failed = 0
        self._seconds = self._speech_s = 0.0
        self._alerts: Counter[str] = Counter()
        self._all = Comparison(0, [])

    def failure(self, path: Path, error: str) -> None:
        self._failed += 1
        self._print({"file": str(path), "error": error}, [f"{path}: failed"])

    def summary(self, path: Path, outcome: Outcome) -> None:
        alerts = Counter(dict.fromkeys(outcome.alert_kinds, 0))
        alerts.update(episode.kind for episode in outcome.episodes())
        self._drives += 1
        self._seconds += outcome.seconds
        self._speech_s += outcome.speech_seconds
        self._alerts.update(alerts)
        row = {
            "file": str(path),
            "seconds": round(outcome.seconds, 2),
            "speech_seconds": round(outcome.speech_seconds, 2),
            "emotions": Counter(estimate.emotion or "unsure" for estimate in outcome.estimates),
            "alerts": [episode._asdict() for episode in outcome.episodes()],
        }
        raised = ", ".join(counted(count, f"{kind} alert") for kind, count in alerts.items() if count) or "no alerts"
        self._print(
            row, [f"{path}: {clock(outcome.seconds)}, {counted(len(outcome.estimates), 'utterance')}, {raised}"]
        )

    def total(self) -> None:
        hours = self._seconds / 3600
        rates = {kind: round(count / hours, 2) if hours else 0.0 for kind, count in self._alerts.items()}
        row = {
            "drives": self._drives,
            "failed": self._failed,
            "hours": round(hours, 4),
            "speech_hours": round(self._speech_s / 3600, 4),
            "alerts": self._alerts,
            "alerts_per_hour": rates,
        }
        lines = [
            f"{counted(self._drives, 'drive')}, {clock(self._seconds)} in all, {clock(self._speech_s)} of it speech"
            + f"; {self._failed} failed" * bool(self._failed),
            *(f"{kind}: {counted(self._alerts[kind], 'alert')}, {rate:.2f} per hour" for kind, rate in rates.items()),
        ]
        self._print({"total": row}, lines)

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
