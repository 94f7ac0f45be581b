"""Runs clips and drives through the monitor's own stages, on all cores."""

import logging
import os
import signal
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context, util
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from carmood.analyser import Analyser
from carmood.bundle import Bundle, load_bundle
from carmood.config import Config, RecordSettings
from carmood.corpora.clips import Clip
from carmood.drives.classify import classify
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import Condition
from carmood.evaluation.scores import ClipResult, clip_result
from carmood.plumbing.progress import track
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
        config = replace(config, record=RecordSettings())
        bundle = without_experts(load_bundle(config.bundle), without)
        self.analyser = Analyser(config, bundle=bundle, save_profile=False)
        self.analyser.monitor.early_estimates = False
        self._jobs = jobs or len(os.sched_getaffinity(0))
        self._pool = ProcessPoolExecutor(self._jobs, get_context("spawn"), _start_worker, (config, tuple(without)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.analyser.close()

    def map(
        self, work: Callable[[Analyser, Item], Result], items: Sequence[Item], description: str, *, chunk: int = 1
    ) -> list[Result]:
        """`work` on each item, in order. Workers take `chunk` items at a time."""
        results: Iterator[Result]
        if self._jobs == 1 or len(items) <= chunk:
            results = (work(self.analyser, item) for item in items)
        else:
            results = self._pool.map(partial(_work, work), items, chunksize=chunk)
        try:
            return list(track(results, description, len(items)))
        except BrokenProcessPool as error:
            raise CarmoodError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error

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
        samples = read_audio(path, channel=analyser.config.audio.channel)
    except CarmoodError as error:
        return str(error)
    # A clip's noise depends on neither its place in the list nor the number of workers.
    seed = zlib.crc32(os.fsencode(path.name))
    results = [classify(analyser, [condition.apply(samples, seed)]) for condition in conditions]
    return [clip_result(analyser.bundle.classes, each.estimates) for each in results]


_worker: Evaluator


def _start_worker(config: Config, without: tuple[str, ...]) -> None:
    global _worker
    # The parent has given every warning about the set-up, and it handles Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable(logging.WARNING)
    _worker = Evaluator(config, without=without, jobs=1)
    logging.disable(logging.NOTSET)
    threadpool_limits(1)
    util.Finalize(None, _worker.analyser.close, exitpriority=0)


def _work(work: Callable[[Analyser, Any], Result], item: Any) -> Result:
    return work(_worker.analyser, item)
