"""Finished steps of a training, kept on disk so that a stopped one resumes."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from carmood import sound
from carmood.bundle import Part
from carmood.plumbing.storage import replacing

log = logging.getLogger(__name__)


def digest(*inputs: object) -> str:
    """Changes when any input does."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def part_digest(part: Part) -> str:
    return digest(*((name, hashlib.sha256(part[name].tobytes()).hexdigest()) for name in sorted(part)))


def files_digest(paths: Iterable[Path]) -> str:
    return digest(*((str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in paths))


def code_digest(*things: Callable[..., object]) -> str:
    """Changes with the source of the modules that define these functions and classes."""
    return digest(*(Path(str(sys.modules[thing.__module__].__file__)).read_bytes() for thing in things))


def sound_digest() -> str:
    """Changes with the source of any stage between samples and features."""
    return digest(*(path.read_bytes() for path in sorted(Path(sound.__file__).parent.glob("*.py"))))


def recall(path: Path) -> Part | None:
    """The arrays in the .npz file `path`, or None if it is absent or fails its checksums."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except Exception:  # Damage shows as a dozen kinds of error, from zipfile, zlib and NumPy's parser.
        return None


def keep(path: Path, part: Part) -> Part:
    """Store the arrays if the disk takes them, and return them."""
    try:
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **part)
    except OSError as error:
        _warn_once(error.strerror)
    return part


@cache
def _warn_once(cause: str) -> None:
    log.warning("cannot write to the cache (%s); training goes on, but could not resume if stopped", cause)


def remember(path: Path, make: Callable[[], Part]) -> Part:
    """The arrays kept in `path`, or else those that `make` gives."""
    return recall(path) or keep(path, make())
