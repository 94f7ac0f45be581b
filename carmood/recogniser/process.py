"""The parent's end of one Vosk worker process. No call here blocks for long."""

import json
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from carmood.recogniser import worker
from carmood.recogniser.confidences import Hypotheses
from carmood.recogniser.models import make_overlay

#: Vosk's largest models need about a minute.
LOAD_LIMIT_S = 180.0
_EXIT_S = 0.5


class WorkerFault(Exception):
    """The worker is of no more use. The text says why."""


class WorkerKilled(WorkerFault):
    """By SIGKILL, which is how Linux enforces a limit of memory."""


class WorkerProcess:
    def __init__(self, model: Path) -> None:
        self.ready = False
        #: Ends sent and not yet answered.
        self._owed = 0
        #: Since when the worker has kept us waiting, if it does.
        self._waiting_since: float | None = time.monotonic()
        # Packets arrive whole or not at all, and the socket's buffer is the bounded queue: a few seconds of speech.
        self._link, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._link.setblocking(False)
        with theirs:
            self._overlay = make_overlay(model)
            # Its output is dropped, so that no word can reach a log. Its own session spares it the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [sys.executable, "-P", worker.__file__, self._overlay, str(worker.RECYCLE_AFTER_S)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.pid = self._process.pid

    @property
    def waited_s(self) -> float:
        return 0.0 if self._waiting_since is None else time.monotonic() - self._waiting_since

    def send(self, ticket: int, samples: bytes, *, end: bool) -> bool:
        """Queue samples, unless the queue is full."""
        try:
            self._link.send(
                worker.HEADER.pack(ticket, worker.END if end else worker.MORE) + samples, socket.MSG_NOSIGNAL
            )
        except OSError:
            # If the worker has died, `receive` says so.
            self._waiting_since = self._waiting_since or time.monotonic()
            return False
        self._owed += end
        if self.ready:
            self._waiting_since = (self._waiting_since or time.monotonic()) if self._owed else None
        return True

    def receive(self, hang_limit_s: float) -> dict[int, Hypotheses]:
        """The answers that have come, by ticket. Raises `WorkerFault`."""
        answers = {}
        while reply := self._next_reply():
            ticket, content = json.loads(reply)
            if ticket:
                answers[ticket] = content
                self._owed -= 1
            elif content:
                raise WorkerFault(f"cannot load its model ({content})")
            self.ready = True
            self._waiting_since = time.monotonic() if self._owed else None
        if self.waited_s > (hang_limit_s if self.ready else LOAD_LIMIT_S):
            raise WorkerFault("hung")
        return answers

    def _next_reply(self) -> bytes | None:
        try:
            if reply := self._link.recv(worker.MAX_MESSAGE_BYTES):
                return reply
        except BlockingIOError:
            return None
        except ConnectionError:
            pass
        # The link closes a moment before the exit status is there.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        when = "" if self.ready else " while loading its model"
        if self._process.returncode == -signal.SIGKILL:
            raise WorkerKilled(f"was killed{when}, most likely for lack of memory")
        raise WorkerFault(f"died{when}")

    def wait(self, seconds: float, *, to_send: bool) -> None:
        """Sleep until an answer comes, or there is room in the queue."""
        poll = select.poll()
        poll.register(self._link, select.POLLIN | (select.POLLOUT if to_send else 0))
        poll.poll(1000 * seconds)

    def close(self) -> None:
        self._link.close()
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._overlay, ignore_errors=True)
