"""The error that users are meant to read, and Ctrl-C as itself."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class CarmoodError(Exception):
    """Bad input or a bad set-up. The text names the cause and how to mend it."""


def interruptible(step: Callable[..., T], *arguments: object) -> T:
    """Numba wraps a Ctrl-C that lands in a kernel in one SystemError for each array that the kernel returns."""
    try:
        return step(*arguments)
    except SystemError as error:
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
