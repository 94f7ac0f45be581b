"""What someone says happened in a drive: a CSV table, or a label track exported from Audacity."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from carmood.errors import CarmoodError
from carmood.plumbing.tables import LABELS, by_spelling, fold, read_lines, read_table

TIME_COLUMNS = by_spelling(
    start="starts startsec startseconds starttime begin from",
    end="ends endsec endseconds endtime stop to",
)
COLUMNS = TIME_COLUMNS | by_spelling(emotion="label")
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?(\d{1,9}(?:[.,]\d*)?(?:[eE][-+]?\d\d?)?|[.,]\d+) ?s?")
#: Thousands marked as a spreadsheet does it, where the decimals or a space leave no doubt.
_GROUPED = re.compile(r"\d{1,3}(?:([,.])\d{3}(?!\1)[.,]\d+|(\s)\d{3}(?:[.,]\d+)?)")
#: A mark that could stand before decimals or between thousands.
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_MAX_FAULTS_SHOWN = 20
LABEL_SUFFIXES = (".csv", ".tsv", ".txt")
#: A label for every second of a day takes 2 MB.
MAX_MB, MAX_ROWS = 10, 100_000
#: The label of speech that should get no estimate.
NOT_THE_DRIVER = "not the driver"
_OTHERS = (NOT_THE_DRIVER, "not_the_driver", "not driver", "not_driver", "passenger", "radio")
#: What `carmood export` writes besides emotions. Such rows say nothing of the driver's emotion.
_NOTES = ("unsure", "mark", "alert", "scream", "laughter")


class Label(NamedTuple):
    """Times are seconds from the start of the drive. A point label ends where it starts."""

    start: float
    end: float
    emotion: str


def label_file(drive: Path) -> Path | None:
    """The labels beside a drive. Of several files, none is chosen unless they agree: one may have been edited."""
    found = [file for suffix in LABEL_SUFFIXES if (file := drive.with_suffix(suffix)).is_file()]
    if len(found) > 1 and len({tuple(_read(file, None)) for file in found}) > 1:
        raise CarmoodError(f"{' and '.join(map(str, found))} hold different labels; keep only the right one")
    return found[0] if found else None


def read_labels(path: Path, classes: Collection[str] = ()) -> list[Label]:
    """The labels in order of time. `classes` are a bundle's own names, taken besides the usual spellings."""
    return _read(path, classes)


def _read(path: Path, classes: Collection[str] | None) -> list[Label]:
    """Without `classes`, any name is taken."""
    rows = _read_rows(path)
    names = LABELS | dict.fromkeys(_OTHERS, NOT_THE_DRIVER) | {fold(name): name for name in classes or ()}
    mark = decimal_mark(cells.get(column, "") for _, cells in rows for column in ("start", "end"))
    labels, faults = [], []
    for number, cells in rows:
        # A remark may follow a colon.
        text = fold(cells.get("emotion", "").partition(":")[0])
        if text in _NOTES and text not in names:
            continue
        try:
            start, end = read_span(cells, mark)
            if (emotion := names.get(text, text if classes is None else None)) is None:
                raise ValueError(f"{cells.get('emotion', '')!r} is none of {', '.join(sorted({*names.values()}))}")
            labels.append(Label(start, end, emotion))
        except ValueError as error:
            faults.append(f"\n  row {number}: {error}")
    if faults:
        raise CarmoodError(f"{path} has faults in {len(faults)} of its rows:{''.join(faults[:_MAX_FAULTS_SHOWN])}")
    return sorted(labels)


def _read_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    # Audacity writes no header, and follows a label with a line of frequencies that begins with a backslash.
    lines = ((n, line) for n, line in enumerate(read_lines(path, MAX_MB), 1) if line.strip())
    split = ((n, [cell.strip().strip('"') for cell in line.split("\t", 3)]) for n, line in lines)
    track = ((n, dict(zip(("start", "end", "emotion"), cells, strict=False))) for n, cells in split if cells[0] != "\\")
    first = list(islice(track, 1))
    if all("end" in cells and _TIME.fullmatch(cells["start"]) for _, cells in first):
        rows = first + [row for row in islice(track, MAX_ROWS) if any(row[1].values())]
    else:
        rows = list(islice(read_table(path, COLUMNS, required=("start", "end", "emotion")), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise CarmoodError(f"{path} has more than {MAX_ROWS:,} labels, the limit for one drive")
    return rows


def decimal_mark(times: Iterable[str]) -> str:
    """A comma, if one of a file's times leaves no doubt of it."""
    return "," if any(re.search(r",\d+$", each) and not _DOUBTFUL.fullmatch(each) for each in times) else "."


def read_span(cells: Mapping[str, str], mark: str) -> tuple[float, float]:
    """A row's `start` and `end` in seconds. Raises ValueError."""
    start, end = (_seconds(cells.get(column, ""), mark) for column in ("start", "end"))
    if end < start:
        raise ValueError(f"it ends at {end:g} s, before its start at {start:g} s")
    return start, end


def _seconds(text: str, mark: str) -> float:
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    if not (found := _TIME.fullmatch(text)):
        raise ValueError(f"{text!r} is no time; write seconds like 83.5, or minutes like 1:23.5")
    if (doubtful := _DOUBTFUL.fullmatch(text)) and doubtful[1] != mark:
        fraction, whole = (text.replace(doubtful[1], each) for each in (mark, ""))
        raise ValueError(f"{text!r} is ambiguous; write {fraction} or {whole}")
    hours, minutes, seconds = found.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
