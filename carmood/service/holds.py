"""The holds that are on, kept in the runtime folder so that a call stays private through a restart."""

import logging
from pathlib import Path

import msgspec

from carmood.errors import CarmoodError
from carmood.events import MAX_NAME_CHARACTERS, Hold
from carmood.plumbing.storage import write_whole
from carmood.timeline import MAX_HOLDS

log = logging.getLogger(__name__)

#: A head unit that crashes in a call must not leave the monitor deaf for the rest of the day.
MAX_HOLD_S = 3600.0


class _Stored(msgspec.Struct):
    #: The boot whose clock the times are on. A runtime folder under /tmp may outlast it.
    boot: str
    until: dict[str, float]


class HoldStore:
    """Its times are those of the boot clock. If the file fails, the holds of this run are in force all the same."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._failed = False

    def load(self, now: float) -> list[Hold]:
        """What is left of the holds of an earlier run."""
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return []
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            log.warning("cannot read the holds of the last run from %s: %s", self._path, error)
            return []
        left = {name: until - now for name, until in stored.until.items() if until > now and stored.boot == self._boot}
        return [Hold(min(seconds, MAX_HOLD_S), name[:MAX_NAME_CHARACTERS]) for name, seconds in left.items()][
            :MAX_HOLDS
        ]

    def save(self, now: float, holds: dict[str, float]) -> None:
        """`holds` has the seconds that are left of each."""
        stored = _Stored(self._boot, {name: now + seconds for name, seconds in holds.items()})
        try:
            write_whole(self._path, msgspec.json.encode(stored))
            self._failed = False
        except CarmoodError as error:
            if not self._failed:
                log.warning("%s; holds will not survive a restart", error)
            self._failed = True
