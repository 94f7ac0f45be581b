"""Finished steps of a training, kept on disk so that a stopped one resumes."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from carmood.bundle import Part
from carmood.plumbing.storage import replacing
from carmood.training.examples import Examples

_IMPORT = re.compile(r"^\s*from (carmood[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_SEAL = "_digest"
log = logging.getLogger(__name__)


def digest(*inputs: object) -> str:
    """Changes when any input does."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def part_digest(part: Part) -> str:
    arrays = ((name, np.asarray(part[name])) for name in sorted(part))
    return digest(
        *((name, each.shape, each.dtype.str, hashlib.sha256(each.tobytes()).digest()) for name, each in arrays)
    )


def examples_digest(examples: Examples) -> str:
    content = hashlib.sha256()
    for array in (*examples.features, *(each for each in vars(examples).values() if isinstance(each, np.ndarray))):
        content.update(np.ascontiguousarray(array).tobytes())
    return digest(content.hexdigest(), examples.classes, [len(rows) for rows in examples.features])


def files_digest(paths: Iterable[Path]) -> str:
    """Of their content, since a copied or restored file may keep its size and time."""
    return digest(*(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))


def code_digest(*things: Callable[..., object]) -> str:
    """Changes with the source of the modules that define these, and of every module of ours that those draw on."""
    sources: dict[str, bytes] = {}
    waiting = [thing.__module__ for thing in things]
    while waiting:
        if (name := waiting.pop()) not in sources and name.startswith("carmood.") and (spec := _found(name)):
            sources[name] = Path(str(spec.origin)).read_bytes()
            for module, members in _IMPORT.findall(sources[name].decode()):
                waiting += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return digest(*sorted(sources.items()))


def _found(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except ModuleNotFoundError:  # It names a member of a module.
        return None


def recall(path: Path) -> Part | None:
    """The arrays in the .npz file `path`, or None if it is absent or fails its checksums."""
    try:
        with np.load(path) as arrays:
            part = dict(arrays)
        # The archive's own checksums miss damage to its list of names.
        return part if part.pop(_SEAL).item() == part_digest(part) else None
    except Exception:  # Damage shows as a dozen kinds of error, from zipfile, zlib and NumPy's parser.
        return None


def keep(path: Path, part: Part) -> Part:
    """Store the arrays if the disk takes them, and return them."""
    try:
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **part, **{_SEAL: np.array(part_digest(part))})
    except OSError as error:
        _warn_once(error.strerror)
    return part


@cache
def _warn_once(cause: str) -> None:
    log.warning("cannot write to the cache (%s); training goes on, but could not resume if stopped", cause)


def remember(path: Path, make: Callable[[], Part]) -> Part:
    """The arrays kept in `path`, or else those that `make` gives."""
    return recall(path) or keep(path, make())
