"""Where a drive's labels belong, and which lie there already."""

import hashlib
import logging
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from carmood.corpora.labels import Label, label_file, label_files, read_labels
from carmood.errors import CarmoodError
from carmood.plumbing.display import printable
from carmood.report.track import Track

log = logging.getLogger(__name__)


class Labelling(msgspec.Struct):
    #: What the browser keeps the drive's labels under. It follows from the content, so a new name changes nothing.
    key: str
    #: The CSV to save, below the drives' common folder.
    file: str
    #: The labels that lie beside the drive, and the names of the files that hold them.
    given: list[Label] = []
    sources: list[str] = []
    #: Why saving would destroy labels that the page does not hold.
    fault: str | None = None


class Folder:
    """The deepest folder that holds all the drives. Below it, no two have the same name."""

    def __init__(self, drives: Sequence[Path]) -> None:
        self.path = Path(os.path.commonpath([_absolute(drive).parent for drive in drives]))
        #: Each CSV, and the drive that it is for.
        self._owners: dict[str, str] = {}

    def name(self, drive: Path) -> str:
        return printable(self._below(drive))

    def labelling(self, drive: Path, track: Track, classes: Collection[str]) -> Labelling:
        file = os.fsencode(self._below(drive).with_suffix(".csv")).decode(errors="replace")
        labelling = Labelling(_key(drive, track), file)
        try:
            if found := label_file(drive):
                labelling.given = read_labels(found, classes)
                labelling.sources = [printable(each.name) for each in label_files(drive)]
        except CarmoodError as error:
            labelling.fault = printable_lines(error)
            log.warning("the report cannot save labels of %s until its label file is mended", printable(drive))
        if (owner := self._owners.setdefault(file, self.name(drive))) != self.name(drive):
            labelling.fault = f"{printable(file)} is also the label file of {owner}; rename one of the two drives"
        return labelling

    def _below(self, drive: Path) -> Path:
        return _absolute(drive).relative_to(self.path)


def printable_lines(error: CarmoodError) -> str:
    return "\n".join(map(printable, str(error).splitlines()))


def _absolute(path: Path) -> Path:
    """Links are not followed, since labels are looked for beside the link."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _key(drive: Path, track: Track) -> str:
    """A pipe cannot be read twice, so there the level curve stands for the content."""
    if not drive.is_file():
        return hashlib.sha256(track.levels).hexdigest()[:32]
    try:
        with drive.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise CarmoodError(f"cannot read {drive}: {error.strerror}") from error
