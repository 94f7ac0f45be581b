"""What the daemon has been told, kept so that a restart changes none of it."""

import logging
import os
from pathlib import Path

import msgspec
import platformdirs

from carmood.errors import CarmoodError
from carmood.events import MAX_NAME_CHARACTERS, OFF, Hold
from carmood.plumbing.storage import replacing, sync, write_whole
from carmood.timeline import MAX_HOLDS

log = logging.getLogger(__name__)

#: A head unit that crashes in a call must not leave the monitor deaf for the rest of the day.
MAX_HOLD_S = 3600.0
SWITCHED_OFF = "the monitor is switched off; while it runs, `carmood ctl on` opens the microphone again"


class Standing(msgspec.Struct):
    """It lasts until the next boot, after which someone else may be driving."""

    #: The boot whose clock the times are on. A runtime folder under /tmp may outlast it.
    boot: str
    #: The end of each of the latest holds, those that are over included.
    until: dict[str, float] = {}
    driver: str = ""
    #: None where the config decides.
    recording: bool | None = None


class Orders:
    """If the file in the runtime folder fails, the orders of this run are in force all the same."""

    def __init__(self, path: Path) -> None:
        self._path, self._failed = path, False
        self.standing = Standing(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=Standing)
            self.standing = stored if stored.boot == self.standing.boot else self.standing
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            log.warning("cannot read the holds of the last run from %s: %s", path, error)

    def holds(self, now: float) -> list[Hold]:
        """What is left of them at this time of the boot clock."""
        left = [(name, until - now) for name, until in self.standing.until.items() if until > now and name != OFF]
        return [Hold(min(seconds, MAX_HOLD_S), name[:MAX_NAME_CHARACTERS]) for name, seconds in left[:MAX_HOLDS]]

    def note_holds(self, now: float, holds: dict[str, float]) -> None:
        """`holds` has the seconds that are left of each."""
        over = [name for name in self.standing.until if name not in holds][-MAX_HOLDS:]
        self.standing.until = dict.fromkeys(over, 0.0) | {name: now + seconds for name, seconds in holds.items()}

    def save(self) -> None:
        try:
            write_whole(self._path, msgspec.json.encode(self.standing))
            self._failed = False
        except CarmoodError as error:
            if not self._failed:
                log.warning("%s; holds and the choice of driver will not survive a restart", error)
            self._failed = True


def is_off() -> bool:
    """Whether this user's monitor has been switched off."""
    return os.path.lexists(_switch())


def store_off(off: bool) -> None:
    """It outlasts a boot and a power cut."""
    path = _switch()
    try:
        if off and not is_off():
            with replacing(path, synced=True) as file:
                file.write(b"carmood does not listen while this file exists. `carmood ctl on` removes it.\n")
        elif is_off() and not off:
            path.unlink()
            sync(path.parent)
    except OSError as error:
        outcome = "it is off, but will listen again after a restart" if off else "it stays off"
        raise CarmoodError(f"the monitor cannot change {path} ({error.strerror}), so {outcome}") from error


def _switch() -> Path:
    return platformdirs.user_state_path("carmood") / "off"
