"""What the measures have in common: the groups of corpora, each split's car noise, and a cache of what was heard."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from carmood.bundle import Bundle
from carmood.corpora.clips import Clip
from carmood.plumbing.storage import write_whole
from carmood.training.cache import digest

NEVER_TRAINED = ("ravdess", "nemo", "emovo")
TRAINED = ("cremad", "emodb", "bangla", "indo")
T = TypeVar("T")


def car_noises(data: Path, split: str, test: str = "*car*.opus") -> tuple[Path, ...]:
    """The recordings that match `test`, or for any other split the one that is set aside for choosing."""
    return tuple(sorted((data / "noise/cabin").glob(test if split == "test" else "electric_car_a.opus")))


def ased_clips(folder: Path | None) -> list[Clip]:
    """A folder names the emotion, and a file name's last number the speaker."""
    emotions = {"01Neutral": "neutral", "02Fearful": "fear", "03Happy": "joy", "04Sad": "sadness", "05Angry": "anger"}
    return [
        Clip(path, emotion, f"ased {path.stem.split('-')[-1][:2]}", "ased")
        for name, emotion in (emotions.items() if folder else ())
        for path in sorted(Path(folder or "", name).glob("*.wav"))
    ]


def hearing_digest(bundle: Bundle) -> str:
    """Changes with the parts that hear, and not with those that judge."""
    judging = ("voice.npz", "contrast.npz", "mood.npz", "fusion.npz")
    return digest(sorted(item for item in bundle.manifest.checksums.items() if item[0] not in judging))


def cached(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        write_whole(path, pickle.dumps(make()))
    return pickle.loads(path.read_bytes())
