"""The folder of recordings: their numbers, and deleting them by size, by age or by driver."""

import logging
import math
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from carmood.errors import CarmoodError
from carmood.plumbing.clock import boottime
from carmood.recording.reader import Recording, is_recording

log = logging.getLogger(__name__)

DAY_S = 86_400
#: The start of 2025. A clock that shows less has not been set.
EARLIEST_S = 1_735_689_600
#: A file's date that is further than this from where it belongs tells of a wrong clock, then or now.
DOUBT_S = 3 * 365 * DAY_S
SWEEP_S = 600
_NAME = re.compile(r"(\d{6,})-\d{8}T\d{6}Z\.mcap")


def numbered(folder: Path) -> list[tuple[int, Path]]:
    """Numbers and files, oldest first. A file that has been renamed is no longer ours to count or delete."""
    return sorted((int(found[1]), path) for path in folder.iterdir() if (found := _NAME.fullmatch(path.name)))


def delete_oldest(folder: Path, keep_bytes: int) -> None:
    for _, path in reversed(numbered(folder)):
        keep_bytes -= path.stat().st_size
        if keep_bytes < 0:
            path.unlink()
            log.info("deleted %s to keep within keep_mb", path)


def recordings_of(folder: Path, driver: str | None) -> list[Path]:
    """This driver's, renamed ones included. "" stands for those that name nobody, and None for all."""
    found = []
    for path in filter(is_recording, folder.iterdir()) if folder.is_dir() else ():
        named = "" if _NAME.fullmatch(path.name) else None
        with suppress(CarmoodError):
            named = Recording(path).header.driver or ""
        if named is not None and driver in (named, None):
            found.append(path)
    return found


class Expiry:
    """Deletes recordings by the date of their last write. Where a date is in doubt, the file stays for longer."""

    def __init__(self, folder: Path, days: float) -> None:
        self._folder, self._keep_s = folder, days * DAY_S
        self._swept, self._boot_date = -math.inf, math.inf

    def sweep(self) -> None:
        """Call it often. It works every `SWEEP_S`, and believes a jump ahead only when it sees it for a second time."""
        if (uptime := boottime()) < self._swept + SWEEP_S:
            return
        boot_date = time.time() - uptime
        now = min(boot_date, self._boot_date) + uptime
        if now < EARLIEST_S and self._swept < 0:
            log.warning("the clock is not set, so keep_days cannot tell the age of recordings until it is")
        self._swept, self._boot_date = uptime, boot_date
        try:
            if now >= EARLIEST_S and self._folder.is_dir():
                self._delete_old(now)
        except OSError as error:
            log.warning("keep_days cannot delete %s: %s", error.filename, error.strerror)

    def _delete_old(self, now: float) -> None:
        latest = 0.0
        for _, path in numbered(self._folder):
            date = path.stat().st_mtime
            if not now - self._keep_s - DOUBT_S < date < now + DOUBT_S:
                os.utime(path, (now, now))
            # A file is no older than one that was recorded before it, whatever the clock showed.
            elif date <= now and (latest := max(latest, date)) < now - self._keep_s:
                path.unlink()
                log.info("deleted %s, which was older than keep_days", path)
