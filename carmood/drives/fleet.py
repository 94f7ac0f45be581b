"""Many drives at once, on this machine's cores or a Dask cluster. What is done is kept, so a run can resume."""

import dataclasses
import glob
import hashlib
import logging
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import platformdirs

import carmood
from carmood.analyser import Analyser
from carmood.drives import reproduction
from carmood.drives.outcome import Outcome
from carmood.drives.player import Player, ReplayOptions
from carmood.errors import CarmoodError
from carmood.messages import Message
from carmood.plumbing.progress import progress
from carmood.plumbing.storage import write_whole
from carmood.plumbing.workers import Workers
from carmood.recording import reader
from carmood.sources import files
from carmood.tomlfile import Settings

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 10
#: An outcome, or why there is none.
Result = Outcome | str


class Task(NamedTuple):
    job: ReplayOptions
    #: What a worker must have for its results to equal ours.
    models: str
    path: Path


class _Kept(msgspec.Struct):
    key: str
    outcome: Outcome


def replay_fleet(
    job: ReplayOptions, analyser: Analyser, paths: list[Path], *, jobs: int, cluster: str | None = None
) -> Generator[Result]:
    """Each drive's result, in order. `analyser` tells which models the job uses, and is closed."""
    models = _models(analyser)
    analyser.close()
    job = dataclasses.replace(job, config=_anchored(job.config))
    kept = _Cache(job, models)
    keys = [kept.key(path) for path in paths]
    todo = {index: Task(job, models, path.absolute()) for index, path in enumerate(paths)}
    todo = {index: task for index, task in todo.items() if not kept.get(task.path, keys[index])}
    if len(todo) < len(paths):
        log.info("%d of %d drives were replayed earlier with the same settings", len(paths) - len(todo), len(paths))
    results = _on_cluster(todo, cluster) if cluster else _on_cores(todo, jobs)
    early: dict[int, Result] = {}
    with closing(results), progress("Replaying drives", len(todo)) as advance:
        for wanted, path in enumerate(paths):
            while wanted in todo and wanted not in early:
                index, early[index] = next(results)
                kept.put(paths[index], keys[index], early[index])
                advance(1)
            result = early.pop(wanted) if wanted in todo else kept.get(path, keys[wanted])
            for warning in result.warnings if isinstance(result, Outcome) else ():
                log.warning("%s", warning)
            yield result or f"{path}: its earlier result was deleted meanwhile"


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

    def key(self, path: Path) -> str:
        digest = self._digest.copy()
        with suppress(OSError):
            status = path.stat()
            digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        return digest.hexdigest()

    def get(self, path: Path, key: str) -> Outcome | None:
        try:
            kept = msgspec.json.decode(self._file(path).read_bytes(), type=_Kept)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        return kept.outcome if kept.key == key else None

    def put(self, path: Path, key: str, result: Result) -> None:
        if isinstance(result, Outcome) and self._writable:
            try:
                write_whole(self._file(path), msgspec.json.encode(_Kept(key, result)))
            except CarmoodError as error:
                self._writable = False
                log.warning("%s; this run cannot be resumed", error)

    def _file(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(bytes(path.absolute())).hexdigest()}.json"


_worker = threading.local()


def replay_task(task: Task) -> Result:
    """Run in a worker, which keeps its models loaded from one drive to the next."""
    try:
        if getattr(_worker, "job", None) != (task.job, task.models):
            _close_player()
            _worker.player = Player(task.job)
            if (models := _models(_worker.player.analyser)) != task.models:
                raise CarmoodError(f"{task.path}: its worker has {models}, and not {task.models}")
            _worker.job = task.job, task.models
        with _kept_warnings() as warnings:
            outcome = Outcome.of(item for item in _worker.player.play(task.path) if isinstance(item, Message))
        outcome.warnings = warnings
        return outcome
    except CarmoodError as error:
        return str(error)
    except Exception as error:  # One drive must not cost the rest.
        _close_player()
        return f"{task.path}: {error!r}"


@contextmanager
def _kept_warnings() -> Iterator[list[str]]:
    """What this thread's readers have to say of a file goes into the list, and not into the log."""
    warnings: list[str] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if kept := record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return not kept

    with ExitStack() as filters:
        for logger in (reader.log, files.log, reproduction.log):
            logger.addFilter(keep)
            filters.callback(logger.removeFilter, keep)
        yield warnings


def _close_player() -> None:
    _worker.job = None
    if player := vars(_worker).pop("player", None):
        player.analyser.close()


def _on_cores(todo: dict[int, Task], jobs: int) -> Generator[tuple[int, Result]]:
    indices = list(todo)
    with Workers(jobs) as workers:
        for position, result in workers.as_completed(replay_task, list(todo.values())):
            index = indices[position]
            yield index, f"{todo[index].path}: its worker died" if isinstance(result, Exception) else result


def _on_cluster(todo: dict[int, Task], address: str) -> Generator[tuple[int, Result]]:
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
                yield index, f"{todo[index].path}: its worker died"
