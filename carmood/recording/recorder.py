"""Recording all that goes into a monitor and comes out of it."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from carmood.config import RecordSettings
from carmood.events import Event, Mark
from carmood.hearing import Finding
from carmood.messages import Message
from carmood.monitor import Monitor
from carmood.plumbing.packing import pack
from carmood.recording.layout import Header
from carmood.recording.writer import RecordingFile
from carmood.sound import RATE

log = logging.getLogger(__name__)

#: Long blocks are taken in pieces shorter than the break between two utterances, where files may change.
PIECE = RATE // 10


class Recorder:
    """Stands in front of a monitor, with the same `take`.

    The answers that the monitor found for an item, such as `Words`, are written before that item, so that a file can
    be replayed in one pass. Its files are one drive. If writing fails, the recording stops and the monitor goes on.
    """

    def __init__(self, settings: RecordSettings, header: Header, monitor: Monitor) -> None:
        self._settings, self._header, self._monitor = settings, header, monitor
        self._epoch_ns = time.time_ns() - round(monitor.t * 1e9)
        self._file: RecordingFile | None = None
        with self._writing():
            self._open()

    @property
    def path(self) -> Path | None:
        """The file that is being written."""
        return self._file.path if self._file else None

    def take(self, item: np.ndarray | Event) -> list[Message | Finding]:
        """The monitor hears the samples as they are stored, in 16 bits; else no replay could match it."""
        if not isinstance(item, np.ndarray):
            return self._take(item)
        pcm = np.rint(self._monitor.audible(item) * 32768).clip(-32768, 32767).astype(np.int16)
        return [each for start in range(0, len(pcm), PIECE) for each in self._take(pcm[start : start + PIECE])]

    def note(self, results: Sequence[Message | Finding]) -> None:
        """Record the messages among these."""
        if self._file:
            with self._writing():
                for message in results:
                    if isinstance(message, Message):
                        self._file.message(message)
                self._file.advance(self._monitor.t)

    def close(self) -> None:
        with self._writing():
            self._close()

    def _take(self, item: np.ndarray | Event) -> list[Message | Finding]:
        if self._file and self._file.full and not self._monitor.speaking:
            with self._writing():
                self._close()
                self._open()
        t, results = self._monitor.t, self._monitor.take(item)
        if self._file:
            with self._writing():
                for each in (*results, item):
                    if not (self._settings.audio or isinstance(each, Mark)):
                        continue
                    if isinstance(each, np.ndarray):
                        self._file.audio(t, each)
                    elif isinstance(each, Event):
                        self._file.event(t, each)
        self.note(results)
        return results

    def _open(self) -> None:
        monitor, audio = self._monitor, self._settings.audio
        header = replace(self._header, start=monitor.t, holds=monitor.holds, roles=monitor.roles, audio=audio)
        # The state holds the last second or so of sound.
        self._file = RecordingFile(self._settings, header, pack(monitor.state) if audio else b"", self._epoch_ns)
        log.info("recording to %s", self._file.path)

    def _close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            log.error("cannot record to %s: %s", self._settings.folder, error.strerror)
            with suppress(OSError):
                self._close()
