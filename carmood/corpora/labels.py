"""What someone says happened in a drive: a CSV table, or a label track exported from Audacity."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from carmood.errors import CarmoodError
from carmood.plumbing.tables import LABELS, by_spelling, fold, read_lines, read_table

COLUMNS = by_spelling(
    start="starts startsec startseconds starttime begin from",
    end="ends endsec endseconds endtime stop to",
    emotion="label",
)
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?(\d{1,9}(?:[.,]\d*)?(?:[eE][-+]?\d\d?)?|[.,]\d+) ?s?")
#: Thousands marked as a spreadsheet does it, where the decimals or a space leave no doubt.
_GROUPED = re.compile(r"\d{1,3}(?:([,.])\d{3}(?!\1)[.,]\d+|(\s)\d{3}(?:[.,]\d+)?)")
#: A mark that could stand before decimals or between thousands.
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_MAX_FAULTS_SHOWN = 20


class Label(NamedTuple):
    """Times are seconds from the start of the drive. A point label ends where it starts."""

    start: float
    end: float
    emotion: str


def read_labels(path: Path, classes: Collection[str] = ()) -> list[Label]:
    """The labels in order of time. `classes` are a bundle's own names, taken besides the usual spellings."""
    rows = _read_rows(path)
    names = LABELS | {fold(name): name for name in classes}
    times = [cells.get(column, "") for _, cells in rows for column in ("start", "end")]
    commas = any(re.search(r",\d+$", each) and not _DOUBTFUL.fullmatch(each) for each in times)
    labels, faults = [], []
    for number, cells in rows:
        try:
            start, end = (_seconds(cells.get(column, ""), "," if commas else ".") for column in ("start", "end"))
            if end < start:
                raise ValueError(f"it ends at {end:g} s, before its start at {start:g} s")
            if (emotion := names.get(fold(cells.get("emotion", "")))) is None:
                raise ValueError(f"{cells.get('emotion', '')!r} is none of {', '.join(sorted({*names.values()}))}")
            labels.append(Label(start, end, emotion))
        except ValueError as error:
            faults.append(f"\n  row {number}: {error}")
    if faults:
        raise CarmoodError(f"{path} has faults in {len(faults)} of its rows:{''.join(faults[:_MAX_FAULTS_SHOWN])}")
    return sorted(labels)


def _read_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    # Audacity writes no header, and follows a label with a line of frequencies that begins with a backslash.
    lines = enumerate(read_lines(path), 1)
    rows = [(n, [*map(str.strip, line.split("\t"))]) for n, line in lines if line.strip() and line[0] != "\\"]
    if all(len(cells) > 1 and _TIME.fullmatch(cells[0]) for _, cells in rows[:1]):
        return [(number, dict(zip(("start", "end", "emotion"), cells, strict=False))) for number, cells in rows]
    return list(read_table(path, COLUMNS, required=("start", "end", "emotion")))


def _seconds(text: str, decimal_mark: str) -> float:
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    if not (found := _TIME.fullmatch(text)):
        raise ValueError(f"{text!r} is no time; write seconds like 83.5, or minutes like 1:23.5")
    if (doubtful := _DOUBTFUL.fullmatch(text)) and doubtful[1] != decimal_mark:
        fraction, whole = (text.replace(doubtful[1], mark) for mark in (decimal_mark, ""))
        raise ValueError(f"{text!r} is ambiguous; write {fraction} or {whole}")
    hours, minutes, seconds = found.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
