"""What the measures have in common: the groups of corpora, each split's car noise, and a cache of what was heard."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from carmood.plumbing.storage import write_whole

NEVER_TRAINED = ("ravdess", "nemo", "emovo")
TRAINED = ("cremad", "emodb", "bangla", "indo")
T = TypeVar("T")


def car_noises(data: Path, split: str, test: str = "*car*.opus") -> tuple[Path, ...]:
    """The recordings that match `test`, or for any other split the one that is set aside for choosing."""
    return tuple(sorted((data / "noise/cabin").glob(test if split == "test" else "electric_car_a.opus")))


def cached(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        write_whole(path, pickle.dumps(make()))
    return pickle.loads(path.read_bytes())
