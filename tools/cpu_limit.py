"""Hold a process and its children to a share of one core, by stopping and continuing them. It needs no privileges."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

SLICE_S = 0.004
#: carmood takes a stop of a second for a suspend.
LONGEST_STOP_S = 0.5


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """From the scheduler's count in nanoseconds, since the usual one moves in ticks of 10 ms."""
    total = 0
    for process in processes:
        for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
            with suppress(OSError, IndexError):
                total += int(task.read_text().split()[0])
    return total / 1e9


class CpuLimit:
    """`share` may be changed while it runs."""

    def __init__(self, processes: list[psutil.Process], share: float) -> None:
        self.share = share
        self._processes = processes
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._hold)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _hold(self) -> None:
        owed_s, used, then = 0.0, cpu_seconds(self._processes), time.monotonic()
        while not self._done.wait(SLICE_S):
            self._each(psutil.Process.suspend)
            spent, now = cpu_seconds(self._processes), time.monotonic()
            # An idle spell earns at most one slice.
            owed_s = max(owed_s + (spent - used) / self.share - (now - then), -SLICE_S / self.share)
            used, then = spent, now
            time.sleep(min(max(owed_s, 0), LONGEST_STOP_S))
            self._each(psutil.Process.resume)

    def _each(self, action) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                action(process)
