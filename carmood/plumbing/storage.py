"""Saving so that an interruption leaves the old file or folder, or the new one, and never half of either."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from carmood.errors import CarmoodError


@contextmanager
def replacing(path: Path, *, mode: int = 0o600, synced: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends. `synced` makes that hold in a power cut too."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with _staged(path, synced=synced) as new, os.fdopen(os.open(new, flags, mode), "wb") as file:
        yield file


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path`, synced, when the block ends."""
    with _staged(path, synced=True) as new:
        new.mkdir()
        yield new


def write_whole(path: Path, content: bytes, *, mode: int = 0o600) -> None:
    try:
        with replacing(path, mode=mode) as file:
            file.write(content)
    except OSError as error:
        raise CarmoodError(f"cannot write {path}: {error.strerror}") from error


def sync(path: Path) -> None:
    """Put a file's content, or a folder's list of names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _staged(path: Path, *, synced: bool) -> Iterator[Path]:
    """The stage is named after `path`, so the next save clears away what a killed one left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = path.with_name(f".carmood-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}")
    new, old = stage / "new", stage / "old"
    with _locked(stage):
        try:
            _clear(stage, path)
            yield new
            for each in (*new.rglob("*"), new) if synced else ():
                sync(each)
            if new.is_dir() and path.exists():
                path.rename(old)
            new.replace(path)
        finally:
            _clear(stage, path)
            stage.rmdir()
    if synced:
        sync(path.parent)


def _clear(stage: Path, path: Path) -> None:
    if (stage / "old").exists() and not path.exists():
        (stage / "old").rename(path)
    for each in stage.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()


@contextmanager
def _locked(stage: Path) -> Iterator[None]:
    """Make the folder and hold it. Whoever held it before removes it, so it may have to be made again."""
    while True:
        with suppress(FileExistsError):
            stage.mkdir(mode=0o700)
        try:
            descriptor = os.open(stage, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink and stage.exists():
                yield
                return
        finally:
            os.close(descriptor)
