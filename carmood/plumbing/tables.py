"""CSV tables and emotion labels, as people save and spell them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from carmood.errors import CarmoodError

#: A manifest of 500,000 clips stays within this.
MAX_MB = 100
#: The header is looked for in this many lines, below any title.
HEADER_LINES = 30


def by_spelling(**spellings: str) -> dict[str, str]:
    """Each name and each of its other spellings, which are given with spaces between -> the name."""
    return {spelling: name for name, others in spellings.items() for spelling in (name, *others.split())}


#: Folded label -> emotion. Calm, boredom and disappointment are none of ours, but corpora use them.
LABELS = by_spelling(
    anger="angry ang wut ärger",
    disgust="disgusted dis ekel",
    fear="fearful afraid scared fea angst",
    joy="happy happiness joyful hap freude",
    neutral="neu",
    sadness="sad trauer",
    surprise="surprised sur überraschung",
    calm="",
    disappointment="disappointed",
    boredom="bored langeweile",
)


def fold(text: str) -> str:
    """The form in which two typed names are compared."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def read_lines(path: Path, max_mb: int = MAX_MB) -> Iterator[str]:
    """The lines of a text file, with their ends."""
    try:
        with path.open("rb") as file:
            content = file.read((max_mb << 20) + 1)
        if len(content) > max_mb << 20:
            raise CarmoodError(f"{path} is larger than {max_mb} MB, the limit for such a table")
        yield from io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CarmoodError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error


def read_table(
    path: Path, columns: Mapping[str, str], required: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by column name. `columns` comes from `by_spelling`; others are ignored."""
    lines = read_lines(path)
    top = list(islice(lines, HEADER_LINES))
    try:
        skipped, delimiter, found = _header(path, top, columns, required)
        reader = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=True)
        header = next(reader)
        for record in reader:
            spanned = delimiter.join(record).splitlines()
            if sum(line.count(delimiter) >= len(header) - 1 for line in spanned) > 1:
                raise csv.Error(f"row {skipped + reader.line_num - len(spanned) + 1} runs on into the next")
            cells = {column: record[index].strip() for column, index in found.items() if index < len(record)}
            if any(cells.values()) and record != header:
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        raise CarmoodError(f"{path} is not valid CSV: {error}; look for an unclosed quote") from error


def _header(
    path: Path, lines: list[str], columns: Mapping[str, str], required: Collection[str]
) -> tuple[int, str, dict[str, int]]:
    """The number of lines above the header, the delimiter, and each column's index."""
    for skipped, line in enumerate(lines):
        for delimiter in ",;\t|":
            record = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"[\W_]", "", fold(cell)) for cell in record]
            found: dict[str, int] = {}
            for index, name in enumerate(names):
                # Our own name for a column wins over another spelling of it.
                if (column := columns.get(name)) and (name == column or column not in names):
                    if column in found:
                        raise CarmoodError(f"{path}, row {skipped + 1}: two columns could be `{column}`; rename one")
                    found[column] = index
            if all(column in found for column in required):
                return skipped, delimiter, found
    raise CarmoodError(f"{path} needs a header row with the columns {', '.join(required)}")
