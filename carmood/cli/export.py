"""`carmood export`: recordings as WAV and label files."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.errors import CarmoodError
from carmood.plumbing.display import printable

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("drives", nargs="+", type=Path, metavar="DRIVE", help="a recording, or a folder of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the files go")


def run(arguments: Namespace) -> int:
    from carmood.drives.export import export
    from carmood.drives.player import find_drives
    from carmood.recording.reader import is_recording

    drives = [
        each for each in find_drives(arguments.drives) if is_recording(each.path) or each.path in arguments.drives
    ]
    if not drives:
        raise CarmoodError("there is no recording (.mcap) to export")
    status = 0
    for path, name in drives:
        try:
            written = export(path, (arguments.out / name).with_suffix(""))
        except CarmoodError as error:
            log.error("%s", printable(error))
            status = 2
        else:
            print(printable(f"{path}: wrote {', '.join(map(str, written))}"), flush=True)
    return status
