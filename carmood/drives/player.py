"""Playing a drive, be it an audio file or a recording, through an analyser."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.channels.advice import channel_faults
from carmood.config import AudioSettings, Config, RecordSettings
from carmood.drives import reproduction
from carmood.drives.outcome import Fault, Origin, Outcome, Said, Warned, shifted
from carmood.drives.trips import Trip
from carmood.errors import CarmoodError
from carmood.events import Decision, EarlyEstimates, Event, Finish, Gap, Hold, Mark, Roles
from carmood.messages import Message, State
from carmood.recording import reader
from carmood.recording.reader import Marked, Recording, is_recording
from carmood.sources import files
from carmood.sources.files import AUDIO_SUFFIXES, RawFormat, read_blocks

log = logging.getLogger(__name__)


class Drive(NamedTuple):
    path: Path
    #: Its path below the folder that it was found in, or else its file name.
    name: str


class Audio(NamedTuple):
    """A block as a listener would want it, in mono, and the stream time of its start."""

    t: float
    samples: np.ndarray


Played = Audio | Said


@dataclass(frozen=True)
class ReplayOptions:
    """How drives are to be replayed."""

    config: Config
    #: Take words, shedding and the starting state from the recording.
    recorded_events: bool = False
    #: With those, also take its [driver] table in place of the config's.
    recorded_settings: bool = True
    #: Give what the monitor said at the time, and analyse nothing.
    as_recorded: bool = False
    early_estimates: bool = True
    raw: RawFormat | None = None


def find_drives(paths: Iterable[Path]) -> list[Drive]:
    """The files as named, and for each folder the audio and recordings anywhere in it, in order of name."""
    drives = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where reading would give a clear error)
            drives.append(Drive(path, path.name))
        elif found := sorted(_search(path)):
            drives += [Drive(each, str(each.relative_to(path))) for each in found]
        else:
            raise CarmoodError(f"{path} holds no audio files or recordings")
    return drives


def is_drive(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES or is_recording(path)


def _search(top: Path) -> Iterator[Path]:
    """Hidden files and folders are left out. A folder that cannot be read is given too, so that it fails aloud."""
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from filter(is_drive, (Path(folder, name) for name in names if not name.startswith(".")))
    yield from (Path(error.filename) for error in unreadable)


def read_drive(
    path: Path,
    audio: AudioSettings = AudioSettings(),  # noqa: B008 (frozen)
    raw: RawFormat | None = None,
) -> Iterator[np.ndarray | Event]:
    """A drive's blocks of (samples, channels), and what happened in the car, such as gaps, holds and resets.

    A recording brings its own roles, unless `audio` gives others for as many channels, or chooses one of several.
    """
    if not is_recording(path):
        yield from read_blocks(path, channel=audio.channel, raw=raw, mix=False)
        return
    recording = Recording(path)
    if not recording.header.audio:
        raise CarmoodError(f"{path}: it was recorded without audio, so it cannot be analysed again")
    first = next((item for item in recording.inputs(quiet=True) if isinstance(item, np.ndarray)), np.empty((0, 1)))
    overruled = len(audio.roles) == first.shape[1] or (audio.channel and first.shape[1] > 1)
    if not overruled:
        yield Roles(recording.header.roles)
    yield from (Hold(seconds, name) for name, seconds in recording.header.holds.items())
    for item in recording.inputs():
        if not (isinstance(item, Decision) or (overruled and isinstance(item, Roles))):
            yield item


def as_recorded(recording: Recording, *, quiet: bool = False, from_zero: bool = True) -> Iterator[Message | Marked]:
    """A recording's own messages and marks; by default on a clock that begins with the file, as a replay's does."""
    start = recording.header.start * from_zero
    return (shifted(each, -start) for each in recording.said(quiet=quiet))


@contextmanager
def _kept_warnings() -> Iterator[list[logging.LogRecord]]:
    """What this thread's readers have to say of a file goes into the list, and not into the log."""
    warnings: list[logging.LogRecord] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if kept := record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record)
        return not kept

    with ExitStack() as filters:
        for logger in (reader.log, files.log, reproduction.log):
            logger.addFilter(keep)
            filters.callback(logger.removeFilter, keep)
        yield warnings


def _going_on(inputs: Iterable[np.ndarray | Event], missing_s: float) -> Iterator[np.ndarray | Event]:
    """A later file's inputs. Its opening roles are in force already, unless something before it is lost."""
    if missing_s > 0.02:
        return chain([Gap(missing_s)], inputs)
    return dropwhile(lambda item: isinstance(item, Roles), inputs)


class Player:
    """Plays one drive after another, each from a fresh state. It never records."""

    def __init__(self, options: ReplayOptions, *, save_profile: bool = False, keep_text: bool = False) -> None:
        self._options = options
        config = replace(options.config, record=RecordSettings())
        if options.recorded_events or options.as_recorded:
            words, driver = replace(config.words, enabled=False), replace(config.driver, profile=None)
            config = replace(config, words=words, driver=driver)
        self.analyser = Analyser(config, save_profile=save_profile, keep_text=keep_text)
        #: The trip whose next file can follow on, and by how much its stream time is ahead of the analyser's.
        self._under_way: tuple[Trip, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.analyser.close()

    def play(self, path: Path, *, trip: Trip | None = None, piece: int | None = None) -> Iterator[Played]:
        """Each mark, and each block of at most `piece` samples, and after it the messages that it led to.

        The files of a `trip`, played in order, go on where the last one ended, each on a clock of its own.
        """
        t = 0.0
        with _kept_warnings() as warnings:
            for item in chain(self._play(path, trip or Trip([path], [0.0]), piece), [None]):
                while warnings:
                    yield Warned((warning := warnings.pop(0)).getMessage())
                    if warning.name != reproduction.log.name:
                        yield Fault("file", t, t)
                if item is not None:
                    t = getattr(item, "t", t)
                    yield item

    def _play(self, path: Path, trip: Trip, piece: int | None) -> Iterator[Played]:
        options, analyser = self._options, self.analyser
        recording = Recording(path) if is_recording(path) or options.as_recorded else None
        under_way, self._under_way = self._under_way, None
        if recording and (options.as_recorded or not recording.header.audio):
            if path == trip.paths[0] and not options.as_recorded:
                log.info("%s holds no audio, so this is what the monitor said at the time", path)
            analyser.restart()
            yield from as_recorded(recording)
            return
        start, origin = recording.header.start if recording else 0.0, 0.0
        drive = read_drive(path, options.config.audio, options.raw)
        inputs: Iterable[np.ndarray | Event]
        if options.recorded_events:
            inputs = reproduction.reproduce(analyser, path, recorded_settings=options.recorded_settings)
            yield Origin(start)
        elif under_way and under_way[0] is trip:
            origin = start - under_way[1]
            inputs = _going_on(drive, origin - analyser.monitor.t)
        else:
            analyser.restart()
            inputs = chain([EarlyEstimates(options.early_estimates)], drive)
        goes_on = path != trip.paths[-1]
        item, told = None, set[str]()
        for item in chain(inputs, [] if options.recorded_events or goes_on else [Finish()]):
            if isinstance(item, Mark):
                yield Marked(analyser.monitor.t - origin, item.label)
            cut_up = isinstance(item, np.ndarray) and piece
            for each in np.split(item, range(piece, len(item), piece)) if cut_up else [item]:  # type: ignore[arg-type]
                t, messages = analyser.monitor.t - origin, self._take(path, each)
                if isinstance(each, np.ndarray):
                    roles = analyser.monitor.roles
                    yield Audio(t, each[:, roles.index("driver")] if roles else each.mean(axis=1))
                    for name, text in channel_faults(analyser.monitor.channels).items():
                        yield Fault(name, t, end := analyser.monitor.t - origin)
                        if text not in told:
                            told.add(text)
                            yield Warned(f"{path}: at {end:.0f} s, {text}")
                yield from (shifted(message, -origin) for message in messages)
        if goes_on:
            self._under_way = trip, start - origin
        elif not isinstance(item, Finish):
            # The drive went on in a file that is not here, so nothing ended here but the replay.
            yield from (message for message in analyser.finish() if isinstance(message, State))
        if recording:
            faults = chain(*Outcome.of(recording.health()).faults.values())
            yield from (shifted(fault, 0 if options.recorded_events else -start) for fault in faults)

    def _take(self, path: Path, item: np.ndarray | Event) -> list[Message]:
        try:
            return self.analyser.take(item)
        except CarmoodError as error:
            raise CarmoodError(f"{path}: {error}") from error
