"""Runs clips and drives through the monitor's own stages, on all cores."""

import os
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.bundle import Bundle, load_bundle
from carmood.config import Config, RecordSettings
from carmood.corpora.clips import Clip
from carmood.drives.classify import classify
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import Condition
from carmood.evaluation.scores import ClipResult, clip_result
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.sources.files import read_audio

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Fewer clips than this are done sooner than a worker starts.
CLIPS_PER_WORKER = 50


def without_experts(bundle: Bundle, names: Collection[str]) -> Bundle:
    """The bundle as it runs where these experts cannot."""
    if not names:
        return bundle
    experts = bundle.manifest.experts
    if unknown := sorted(set(names) - experts.keys()):
        raise CarmoodError(f"the bundle has no expert {unknown[0]}; it has {', '.join(experts)}")
    voice = bundle.parts["voice"]
    if voice["teams"][:, [name in names for name in voice["experts"].tolist()]].any(axis=1).all():
        raise CarmoodError(f"the bundle was not trained to run without {', '.join(names)}")
    kept = {name: kind for name, kind in experts.items() if name not in names}
    return Bundle(replace(bundle.manifest, experts=kept), bundle.parts)


class Evaluator:
    """An analyser here, and one in each worker process. It writes no profile and no recording."""

    def __init__(self, config: Config, *, without: Collection[str] = (), jobs: int | None = None) -> None:
        self._setup = replace(config, record=RecordSettings()), tuple(without)
        self.analyser = _open(*self._setup)
        self._workers = Workers(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
        self.analyser.close()

    def map(
        self, work: Callable[[Analyser, Item], Result], items: Sequence[Item], description: str, *, chunk: int = 1
    ) -> list[Result]:
        """`work` on each item, in order. Workers take `chunk` items at a time."""
        results: Iterator[Result]
        if self._workers.jobs == 1 or len(items) <= chunk:
            results = (work(self.analyser, item) for item in items)
        else:
            chunks = [items[start : start + chunk] for start in range(0, len(items), chunk)]
            results = chain.from_iterable(self._workers.map(partial(_work, self._setup, work), chunks))
        return list(track(results, description, len(items)))

    def clips(self, clips: Sequence[Clip], conditions: Sequence[Condition]) -> dict[Condition, list[ClipResult]]:
        """What became of each clip in each condition. Each file is decoded once."""
        work = partial(_classify, conditions)
        rows = self.map(work, [clip.path for clip in clips], "clips", chunk=CLIPS_PER_WORKER // len(conditions) + 1)
        if faults := [row for row in rows if isinstance(row, str)]:
            raise CarmoodError("these clips cannot be read:\n  " + "\n  ".join(faults))
        columns = zip(*(row for row in rows if not isinstance(row, str)), strict=True)
        return {condition: list(column) for condition, column in zip(conditions, columns, strict=True)}


def _classify(conditions: Sequence[Condition], analyser: Analyser, path: Path) -> list[ClipResult] | str:
    """What is heard in each condition, or why the file cannot be read."""
    try:
        samples = read_audio(path)
    except CarmoodError as error:
        return str(error)
    # A clip's noise depends on neither its place in the list nor the number of workers.
    seed = zlib.crc32(os.fsencode(path.name))
    results = [classify(analyser, [condition.apply(samples, seed)], voiceprints=False) for condition in conditions]
    return [clip_result(analyser.bundle.classes, each.estimates) for each in results]


def _open(config: Config, without: tuple[str, ...]) -> Analyser:
    return Analyser(config, bundle=without_experts(load_bundle(config.bundle), without), save_profile=False)


#: A worker serves one evaluator all its life, so it holds one analyser at most.
_opened: list[Analyser] = []


def _work(
    setup: tuple[Config, tuple[str, ...]], work: Callable[[Analyser, Item], Result], items: Sequence[Item]
) -> list[Result]:
    if not _opened:
        _opened.append(_open(*setup))
    return [work(_opened[0], item) for item in items]
