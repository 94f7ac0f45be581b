"""Scoring labelled drives: the alerts, and the emotion of each labelled stretch."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec

from carmood.analyser import Analyser
from carmood.corpora.clips import Clip
from carmood.corpora.labels import Label, label_file, read_labels
from carmood.drives.compare import match_alerts
from carmood.drives.outcome import Outcome
from carmood.drives.player import find_drives, read_drive
from carmood.errors import CarmoodError
from carmood.evaluation.scores import ClipResult, Scores, clip_result, score
from carmood.events import EarlyEstimates
from carmood.messages import Estimate

#: An alert is in time if it begins this soon after its spell does.
IN_TIME_S = 10.0


class Run(NamedTuple):
    """A drive's labels, and what the monitor made of it."""

    labels: list[Label]
    outcome: Outcome
    speaker: str = ""

    def estimates_by_label(self) -> list[list[Estimate]]:
        """For each label, the final estimates whose middle lies in it."""
        starts = [label.start for label in self.labels]
        found: list[list[Estimate]] = [[] for _ in starts]
        for estimate in self.outcome.estimates:
            middle = (estimate.start + estimate.end) / 2
            if (index := bisect_right(starts, middle) - 1) >= 0 and middle <= self.labels[index].end:
                found[index].append(estimate)
        return found


def labelled_drives(source: Path, classes: Sequence[str]) -> list[tuple[Path, list[Label], str]]:
    """A drive, or each one in a folder, with the labels beside it, and its folder or name as the speaker."""
    drives, faults = [], []
    for path, name in find_drives([source]):
        if not path.is_file():
            faults.append(f"{path} does not exist")
            continue
        try:
            if found := label_file(path):
                drives.append((path, read_labels(found, classes), name.rpartition("/")[0] or path.stem))
            else:
                faults.append(f"{path} has no label file, such as {path.stem}.csv with the columns start, end, emotion")
        except CarmoodError as error:
            faults.append(str(error))
    if faults:
        raise CarmoodError("\n".join(faults))
    return drives


def run_file(analyser: Analyser, drive: tuple[Path, list[Label], str]) -> Run:
    path, labels, speaker = drive
    source = chain([EarlyEstimates(False)], read_drive(path, analyser.config.audio))
    analyser.restart()
    return Run(labels, Outcome.of(analyser.analyse(source)), speaker)


class AlertScores(msgspec.Struct):
    #: Stretches of this emotion that are long enough to call for an alert.
    spells: int
    alerted: int
    in_time: int
    median_delay_s: float | None
    #: Alerts that began outside any stretch of this emotion.
    false_alerts: int


class DriveScores(msgspec.Struct):
    drives: int
    hours: float
    #: The labelled time.
    talk_hours: float
    alerts: dict[str, AlertScores]
    #: Each label scored as a clip; null if there are none.
    labels: Scores | None


def talk_hours(runs: Sequence[Run]) -> float:
    return sum(label.end - label.start for run in runs for label in run.labels) / 3600


def score_alerts(runs: Sequence[Run], kind: str) -> AlertScores:
    matches = [match_alerts(labels, outcome, kind) for labels, outcome, _ in runs]
    spells = sum(len(each.spells) for each in matches)
    delays = [max(alert.start - spell.start, 0) for each in matches for spell, alert in each.spells if alert]
    false_alerts = sum(len(each.added) for each in matches)
    in_time = sum(delay <= IN_TIME_S for delay in delays)
    return AlertScores(spells, len(delays), in_time, median(delays) if delays else None, false_alerts)


def score_drives(runs: Sequence[Run], classes: Sequence[str]) -> DriveScores:
    clips: list[Clip] = []
    heard: list[ClipResult] = []
    for run in runs:
        for label, estimates in zip(run.labels, run.estimates_by_label(), strict=True):
            if label.emotion in classes and label.end > label.start:
                clips.append(Clip(Path(), label.emotion, run.speaker))
                heard.append(clip_result(classes, estimates))
    return DriveScores(
        drives=len(runs),
        hours=sum(run.outcome.seconds for run in runs) / 3600,
        talk_hours=talk_hours(runs),
        alerts={kind: score_alerts(runs, kind) for kind in runs[0].outcome.alert_kinds},
        labels=score(clips, heard, classes) if clips else None,
    )
