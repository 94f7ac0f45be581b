"""Playing a drive, be it an audio file or a recording, through an analyser."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from carmood import __version__
from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, RecordSettings
from carmood.errors import CarmoodError
from carmood.events import Event, Gap, Hold, Release, Reset, Words
from carmood.messages import Message, State
from carmood.recording import layout
from carmood.recording.layout import EarlyEstimates, Finish
from carmood.recording.reader import Recording, is_recording
from carmood.recording.snapshot import restore_snapshot
from carmood.sources.files import AUDIO_SUFFIXES, RawFormat, read_blocks

log = logging.getLogger(__name__)


class Drive(NamedTuple):
    path: Path
    #: Its path below the folder that it was found in, or else its file name.
    name: str


class Audio(NamedTuple):
    """A block that is about to be analysed, and the stream time of its start."""

    t: float
    samples: np.ndarray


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


def read_drive(path: Path, *, channel: int | None = None, raw: RawFormat | None = None) -> Iterator[np.ndarray | Event]:
    """A drive's audio, and what happened to it in the car: gaps, holds and resets."""
    if not is_recording(path):
        yield from read_blocks(path, channel=channel, raw=raw)
        return
    recording = Recording(path)
    if recording.header.held_s:
        yield Hold(recording.header.held_s)
    yield from (item for item in recording.inputs() if isinstance(item, np.ndarray | Gap | Hold | Release | Reset))


class Player:
    """Plays one drive after another, each from a fresh state. It never records."""

    def __init__(self, job: ReplayOptions, *, save_profile: bool = False, keep_text: bool = False) -> None:
        self._job = job
        config = replace(job.config, record=RecordSettings())
        if job.recorded_events:
            words, driver = replace(config.words, enabled=False), replace(config.driver, profile=None)
            config = replace(config, words=words, driver=driver)
        self._config = config
        self.analyser = Analyser(config, save_profile=save_profile, keep_text=keep_text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.analyser.close()

    def play(self, path: Path, *, piece: int | None = None) -> Iterator[Audio | Message]:
        """Each block, of at most `piece` samples, and after it the messages that it led to."""
        job, analyser = self._job, self.analyser
        listener = _RecordedListener()
        if job.recorded_events:
            inputs = self._resume(path, listener)
        else:
            analyser.restart()
            analyser.monitor.early_estimates = job.early_estimates
            inputs = read_drive(path, channel=job.config.audio.channel, raw=job.raw)
        finished = not job.recorded_events
        for item in inputs:
            if isinstance(item, np.ndarray):
                for block in np.split(item, range(piece, len(item), piece)) if piece else [item]:
                    yield Audio(analyser.monitor.t, block)
                    yield from analyser.push(block)
            elif isinstance(item, Words):
                listener.answers[item.utterance] = item
            elif isinstance(item, EarlyEstimates):
                analyser.monitor.early_estimates = item.on
            elif isinstance(item, Finish):
                finished = True
            else:
                yield from analyser.handle(item)
        # Where the drive went on in another file, nothing ended here but the replay.
        yield from (message for message in analyser.finish() if finished or isinstance(message, State))

    def _resume(self, path: Path, listener: "_RecordedListener") -> Iterator[np.ndarray | layout.RecordedEvent]:
        """Put the monitor where it stood when the recording began."""
        if not is_recording(path):
            raise CarmoodError(f"{path}: only a recording ({layout.SUFFIX}) has recorded events")
        recording, analyser = Recording(path), self.analyser
        header = recording.header
        # Another bundle may cut other utterances, to which the recorded words would not belong.
        if header.bundle != analyser.bundle.identity:
            raise CarmoodError(
                f"{path}: it was recorded with the bundle {header.bundle}, not {analyser.bundle.identity}; "
                "name that one with --bundle, or analyse it afresh without --recorded-events"
            )
        if header.carmood != __version__:
            log.warning("%s was recorded by carmood %s; this version may decide otherwise", path, header.carmood)
        try:
            if self._job.recorded_settings:
                driver = msgspec.convert(header.config.get("driver", {}) | {"profile": None}, DriverSettings)
                baseline = driver.baseline and self._config.driver.baseline
                analyser.config = replace(self._config, driver=replace(driver, baseline=baseline))
            analyser.restart()
            analyser.monitor.early_estimates = True
            restore_snapshot(analyser.monitor, recording.snapshot)
        except (msgspec.ValidationError, CarmoodError) as error:
            raise CarmoodError(f"{path}: {error}; analyse it afresh without --recorded-events") from error
        analyser.monitor.listener = listener
        return recording.inputs()


class _RecordedListener:
    """Answers as the recogniser did. An utterance without an answer had words off, or shed."""

    def __init__(self) -> None:
        self.answers: dict[int, Words] = {}

    def hear(self, utterance: int, samples: np.ndarray) -> None:
        pass

    def end(self, utterance: int) -> None:
        pass

    def words(self, utterance: int) -> Words:
        return self.answers.pop(utterance, Words(utterance, "off"))
