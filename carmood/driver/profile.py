"""A baseline kept in a file between runs."""

import logging
import math
from pathlib import Path

import msgspec

from carmood.bundle import Bundle
from carmood.driver.baseline import MEMORY, Baseline, Habit
from carmood.plumbing.storage import replacing

FORMAT = 1
MAX_BYTES = 1 << 16
log = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    format: int


class _Stored(_Versioned):
    bundle: str
    habit: Habit


class _Unusable(Exception):
    """The file holds something that this carmood and bundle must neither use nor replace."""


class Profile:
    """Neither call raises: a profile that fails must not stop the monitor. `problem` says what is wrong."""

    def __init__(self, path: Path, bundle: Bundle) -> None:
        self.path = path
        self.problem: str | None = None
        self._bundle = bundle
        self._stored: Habit | None = None
        self._writable = False

    def load(self) -> Baseline:
        """A new baseline that starts from the stored one, or from nothing."""
        try:
            self._stored, self._writable, self.problem = self._read(), True, None
        except _Unusable as error:
            self._stored, self._writable = None, False
            self._complain(f"{error}; it is kept but not used, so move it away or name another")
        return Baseline(self._bundle, (self._stored or Habit.blank(self._bundle)) if self._writable else None)

    def save(self, baseline: Baseline) -> None:
        """Store what `baseline` learnt before its first reset. It costs nothing when there is nothing new."""
        habit = baseline.first_habit
        if not self._writable or not habit.weight or habit == self._stored:
            return
        try:
            self._read()  # Something else may have been put there since.
            self._write(msgspec.json.encode(_Stored(FORMAT, self._bundle.identity, habit)) + b"\n")
            self._stored, self.problem = habit, None
        except _Unusable as error:
            self._complain(f"{error}; it is kept, and the baseline is not saved")
        except OSError as error:
            self._complain(f"cannot be written: {error.strerror}")

    def _complain(self, problem: str) -> None:
        problem = f"the profile {self.path} {problem}"
        if problem != self.problem:
            log.warning(problem)
        self.problem = problem

    def _read(self) -> Habit | None:
        try:
            if not self.path.exists():
                return None
            if not self.path.is_file() or self.path.stat().st_size > MAX_BYTES:
                raise _Unusable("is no profile")
            content = self.path.read_bytes()
            if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
                raise _Unusable(f"has format {found}, and this carmood reads {FORMAT}")
            stored = msgspec.json.decode(content, type=_Stored)
        except OSError as error:
            raise _Unusable(f"cannot be read: {error.strerror}") from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _Unusable(f"is damaged: {error}") from error
        if stored.bundle != self._bundle.identity:
            raise _Unusable(f"was made for the bundle {stored.bundle}, not {self._bundle.identity}")
        weight, mean = stored.habit.weight, stored.habit.mean
        if len(mean) != len(self._bundle.classes) or not 0 <= weight <= MEMORY or math.hypot(*mean) > 1000:
            raise _Unusable("is damaged: its numbers are out of range")
        return stored.habit

    def _write(self, content: bytes) -> None:
        """After a power cut at any point, the file is the old profile or the new one."""
        path = self.path.resolve()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, synced=True) as file:
            file.write(content)
