"""Where the log goes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def log_to(stream: object, *, instead_of: object) -> Iterator[None]:
    """A handler keeps the stream that it was made with, whatever becomes of `sys.stderr`."""
    handlers = [each for each in logging.getLogger().handlers if isinstance(each, logging.StreamHandler)]
    moved = [each for each in handlers if each.stream is instead_of]
    for handler in moved:
        handler.setStream(stream)
    try:
        yield
    finally:
        for handler in moved:
            handler.setStream(instead_of)
