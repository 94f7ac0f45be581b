"""Features of labelled clips, through the monitor's own stages, on all cores and cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from carmood import __version__
from carmood.bundle import Part
from carmood.corpora.augment import Cabin
from carmood.corpora.clips import Clip
from carmood.corpora.noise import road
from carmood.plumbing.progress import track
from carmood.sound.cutter import cut
from carmood.sound.utterance import Extractor, Utterance
from carmood.sources.files import read_audio
from carmood.training.cache import code_digest, digest, files_digest, part_digest, remember, sound_digest
from carmood.training.examples import Examples
from carmood.training.recipe import CabinRecipe, matching

Kind = Callable[[], Extractor]
#: Clips in one cache file.
CHUNK = 100
CLEAN = CabinRecipe(copies=0)


@dataclass(frozen=True)
class Extracted:
    """One entry for each utterance that the detector found. A clip may have none, or several."""

    #: The clip that each utterance is from.
    clips: list[Clip]
    seconds: np.ndarray
    features: dict[Kind, list[np.ndarray]]

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        return np.array([classes.index(clip.emotion) for clip in self.clips], int)

    @property
    def speakers(self) -> np.ndarray:
        return np.array([clip.group for clip in self.clips])

    def examples(self, kind: Kind, classes: tuple[str, ...]) -> Examples:
        return Examples(self.features[kind], self.labels(classes), self.speakers, classes)


@cache
def cabin_of(recipe: CabinRecipe) -> Cabin:
    return Cabin(matching(recipe.steady), matching(recipe.passing))


def cabin_digest(recipe: CabinRecipe) -> str:
    recordings = files_digest(matching(recipe.steady)), files_digest(matching(recipe.passing))
    return digest(recordings, code_digest(Cabin, road))


def extract(
    clips: Sequence[Clip],
    detector: Part,
    kinds: Sequence[Kind],
    folder: Path,
    *,
    cabin: CabinRecipe = CLEAN,
    seed: int = 0,
) -> Extracted:
    """The features of each clip and of its copies in a cabin. `kinds` are extractor classes; `folder` is the cache."""
    kinds = list(dict.fromkeys(kinds))
    stages = digest(__version__, part_digest(detector), sound_digest())
    noisy = digest(cabin_digest(cabin), seed) if cabin.copies else ""
    jobs = []
    for copy in range(cabin.copies + 1):
        for start in range(0, len(clips), CHUNK):
            chunk = clips[start : start + CHUNK]
            key = digest(stages, files_digest(clip.path for clip in chunk), copy and (copy, start, noisy))
            files = {
                kind: folder / "features" / f"{digest(key, kind.__name__, code_digest(kind))}.npz" for kind in kinds
            }
            jobs.append((chunk, files, (cabin, (seed, copy, start)) if copy else None))
    todo = [job for job in jobs if not all(path.exists() for path in job[1].values())]
    workers = Parallel(n_jobs=-1 if len(todo) > 4 else 1, return_as="generator")
    for _ in track(workers(delayed(_extract_chunk)(detector, *job) for job in todo), "features", len(todo)):
        pass

    origins: list[Clip] = []
    seconds: list[float] = []
    features: dict[Kind, list[np.ndarray]] = {kind: [] for kind in kinds}
    for chunk, files, _ in jobs:
        for kind, path in files.items():
            with np.load(path) as stored:
                features[kind] += np.split(stored["rows"], stored["ends"])[:-1]
                if kind is kinds[0]:
                    origins += [chunk[index] for index in stored["clips"]]
                    seconds += stored["seconds"].tolist()
    return Extracted(origins, np.array(seconds), features)


def _extract_chunk(
    detector: Part, chunk: Sequence[Clip], files: dict[Kind, Path], noise: tuple[CabinRecipe, tuple[int, ...]] | None
) -> None:
    sounds = (read_audio(clip.path) for clip in chunk)
    if noise:
        cabin, rng = cabin_of(noise[0]), np.random.default_rng(noise[1])
        sounds = (0.05 * cabin(rng, sound) if sound.any() else sound for sound in sounds)
    found = [(index, utterance) for index, sound in enumerate(sounds) for utterance in cut(detector, sound)]
    for kind, path in files.items():
        remember(path, partial(_stored, found, kind))


def _stored(found: list[tuple[int, Utterance]], kind: Kind) -> Part:
    rows = [utterance.features(kind) for _, utterance in found]
    return {
        "rows": np.concatenate(rows) if rows else np.empty(0),
        "ends": np.cumsum([len(each) for each in rows], dtype=int),
        "clips": np.array([index for index, _ in found], int),
        "seconds": np.array([utterance.seconds for _, utterance in found]),
    }
