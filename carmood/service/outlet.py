"""Standard output and error that never hold up the monitor, whether their reader stalls or their disk is full."""

import io
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from carmood.plumbing.logs import log_to

log = logging.getLogger(__name__)

#: About five minutes of messages.
MAX_LINES = 2000
#: How long the last lines may take.
CLOSE_S = 0.5


class Outlet(io.TextIOBase):
    """Whole lines, written by a thread of their own. Those that find no room are dropped, which is said once."""

    def __init__(self, descriptor: int, complain: Callable[[str], None]) -> None:
        # A copy, since PortAudio's scans point standard error at /dev/null.
        self._descriptor, self._complain = os.dup(descriptor), complain
        #: Whether the reader of a pipe has gone for good.
        self.broken = False
        self._begun = ""
        self._complained = False
        self._lines: queue.Queue[str] = queue.Queue()
        self._thread = threading.Thread(target=self._drain, name="outlet", daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        lines, newline, self._begun = (self._begun + text).rpartition("\n")
        if newline and self._lines.qsize() < MAX_LINES:
            self._lines.put(lines + newline)
        elif newline:
            self._drop("nobody reads it")
        return len(text)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._lines.put("")
            self._thread.join(CLOSE_S)

    def _drain(self) -> None:
        cut = False
        while line := self._lines.get():
            rest = b"\n" * cut + line.encode(errors="backslashreplace")
            try:
                while rest:
                    written = os.write(self._descriptor, rest)
                    rest, cut = rest[written:], not rest[:written].endswith(b"\n")
            except BrokenPipeError:
                self.broken = True
            except OSError as error:
                self._drop(str(error.strerror))
        with suppress(OSError):
            os.close(self._descriptor)

    def _drop(self, cause: str) -> None:
        if not self._complained:
            self._complained = True
            self._complain(cause)


@contextmanager
def outlets() -> Iterator[Callable[[], None]]:
    """Print and log through outlets. What it gives raises BrokenPipeError once the output's reader has gone."""

    def check() -> None:
        if getattr(sys.stdout, "broken", False):
            raise BrokenPipeError

    def complain(cause: str) -> None:
        log.warning("dropping lines of the standard output, and going on: %s", cause)

    with ExitStack() as stack:
        # Anything else stands in for the real stream, as the live view does.
        if type(stderr := sys.stderr) is io.TextIOWrapper:
            stack.callback(setattr, sys, "stderr", stderr)
            sys.stderr = stack.enter_context(Outlet(stderr.fileno(), lambda _: None))
            stack.enter_context(log_to(sys.stderr, instead_of=stderr))
        if type(stdout := sys.stdout) is io.TextIOWrapper:
            stdout.flush()
            stack.callback(setattr, sys, "stdout", stdout)
            sys.stdout = stack.enter_context(Outlet(stdout.fileno(), complain))
        yield check
