"""Writing a file so that an interruption leaves the old one or the new one, never half of either."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from carmood.errors import CarmoodError


@contextmanager
def replacing(path: Path, *, mode: int = 0o600, synced: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends. `synced` makes that hold in a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".carmood-{secrets.token_hex(8)}")
    try:
        with os.fdopen(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            if synced:
                file.flush()
                os.fsync(file.fileno())
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)
    if synced:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_whole(path: Path, content: bytes, *, mode: int = 0o600) -> None:
    try:
        with replacing(path, mode=mode) as file:
            file.write(content)
    except OSError as error:
        raise CarmoodError(f"cannot write {path}: {error.strerror}") from error
