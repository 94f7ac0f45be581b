"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

#: Work that ends sooner than this shows nothing.
_BAR_AFTER_S = 0.5
_LINE_EVERY_S = 15.0


def track(items: Iterable[T], description: str, total: float | None = None) -> Iterator[T]:
    """Yield `items`, showing how many are done."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function to call with each amount done. A terminal gets a bar; a log gets a line now and then."""
    with (_bar if sys.stderr.isatty() else _lines)(description, total) as advance:
        yield advance


@contextmanager
def _lines(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    done, due = 0.0, time.monotonic() + _LINE_EVERY_S

    def advance(amount: float) -> None:
        nonlocal done, due
        done += amount
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_EVERY_S
            share = f" of {total:.0f} ({done / total:.0%})" if total else ""
            print(f"{description}: {done:.0f}{share}", file=sys.stderr, flush=True)

    yield advance


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    # Rich sends redirected output to its own console, so standard output is only passed through it on a terminal.
    console = Console(stderr=True, soft_wrap=True)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
    task = bar.add_task(description, total=total)
    due = time.monotonic() + _BAR_AFTER_S

    def advance(amount: float) -> None:
        bar.advance(task, amount)
        if not bar.live.is_started and time.monotonic() >= due:
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()
