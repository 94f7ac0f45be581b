"""Recording all that goes into a monitor and comes out of it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
from msgspec.structs import replace

from carmood.config import RecordSettings
from carmood.events import Event, Hold, Release, Words
from carmood.messages import Message
from carmood.monitor import Monitor
from carmood.recording.layout import EarlyEstimates, Finish, Header, RecordedEvent
from carmood.recording.snapshot import take_snapshot
from carmood.recording.writer import RecordingFile
from carmood.sound import RATE
from carmood.sources.convert import as_float
from carmood.words.listener import Listener

log = logging.getLogger(__name__)

#: Long blocks are taken in pieces shorter than the break between two utterances, where files may change.
PIECE = RATE // 10


class Recorder:
    """Stands in front of a monitor, with the same `push`, `handle` and `finish`.

    A `Words` event is written before the audio or event that ends its utterance, so a file can be replayed in one pass.
    If writing fails, the recording stops and the monitor goes on.
    """

    def __init__(
        self, settings: RecordSettings, header: Header, monitor: Monitor, new_monitor: Callable[[], Monitor]
    ) -> None:
        self._settings, self._header, self._monitor, self._new_monitor = settings, header, monitor, new_monitor
        self._epoch_ns = time.time_ns()
        self._early_estimates = monitor.early_estimates
        self._held_until = 0.0
        self._file: RecordingFile | None = None
        if monitor.listener:
            monitor.listener = _Tap(monitor.listener, self._event)
        with self._writing():
            self._open()

    @property
    def recording(self) -> bool:
        return self._file is not None

    def push(self, samples: np.ndarray) -> list[Message]:
        """The monitor hears the samples as they are stored, in 16 bits; else no replay could match it."""
        pcm = np.rint(as_float(samples) * 32768).clip(-32768, 32767).astype(np.int16)
        messages = []
        for start in range(0, len(pcm), PIECE):
            t, piece = self._prepare(), pcm[start : start + PIECE]
            decided = self._monitor.push(piece)
            if self._file:
                self._file.audio(t, piece)
            messages += self.note(decided)
        return messages

    def handle(self, event: Event) -> list[Message]:
        t = self._prepare()
        messages = self._monitor.handle(event)
        if isinstance(event, Hold | Release):
            self._held_until = t + event.seconds if isinstance(event, Hold) else 0.0
        self._event(event, t)
        return self.note(messages)

    def finish(self) -> list[Message]:
        messages = self._monitor.finish()
        self._event(Finish())
        return self.note(messages)

    def note(self, messages: list[Message]) -> list[Message]:
        """Record the messages, and return them."""
        if self._file:
            with self._writing():
                for message in messages:
                    self._file.message(message)
                self._file.advance(self._monitor.t)
        return messages

    def close(self) -> None:
        with self._writing():
            self._close()

    def _prepare(self) -> float:
        """Before the monitor takes input: note a change of settings, rotate if that is due, and give the time."""
        if self._early_estimates != self._monitor.early_estimates:
            self._early_estimates = self._monitor.early_estimates
            self._event(EarlyEstimates(self._early_estimates))
        if self._file and self._file.full and not self._monitor.speaking:
            with self._writing():
                self._close()
                self._open()
        return self._monitor.t

    def _event(self, event: RecordedEvent, t: float | None = None) -> None:
        if self._file:
            with self._writing():
                self._file.event(self._monitor.t if t is None else t, event)

    def _open(self) -> None:
        t = self._monitor.t
        header = replace(self._header, start=t, held_s=max(0.0, self._held_until - t))
        snapshot = take_snapshot(self._monitor, self._new_monitor())
        self._file = RecordingFile(self._settings, header, snapshot, self._epoch_ns)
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


class _Tap:
    """A listener that passes each answer to `note` as well."""

    def __init__(self, listener: Listener, note: Callable[[Words], None]) -> None:
        self._listener, self._note = listener, note

    def hear(self, utterance: int, samples: np.ndarray) -> None:
        self._listener.hear(utterance, samples)

    def end(self, utterance: int) -> None:
        self._listener.end(utterance)

    def words(self, utterance: int) -> Words:
        self._note(words := self._listener.words(utterance))
        return words
