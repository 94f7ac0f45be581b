"""Features of labelled clips and of their copies in cabins, made on all cores and cached."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.corpora.clips import Clip
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.sound.quality import levels_db
from carmood.sound.utterance import Extractor, Utterance
from carmood.training.cache import code_digest, digest, files_digest, keep, part_digest, recall
from carmood.training.drives import Drive, Style, hear_drive, plan_drives
from carmood.training.examples import Examples
from carmood.training.recipe import CabinRecipe, matching
from carmood.voice.trunk import Tokens, Trunk

Kind = Callable[..., Extractor]
#: Clips in one cache file, or a drive's more.
BATCH = 150


class Feature(NamedTuple):
    """`reader()` runs in a worker, and gives the function from an utterance to its rows."""

    reader: Callable[[], Callable[[Utterance], np.ndarray]]
    #: Changes when the rows would.
    key: str
    dtype: type = np.float32


def in_memory(part: Part) -> Part:
    """A loaded bundle's models are mapped from their files, and lose the files' names on the way to a worker."""
    return {name: np.array(array) for name, array in part.items()}


def tokens_feature(trunk: Part) -> Feature:
    return Feature(partial(Trunk, in_memory(trunk)), digest(part_digest(trunk), code_digest(Trunk)), np.float16)


def features_of(kinds: Iterable[Kind], trunk: Part | None = None) -> dict[str, Feature]:
    """The features of these extractor classes, by their names. `Tokens` needs the trunk."""
    return {
        kind.__name__: tokens_feature(trunk)
        if trunk and kind is Tokens
        else Feature(partial(methodcaller, "features", kind), digest(kind.__name__, code_digest(kind)))
        for kind in kinds
    }


@dataclass(frozen=True)
class Extracted:
    """One entry for each utterance. A clip may have none, or several."""

    clips: list[Clip]
    seconds: np.ndarray
    #: A number for its drive: one speaker through one channel.
    drives: np.ndarray
    #: (utterances, 2), as `levels_db` gives them.
    levels: np.ndarray
    features: dict[str, list[np.ndarray]]

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """-1 where it is no class."""
        return np.array([classes.index(c.emotion) if c.emotion in classes else -1 for c in self.clips], int)

    @property
    def speakers(self) -> np.ndarray:
        return np.array([clip.group for clip in self.clips])

    def examples(self, kind: Kind, classes: tuple[str, ...], shares: Mapping[str, float] = {}) -> Examples:
        corpora, weights = np.array([clip.corpus for clip in self.clips]), row_weights(self.clips, shares)
        rows = self.features[kind.__name__]
        return Examples(rows, self.labels(classes), self.speakers, classes, corpora, self.drives, weights)


def row_weights(clips: Sequence[Clip], shares: Mapping[str, float]) -> np.ndarray:
    """Weights that sum to 1: each corpus by its share (by size where not given), and its classes alike within it."""
    sizes = Counter(clip.corpus for clip in clips)
    cells = Counter((clip.corpus, clip.emotion) for clip in clips)
    kinds = Counter(corpus for corpus, _ in cells)
    share = {corpus: shares.get(corpus, size / len(clips)) / kinds[corpus] for corpus, size in sizes.items()}
    weights = np.array([share[clip.corpus] / cells[clip.corpus, clip.emotion] for clip in clips])
    return weights / weights.sum()


def cabin_digest(recipe: CabinRecipe) -> str:
    recordings = files_digest(matching(recipe.steady)), files_digest(matching(recipe.passing))
    return digest(recordings)


def extract(
    clips: Sequence[Clip],
    styles: Sequence[Style],
    features: Mapping[str, Feature],
    folder: Path,
    detector: Part,
    cabin: CabinRecipe = CabinRecipe(),  # noqa: B008 (frozen)
    seed: int = 0,
) -> Extracted:
    """The features of one copy of the clips in each style. `folder` is the cache."""
    stages = digest(code_digest(extract), part_digest(detector), cabin_digest(cabin))
    copies = (plan_drives(clips, style, (seed, copy, len(style))) for copy, style in enumerate(styles))
    batches = [batch for drives in copies for batch in _batches(drives)]
    paths = []
    for batch in batches:
        sources = [(files_digest(clip.path for clip in drive.clips), drive.seed) for drive in batch]
        key = digest(stages, sources, batch[0].style)
        paths.append({name: folder / "features" / f"{digest(key, each.key)}.npz" for name, each in features.items()})
    found = [{name: part for name, path in files.items() if (part := recall(path))} for files in paths]
    todo = [index for index, parts in enumerate(found) if len(parts) < len(features)]
    jobs = [(batches[i], {name: each for name, each in features.items() if name not in found[i]}) for i in todo]
    work = partial(_extract_batch, cabin, detector)
    with Workers() as workers:
        results = workers.map(work, jobs) if len(jobs) > 4 else map(work, jobs)
        for index, made in zip(todo, track(results, "features", len(jobs)), strict=True):
            found[index] |= {name: keep(paths[index][name], part) for name, part in made.items()}
    return _gathered(batches, found, list(features))


def _batches(drives: list[Drive]) -> Iterator[list[Drive]]:
    batch: list[Drive] = []
    for drive in drives:
        batch.append(drive)
        if sum(len(each.clips) for each in batch) >= BATCH or drive is drives[-1]:
            yield batch
            batch = []


def _extract_batch(cabin: CabinRecipe, detector: Part, job: tuple[list[Drive], dict[str, Feature]]) -> dict[str, Part]:
    drives, features = job
    readers = {name: feature.reader() for name, feature in features.items()}
    origins, measures = [], []
    rows: dict[str, list[np.ndarray]] = {name: [] for name in features}
    for number, drive in enumerate(drives):
        for index, utterance in hear_drive(drive, cabin, detector):
            origins.append((number, index))
            measures.append((utterance.seconds, *levels_db(utterance.mel)))
            for name, read in readers.items():
                rows[name].append(read(utterance).astype(features[name].dtype))
    return {
        name: {
            "rows": np.concatenate(each) if each else np.empty(0),
            "ends": np.cumsum([len(one) for one in each], dtype=int),
            "origins": np.array(origins, int),
            "measures": np.array(measures),
        }
        for name, each in rows.items()
    }


def _gathered(batches: list[list[Drive]], found: list[dict[str, Part]], names: list[str]) -> Extracted:
    clips, measures, drives, before = [], [], [], 0
    features: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for batch, parts in zip(batches, found, strict=True):
        for name, part in parts.items():
            features[name] += np.split(part["rows"], part["ends"])[:-1]
        measures += part["measures"].tolist()
        for number, index in part["origins"].tolist():
            clips.append(batch[number].clips[index])
            drives.append(before + number)
        before += len(batch)
    table = np.reshape(measures, (-1, 3))
    return Extracted(clips, table[:, 0], np.array(drives, int), table[:, 1:], features)
