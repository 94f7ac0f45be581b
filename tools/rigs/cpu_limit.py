"""Hold a process and its children to a share of one core, by stopping and continuing them. It needs no privileges."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import psutil

SLICE_S = 0.002
#: carmood takes a stop of a second for a suspend.
LONGEST_STOP_S = 0.5
RESCAN_S = 0.3


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """From each process's CPU clock (as clock_getcpuclockid names it), since /proc moves in ticks of 10 ms."""
    total = 0.0
    for process in processes:
        with suppress(OSError):
            total += time.clock_gettime(~process.pid << 3 | 2)
    return total


class CpuLimit:
    """`family` lists the processes as they are now. `share` may be changed while it runs."""

    def __init__(self, family: Callable[[], list[psutil.Process]], share: float) -> None:
        self.share = share
        self._family = family
        self._used = {process: cpu_seconds([process]) for process in family()}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._hold)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _hold(self) -> None:
        owed_s, scanned = 0.0, 0.0
        then = time.monotonic()
        while not self._done.wait(SLICE_S):
            self._each(psutil.Process.suspend)
            try:
                if then > scanned + RESCAN_S:
                    scanned, self._used = then, {each: self._used.get(each, 0.0) for each in self._family()}
                used, now = {each: cpu_seconds([each]) for each in self._used}, time.monotonic()
                spent_s = sum(max(used[each] - self._used[each], 0) for each in used)
                # An idle spell earns at most one slice.
                owed_s = max(owed_s + spent_s / self.share - (now - then), -SLICE_S / self.share)
                self._used, then = used, now
                time.sleep(min(max(owed_s, 0), LONGEST_STOP_S))
            finally:
                self._each(psutil.Process.resume)

    def _each(self, action: Callable[[psutil.Process], None]) -> None:
        for process in self._used:
            with suppress(psutil.NoSuchProcess):
                action(process)
