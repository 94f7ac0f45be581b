"""What someone says happened in a drive: a CSV table, or a label track exported from Audacity."""

import logging
import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from carmood.errors import CarmoodError
from carmood.plumbing.display import counted
from carmood.plumbing.tables import LABELS, by_spelling, fold, read_lines, read_table

log = logging.getLogger(__name__)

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
OTHERS = (NOT_THE_DRIVER, "not_the_driver", "not driver", "not_driver", "passenger", "radio")
#: What `carmood export` writes besides emotions. Such rows say nothing of the driver's emotion.
_NOTES = ("unsure", "mark", "alert", "scream", "laughter")
#: People set the edge of a label about this well.
EDGE_S = 1.0
#: What browsers replace in the name of a download, or leave out of it.
_UNSAFE = r'[:?*"<>|\\~%]'


class Label(NamedTuple):
    """Times are seconds from the start of the drive. A point label ends where it starts."""

    start: float
    end: float
    emotion: str


def label_files(drive: Path, names: Collection[str] | None = None) -> list[Path]:
    """Those beside a drive, also under the names that browsers give downloads. `names` saves listing its folder."""
    if names is None:
        names = os.listdir(drive.parent) if drive.parent.is_dir() else ()  # noqa: PTH208 - five times as fast
    listing = "/".join(["", *names, ""])
    forms = {drive.stem, *(unicodedata.normalize(form, drive.stem) for form in ("NFC", "NFD"))}
    stem = "|".join(f"(?:[_ -]|{_UNSAFE})?".join(map(re.escape, re.split(_UNSAFE, form))) for form in forms)
    found = []
    for name, own in re.findall(rf"/(((?:{stem})(?: ?\(\d+\))?)\.(?i:csv|tsv|txt))(?=/)", listing):
        # `monday (1).csv` may be the label file of `monday (1).wav`.
        if own in forms or not re.search(rf"/{re.escape(own)}\.(?!(?i:csv|tsv|txt|xlsx?|ods|jsonl)/)\w+/", listing):
            found.append(drive.with_name(name))
    return sorted(filter(Path.is_file, found), key=lambda file: (file.stem != drive.stem, file))


def label_file(drive: Path, names: Collection[str] | None = None) -> Path | None:
    """The labels beside a drive. Of several files, none is chosen unless they agree: one may have been edited."""
    found = label_files(drive, names)
    if len(found) > 1 and len({tuple(_read(file, None)) for file in found}) > 1:
        raise CarmoodError(f"{' and '.join(map(str, found))} hold different labels; keep only the right one")
    return found[0] if found else None


def read_labels(path: Path, classes: Collection[str] = ()) -> list[Label]:
    """The labels in order of time. `classes` are a bundle's own names, taken besides the usual spellings."""
    return _read(path, classes)


def _read(path: Path, classes: Collection[str] | None) -> list[Label]:
    """Without `classes`, any name is taken."""
    rows = _read_rows(path)
    names = LABELS | dict.fromkeys(OTHERS, NOT_THE_DRIVER) | {fold(name): name for name in classes or ()}
    mark = decimal_mark(cells.get(column, "") for _, cells in rows for column in ("start", "end"))
    labels: dict[Label, str] = {}
    faults: list[str] = []
    for number, cells in rows:
        # A remark may follow a colon.
        text = fold(cells.get("emotion", "").partition(":")[0])
        if text in _NOTES and text not in names:
            continue
        try:
            start, end = read_span(cells, mark)
            if (emotion := names.get(text, text if classes is None else None)) is None:
                raise ValueError(f"{cells.get('emotion', '')!r} is none of {', '.join(sorted({*names.values()}))}")
            labels[Label(start, end, emotion)] = f"row {number}"
        except ValueError as error:
            faults.append(f"row {number}: {error}")
    pieces = untangle(path, labels, faults)
    if faults:
        raise CarmoodError(
            "\n  ".join([f"{path} has faults in {len(faults)} of its rows:", *faults[:_MAX_FAULTS_SHOWN]])
        )
    return sorted(pieces)


def untangle(source: Path, places: Mapping[Label, str], faults: list[str]) -> dict[Label, Label]:
    """What is left of each label when those inside it are cut out -> that label. Contradictions join `faults`."""
    pieces = {label: label for label in places if label.end == label.start}
    around: list[Label] = []
    inside, done = [], 0.0
    spans = sorted(places.keys() - pieces, key=lambda each: (each.start, -each.end, each))
    for label in [*spans, Label(math.inf, math.inf, "")]:
        start, end = label[:2]
        while around:
            outer, length = around[-1], around[-1].end - around[-1].start
            nested, shared = end <= outer.end, min(end, outer.end) - start
            overlaps = nested or shared > min(EDGE_S, length / 2, (end - start) / 2)
            if overlaps and label.emotion != outer.emotion:
                both = f"{places[label]}: {label.emotion}", f"the {outer.emotion} of {places[outer]}"
                if nested and length - shared >= EDGE_S:
                    inside.append(" lies inside ".join(both))
                else:
                    faults.append(f"{' contradicts '.join(both)} from {start:g} to {start + shared:g} s")
            stop = start if overlaps else outer.end
            if stop - done >= min(EDGE_S, length / 2):
                pieces[Label(done, stop, outer.emotion)] = outer
            done = max(done, stop)
            if nested:
                break
            around.pop()
        around.append(label)
        done = start
    if inside:
        log.warning("%s: %s cut out of longer ones, such as %s", source, counted(len(inside), "label"), inside[0])
    return pieces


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
