"""Finding, reading and updating what drives are compared against."""

from collections.abc import Collection
from pathlib import Path

from carmood.corpora.labels import LABEL_SUFFIXES, Label, label_file, read_labels
from carmood.drives.compare import Comparison, compare_labels, compare_outcomes
from carmood.drives.outcome import Outcome, read_outcome
from carmood.drives.player import Drive, as_recorded, is_drive
from carmood.errors import CarmoodError
from carmood.messages import Message
from carmood.plumbing.storage import write_whole
from carmood.recording.reader import Recording, is_recording

RESULTS_SUFFIXES = (".jsonl", ".json", ".ndjson")


class References:
    """One file for one drive, or a folder that mirrors the drives' names."""

    def __init__(self, place: Path, drives: list[Drive], *, update: bool, recorded_events: bool) -> None:
        self._place, self._recorded_events = place, recorded_events
        self._is_folder = place.is_dir() or (update and not place.exists() and not place.suffix)
        if not (update or place.exists()):
            raise CarmoodError(f"there are no references at {place}; make them with --update")
        if not self._is_folder and len(drives) > 1:
            raise CarmoodError(f"{place} is the reference of one drive; for several, name a folder")
        if len({drive.name for drive in drives}) < len(drives):
            raise CarmoodError("two drives have the same name, and would share a reference; name their common folder")
        if update and not self._is_folder and place.suffix.lower() not in RESULTS_SUFFIXES:
            raise CarmoodError(f"--update writes results, and would destroy {place}; name a .jsonl file or a folder")

    def read(self, drive: Drive, classes: Collection[str]) -> Outcome | list[Label]:
        """The drive's earlier results or labels, on the clock that its replay will have."""
        if not (path := self._find(drive)):
            example = self._results(drive)
            raise CarmoodError(f"{drive.path}: it has no reference, such as {example}; make one with --update")
        header = Recording(drive.path).header if is_recording(drive.path) else None
        start = header.start if header else 0.0
        if is_recording(path):
            if header and not header.audio:
                raise CarmoodError(f"{drive.path}: it holds no audio, so it could only be compared with itself")
            said = as_recorded(Recording(path), quiet=path == drive.path, from_zero=not self._recorded_events)
            return Outcome.of(each for each in said if isinstance(each, Message))
        if path.suffix.lower() in RESULTS_SUFFIXES:
            return read_outcome(path)
        if not (labels := read_labels(path, classes)):
            raise CarmoodError(f"{path} holds no labels; for a drive that should raise no alert, label it neutral")
        start *= self._recorded_events and bool(header and header.audio)
        return [Label(each.start + start, each.end + start, each.emotion) for each in labels]

    def update(self, drive: Drive, outcome: Outcome) -> Path:
        path = self._results(drive) if self._is_folder else self._place
        if self._is_folder and (present := self._find(drive)) and present.suffix in LABEL_SUFFIXES:
            raise CarmoodError(f"{drive.path}: results would hide its labels, {present}; --update another folder")
        if path.exists() and path.stat().st_size:
            read_outcome(path)  # Only results may be replaced.
        write_whole(path, outcome.lines(), mode=0o666)
        return path

    def without_drive(self, drives: list[Drive]) -> list[Path]:
        """What `update` wrote for drives other than these."""
        written = {path for path in self._place.rglob("*.jsonl") if is_drive(Path(path.stem))}
        return sorted(written - set(map(self._results, drives)))

    def _results(self, drive: Drive) -> Path:
        return self._place / f"{drive.name}.jsonl"

    def _find(self, drive: Drive) -> Path | None:
        if not self._is_folder:
            return self._place
        named = self._place / drive.name
        results = (path for path in (self._results(drive), named.with_suffix(".jsonl")) if path.is_file())
        return next(results, None) or label_file(named) or (named if is_recording(named) and named.is_file() else None)


def compare(reference: Outcome | list[Label], outcome: Outcome, drift: float) -> Comparison:
    if isinstance(reference, Outcome):
        return compare_outcomes(reference, outcome, drift)
    return compare_labels(reference, outcome)
