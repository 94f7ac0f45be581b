"""Playing a drive, be it an audio file or a recording, through an analyser."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import AudioSettings, Config, RecordSettings
from carmood.drives.reproduction import reproduce
from carmood.errors import CarmoodError
from carmood.events import Decision, EarlyEstimates, Event, Finish, Hold, Mark, Roles
from carmood.messages import Alert, Estimate, Message, OtherSpeech, Outburst, State
from carmood.recording.reader import Marked, Recording, is_recording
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


Played = Audio | Marked | Message


@dataclass(frozen=True)
class ReplayOptions:
    """How drives are to be replayed."""

    config: Config
    #: Take words, shedding and the starting state from the recording.
    recorded_events: bool = False
    #: With those, also take its [driver] table in place of the config's.
    recorded_settings: bool = True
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
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from filter(is_drive, files)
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
    for each in recording.said(quiet=quiet):
        if isinstance(each, Marked):
            yield each._replace(t=each.t - start)
            continue
        each.t -= start
        if isinstance(each, Estimate | Outburst | OtherSpeech):
            each.start, each.end = each.start - start, each.end - start
        elif isinstance(each, Alert):
            each.since -= start
        elif isinstance(each, State):
            each.alerts = [replace(alert, since=alert.since - start) for alert in each.alerts]
        yield each


class Player:
    """Plays one drive after another, each from a fresh state. It never records."""

    def __init__(self, options: ReplayOptions, *, save_profile: bool = False, keep_text: bool = False) -> None:
        self._options = options
        config = replace(options.config, record=RecordSettings())
        if options.recorded_events:
            words, driver = replace(config.words, enabled=False), replace(config.driver, profile=None)
            config = replace(config, words=words, driver=driver)
        self.analyser = Analyser(config, save_profile=save_profile, keep_text=keep_text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.analyser.close()

    def play(self, path: Path, *, piece: int | None = None) -> Iterator[Played]:
        """Each mark, and each block of at most `piece` samples, and after it the messages that it led to."""
        options, analyser = self._options, self.analyser
        if is_recording(path) and not (recording := Recording(path)).header.audio:
            log.info("%s holds no audio, so this is what the monitor said at the time", path)
            analyser.restart()
            yield from as_recorded(recording)
            return
        if options.recorded_events:
            inputs = reproduce(analyser, path, recorded_settings=options.recorded_settings)
        else:
            analyser.restart()
            drive = read_drive(path, options.config.audio, options.raw)
            inputs = chain([EarlyEstimates(options.early_estimates)], drive, [Finish()])
        item = None
        for item in inputs:
            if isinstance(item, Mark):
                yield Marked(analyser.monitor.t, item.label)
            cut_up = isinstance(item, np.ndarray) and piece
            for each in np.split(item, range(piece, len(item), piece)) if cut_up else [item]:  # type: ignore[arg-type]
                t, messages = analyser.monitor.t, self._take(path, each)
                if isinstance(each, np.ndarray):
                    roles = analyser.monitor.roles
                    yield Audio(t, each[:, roles.index("driver")] if roles else each.mean(axis=1))
                yield from messages
        if not isinstance(item, Finish):
            # The drive went on in another file, so nothing ended here but the replay.
            yield from (message for message in analyser.finish() if isinstance(message, State))

    def _take(self, path: Path, item: np.ndarray | Event) -> list[Message]:
        try:
            return self.analyser.take(item)
        except CarmoodError as error:
            raise CarmoodError(f"{path}: {error}") from error
