"""Work spread over processes."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from carmood.errors import CarmoodError

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkerDied(CarmoodError):
    """The process that had an item was killed, or crashed."""


class Workers:
    """Processes that start when there is work, and stay for the next call, so that what they have loaded does too.

    Each has a pipe of its own. Unlike in `concurrent.futures`, one that crashes takes only its present item with it.
    """

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or len(os.sched_getaffinity(0))
        self._idle: list[Connection] = []
        self._processes = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._idle.clear()
        self._processes.close()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
        """`work` on each item, in order. The first failure is raised."""
        for result in self.attempt(work, items):
            if isinstance(result, Exception):
                raise result
            yield result

    def attempt(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result | Exception]:
        """Each item's result or failure, in order."""
        early: dict[int, Result | Exception] = {}
        results = self.as_completed(work, items)
        for wanted in range(len(items)):
            while wanted not in early:
                index, early[index] = next(results)
            yield early.pop(wanted)

    def as_completed(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | Exception]]:
        """Each item's index with its result or failure, as soon as it is there. `work` must be picklable."""
        waiting = list(reversed(range(len(items))))
        busy: dict[Any, int] = {}
        while waiting or busy:
            while waiting and len(busy) < self.jobs:
                connection = self._idle.pop() if self._idle else self._start()
                busy[connection] = waiting.pop()
                with suppress(ConnectionError):
                    connection.send((work, items[busy[connection]]))
            ready: Any
            for ready in wait(list(busy)):
                try:
                    result = ready.recv()
                    self._idle.append(ready)
                except (EOFError, ConnectionError):
                    result = WorkerDied("a worker process died, perhaps for lack of memory; try fewer --jobs")
                yield busy.pop(ready), result

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        # Ctrl-C is the parent's to handle. An ignored signal stays ignored in the child, from its first import on.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        self._processes.callback(process.join)
        # A worker holds nothing that needs saving, and its recogniser ends with it.
        self._processes.callback(process.kill)
        return ours


def _serve(connection: Connection) -> None:
    """A worker ends with its connection, so it does not outlive a parent that was killed."""
    # The parent has said all that there is to say about the set-up; warnings about an item still show.
    logging.basicConfig(format="carmood: %(message)s")
    for name in ("carmood.recogniser", "carmood.voice"):
        logging.getLogger(name).setLevel(logging.ERROR)
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
    with suppress(EOFError, ConnectionError):
        while True:
            work, item = connection.recv()
            try:
                result = work(item)
            except Exception as error:
                result = error
            connection.send(result)
