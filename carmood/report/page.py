"""A replay as one self-contained web page."""

import base64
import hashlib
import time
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from carmood.analyser import Analyser
from carmood.corpora.labels import NOT_THE_DRIVER
from carmood.drives import fleet
from carmood.drives.outcome import Outcome
from carmood.errors import CarmoodError
from carmood.plumbing.display import COLOURS, printable
from carmood.plumbing.storage import write_whole
from carmood.recording.reader import Recording, is_recording
from carmood.report.alerts import shown_alerts
from carmood.report.labelling import Folder, printable_lines
from carmood.report.track import LEVEL_STEP, MAX_AUDIO_HOURS, QUIETEST_DB, Track
from carmood.report.utterances import teaching_order, utterances
from carmood.sound import RATE

#: They are joined in this order and share one scope.
SCRIPTS = ("base", "labels", "zip", "saving", "player", "lanes", "chart", "list", "review", "drive", "overview", "main")


class Report:
    """The drives of one replay. With `recorded_events`, recordings play on the clock of the run that made them."""

    def __init__(
        self, analyser: Analyser, drives: Sequence[Path], *, with_audio: bool, recorded_events: bool = False
    ) -> None:
        self._analyser, self._recorded_events = analyser, recorded_events
        self._folder = Folder(drives)
        self._audio_left = MAX_AUDIO_HOURS * 3600 * RATE if with_audio else None
        self._private = with_audio
        #: By name: what the overview needs. The rest is in blocks that the page reads when a drive is opened.
        self._drives: dict[str, dict[str, Any]] = {}
        self._blocks: list[str] = []
        self._unread: dict[str, str] = {}
        self._outcomes: dict[Path, Outcome] = {}

    def track(self, drive: Path) -> Track:
        header = Recording(drive).header if self._recorded_events and is_recording(drive) else None
        return Track(header.start if header and header.audio else 0.0, audio_limit=self._audio_left)

    def add(self, drive: Path, track: Track, texts: Mapping[int, str]) -> None:
        """Take a drive that has ended, and the words of its utterances if they are wanted."""
        if (name := self._folder.name(drive)) in self._drives:
            return
        bundle, outcome, number = self._analyser.bundle, track.outcome, len(self._drives)
        # A recording without audio speaks of the classes that it was made with.
        classes = list(outcome.estimates[0].probabilities if outcome.estimates else bundle.classes)
        alerts = list(shown_alerts(outcome))
        heard, end = utterances(outcome, classes, texts), max(outcome.end, track.start)
        speech = dict.fromkeys([*classes, "unsure"], 0.0)
        for estimate in outcome.estimates:
            speech[estimate.emotion or "unsure"] += estimate.end - estimate.start
        self._drives[name] = {
            "name": name,
            "number": number,
            "start": track.start,
            "end": end,
            "classes": classes,
            "speech": list(speech.items()),
            "aside": sum(each.end - each.start for each in outcome.others),
            "valid": outcome.valid_s,
            "seconds": outcome.seconds,
            "alerts": alerts,
            "alertKinds": outcome.alert_kinds,
            "marks": [(t, printable(label)) for t, label in outcome.marks],
            "faults": [fault for each in outcome.faults.values() for fault in each],
            "warnings": [printable(each.replace(str(drive), name)) for each in outcome.warnings],
            "attributions": track.attributions,
            "labelling": self._folder.labelling(drive, track, bundle.classes),
        }
        self._outcomes[drive] = outcome
        order = teaching_order(heard, outcome.marks, alerts)
        detail = {"utterances": heard, "order": order, "states": track.states, "stretches": track.stretches}
        self._blocks.append(_block(f"detail-{number}", detail | {"levels": track.levels}))
        self._private |= any(each.text for each in heard)
        if self._audio_left is not None and track.samples:
            self._audio_left -= track.samples
            self._blocks.append(_block(f"audio-{number}", track.audio()))

    def leave_out(self, drive: Path, error: CarmoodError) -> None:
        """Have the page say that this drive is missing from it, and why."""
        self._unread[self._folder.name(drive)] = printable_lines(error)

    def _fleet(self) -> dict[str, Any]:
        """The summary that the terminal gives. In it, the files of one trip are one drive."""
        numbers = {str(path): number for number, path in enumerate(self._outcomes)}
        trips = fleet.summarise(self._outcomes, self._analyser.bundle.classes)
        self._private |= any(trip.driver for trip in trips)

        def row(summary: fleet.Summary) -> dict[str, Any]:
            names = {each: printable(name) for each in fleet.GROUPS if (name := getattr(summary, each))}
            own = {"seconds": summary["seconds"][""], "files": [numbers[file] for file in summary.files]}
            return summary.figures() | names | own

        groups = {",".join(by): [*map(row, fleet.grouped(trips, by))] for by in (*zip(fleet.GROUPS), fleet.GROUPS)}
        return {"trips": [*map(row, trips)], "groups": groups, "total": row(fleet.total(trips))}

    def write(self, path: Path) -> bool:
        """Write the page, unless no drive could be read."""
        if not self._drives:
            return False
        bundle = self._analyser.bundle
        data = {
            "bundle": bundle.identity,
            "made": time.time(),
            "choices": bundle.classes,
            "notTheDriver": NOT_THE_DRIVER,
            "colours": COLOURS,
            "levelStep": LEVEL_STEP / RATE,
            "quietestDb": QUIETEST_DB,
            "folder": printable(self._folder.path.name or "/"),
            "drives": list(self._drives.values()),
            **self._fleet(),
            "unread": list(self._unread.items()),
        }
        script, style = "\n".join(_source(f"{name}.js") for name in SCRIPTS), _source("page.css")
        page = Template(_source("page.html")).substitute(
            blocks="\n".join([_block("data", data), *self._blocks]),
            script=script,
            script_digest=_digest(script),
            style=style,
            style_digest=_digest(style),
        )
        write_whole(path, page.encode(), mode=0o600 if self._private else 0o666)
        return True


def _block(name: str, content: object) -> str:
    """Bytes become base64. Without a "<", no name or word can end the element."""
    text = msgspec.json.encode(content).decode().replace("<", "\\u003c")
    return f'<script id="{name}" type="application/json">{text}</script>'


def _source(name: str) -> str:
    return (files("carmood.report") / "web" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
