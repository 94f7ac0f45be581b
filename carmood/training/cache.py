"""Finished steps of a training, kept on disk so that a stopped one resumes."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import joblib
import numpy as np

from carmood import sound
from carmood.bundle import Part
from carmood.plumbing.storage import replacing


def digest(*inputs: object) -> str:
    """Changes when any input does."""
    return joblib.hash(repr(inputs))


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


def remember(path: Path, make: Callable[[], Part]) -> Part:
    """The arrays in the .npz file `path`, made first if it is not there."""
    if not path.exists():
        part = make()
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **part)
    with np.load(path) as arrays:
        return dict(arrays)
