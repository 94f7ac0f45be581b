"""Many drives at once, on this machine's cores or a Dask cluster. What is done is kept, so a run can resume."""

import dataclasses
import glob
import hashlib
import logging
import threading
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import platformdirs

import carmood
from carmood.analyser import Analyser
from carmood.drives.outcome import Outcome
from carmood.drives.player import Audio, Player, ReplayOptions
from carmood.drives.trips import Trip
from carmood.errors import CarmoodError
from carmood.plumbing.progress import progress
from carmood.plumbing.storage import write_whole
from carmood.plumbing.workers import Workers
from carmood.tomlfile import Settings

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 10
#: A file's outcome, or why there is none.
Result = Outcome | str


class Task(NamedTuple):
    job: ReplayOptions
    #: What a worker must have for its results to equal ours.
    models: str
    trip: Trip


class _Kept(msgspec.Struct):
    key: str
    outcomes: list[Outcome]


def replay_trips(
    job: ReplayOptions, analyser: Analyser, trips: list[Trip], *, jobs: int, cluster: str | None = None
) -> Generator[Result]:
    """The result of each file of each trip, in order. `analyser` tells which models the job uses, and is closed."""
    models = _models(analyser)
    analyser.close()
    job = dataclasses.replace(job, config=_anchored(job.config))
    kept = _Cache(job, models)
    trips = [trip._replace(paths=[path.absolute() for path in trip.paths]) for trip in trips]
    keys = [kept.key(trip) for trip in trips]
    todo = {index: Task(job, models, trip) for index, trip in enumerate(trips) if not kept.get(trip, keys[index])}
    if len(todo) < len(trips):
        log.info("%d of %d drives were replayed earlier with the same settings", len(trips) - len(todo), len(trips))
    finished = _on_cluster(todo, cluster) if cluster else _on_cores(todo, jobs)
    early: dict[int, list[Result] | None] = {}
    with closing(finished), progress("Replaying drives", len(todo)) as advance:
        for wanted, trip in enumerate(trips):
            while wanted in todo and wanted not in early:
                index, early[index] = next(finished)
                kept.put(trips[index], keys[index], early[index])
                advance(1)
            results = early.pop(wanted) if wanted in todo else kept.get(trip, keys[wanted])
            cause = "its worker died" if wanted in todo else "its earlier result was deleted meanwhile"
            for result in results or [f"{path}: {cause}" for path in trip.paths]:
                for warning in result.warnings if isinstance(result, Outcome) else ():
                    log.warning("%s", warning)
                yield result


def _anchored(value: Any) -> Any:
    """The config with absolute paths, as a cluster's workers run in other folders."""
    if isinstance(value, Settings):
        return type(value)(**{name: _anchored(each) for name, each in msgspec.structs.asdict(value).items()})
    return value.absolute() if isinstance(value, Path) else value


def _models(analyser: Analyser) -> str:
    """All that decides a result besides the job and the drive."""
    parts = [_code(), f"bundle {analyser.bundle.identity}", f"Vosk model {analyser.vosk_identity}"]
    parts += [f"no {name}" for name in analyser.monitor.absent_experts]
    if phrases := analyser.config.words.phrases:
        parts.append(f"phrases {_digest([phrases])[:12]}")
    return ", ".join(parts)


@cache
def _code() -> str:
    """The version, and a digest of the code: in a checkout, that changes while the version stays."""
    package = Path(carmood.__file__).parent
    sources = (file for pattern in ("**/*.py", "words/phrases/*") for file in sorted(package.glob(pattern)))
    return f"carmood {carmood.__version__} ({_digest(sources)[:12]})"


def _digest(paths: Iterable[Path | None]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in paths if file and file.is_file())).hexdigest()


class _Cache:
    """One file for each drive, valid while the drive, the settings, the models and the code stay the same."""

    def __init__(self, job: ReplayOptions, models: str) -> None:
        self._folder = platformdirs.user_cache_path("carmood") / "replay"
        self._writable = True
        named = job.config.driver.profile
        profile = _digest(sorted(named.parent.glob(f"{glob.escape(named.stem)}*")) if named else [])
        self._digest = hashlib.sha256(f"{job!r} {models} {profile}".encode(errors="replace"))

    def key(self, trip: Trip) -> str:
        digest = self._digest.copy()
        for path in trip.paths:
            with suppress(OSError):
                status = path.stat()
                digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        return digest.hexdigest()

    def get(self, trip: Trip, key: str) -> list[Outcome] | None:
        try:
            kept = msgspec.json.decode(self._file(trip).read_bytes(), type=_Kept)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        return kept.outcomes if kept.key == key and len(kept.outcomes) == len(trip.paths) else None

    def put(self, trip: Trip, key: str, results: list[Result] | None) -> None:
        outcomes = [each for each in results or () if isinstance(each, Outcome)]
        if len(outcomes) == len(trip.paths) and self._writable:
            try:
                write_whole(self._file(trip), msgspec.json.encode(_Kept(key, outcomes)))
            except CarmoodError as error:
                self._writable = False
                log.warning("%s; this run cannot be resumed", error)

    def _file(self, trip: Trip) -> Path:
        return self._folder / f"{hashlib.sha256(bytes(trip.paths[0])).hexdigest()}.json"


_worker = threading.local()


def replay_task(task: Task) -> list[Result]:
    """Run in a worker, which keeps its models loaded from one drive to the next."""
    return [_replay(task, path) for path in task.trip.paths]


def _replay(task: Task, path: Path) -> Result:
    try:
        if getattr(_worker, "job", None) != (task.job, task.models):
            _close_player()
            _worker.player = Player(task.job)
            if (models := _models(_worker.player.analyser)) != task.models:
                raise CarmoodError(f"{path}: its worker has {models}, and not {task.models}")
            _worker.job = task.job, task.models
        return Outcome.of(each for each in _worker.player.play(path, trip=task.trip) if not isinstance(each, Audio))
    except CarmoodError as error:
        return str(error)
    except Exception as error:  # One drive must not cost the rest.
        _close_player()
        return f"{path}: {error!r}"


def _close_player() -> None:
    _worker.job = None
    if player := vars(_worker).pop("player", None):
        player.analyser.close()


def _on_cores(todo: dict[int, Task], jobs: int) -> Generator[tuple[int, list[Result] | None]]:
    indices = list(todo)
    with Workers(jobs) as workers:
        for position, result in workers.as_completed(replay_task, list(todo.values())):
            yield indices[position], None if isinstance(result, Exception) else result


def _on_cluster(todo: dict[int, Task], address: str) -> Generator[tuple[int, list[Result] | None]]:
    """The workers must see the drives, and any models that the job names, at the same paths."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise CarmoodError("--cluster needs an extra: pip install '.[cluster]'") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CarmoodError(f"cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            log.warning("the cluster has no workers yet; waiting for them")
        futures = {client.submit(replay_task, task, pure=False): index for index, task in todo.items()}
        for future in as_completed(futures, loop=client.loop):
            index = futures.pop(future)
            try:
                yield index, future.result()
            except KilledWorker:
                yield index, None
