"""The Python API: the monitor with its recogniser, driver profile and recorder.

with Analyser() as analyser:
    for message in analyser.analyse(read_blocks("drive.wav")):
        print(message)
"""

import logging
import socket
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import platformdirs
from msgspec.structs import replace

from carmood import __version__
from carmood.bundle import Bundle, load_bundle
from carmood.config import Config
from carmood.driver import roster
from carmood.driver.profile import Known, Profile
from carmood.errors import CarmoodError, interruptible
from carmood.events import OFF, ChooseDriver, Event, Finish, Forget, Gap, Off, On, Record, driver_name
from carmood.messages import Message
from carmood.monitor import Monitor, MonitorState
from carmood.plumbing.storage import sync
from carmood.recogniser.recogniser import open_recogniser
from carmood.recording.folder import Expiry, recordings_of
from carmood.recording.layout import Header
from carmood.recording.recorder import Recorder
from carmood.timeline import LONG_GAP_S
from carmood.words.listener import Listener

log = logging.getLogger(__name__)

#: Stream time between saves of the profile.
SAVE_EVERY_S = 60.0


class Analyser:
    """Takes 16 kHz samples and events, and gives messages. Close it, or use `with`."""

    def __init__(
        self,
        config: Config = Config(),  # noqa: B008 (frozen)
        *,
        live: bool = False,
        bundle: Bundle | None = None,
        save_profile: bool = True,
        keep_text: bool = False,
        record: bool = True,
    ) -> None:
        """`live` goes on without words that are late, where a replay waits for them.

        `bundle` stands in for the config's. `keep_text` keeps each utterance's text in `recogniser.texts`. Without
        `record`, even a config that names a folder records only once that is asked for.
        """
        self.config = config
        self.bundle = bundle or load_bundle(config.bundle)
        self._save_profile, self._record = save_profile, record
        self._claim: socket.socket | None = None
        self._recorder: Recorder | None = None
        self.profile: Profile | None = None
        #: The chosen driver's name, or "".
        self.driver = ""
        self.wants_recording = False
        # A config that the monitor refuses must fail before the recogniser's process starts.
        self.monitor = Monitor(self.bundle, config)
        self.recogniser = open_recogniser(self.bundle, config.words, live=live, keep_text=keep_text)
        self.restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def recording(self) -> Path | None:
        """The file that is being written. Recording stops if the disk fails or fills up."""
        return self._recorder.path if self._recorder else None

    @property
    def off(self) -> bool:
        return OFF in self.monitor.holds

    @property
    def vosk_identity(self) -> str | None:
        return self.recogniser.model_identity if self.recogniser else None

    def push(self, samples: np.ndarray) -> list[Message]:
        """Take the next samples, int16 or float, mono or (samples, channels), in blocks of any length."""
        return self.take(np.asarray(samples))

    def handle(self, event: Event) -> list[Message]:
        """Take an event at the present point of the stream."""
        return self.take(event)

    def finish(self) -> list[Message]:
        """End the stream: the last utterance, the alerts, and the state `stopping`."""
        return self.take(Finish())

    def take(self, item: np.ndarray | Event) -> list[Message]:
        """Take the stream's next block or event."""
        monitor, enrolments = self.monitor, self.monitor.enrolments
        results = interruptible((self._recorder or monitor).take, item)
        if monitor.enrolments != enrolments or (monitor.t >= self._save_due and not monitor.speaking):
            self._save(enrolled=monitor.enrolments != enrolments)
            self._expire()
        woke = isinstance(item, Gap) and item.cause == "suspend" and item.seconds >= LONG_GAP_S
        if woke or (isinstance(item, Off | On) and self.off == bool(self._recorder)):
            self._begin_recording()
        return [each for each in results if isinstance(each, Message)]

    def analyse(self, source: Iterable[np.ndarray | Event]) -> Iterator[Message]:
        """All messages of a stream of blocks and events, to its finish."""
        for item in source:
            yield from self.handle(item) if isinstance(item, Event) else self.push(item)
        yield from self.finish()

    def record(self, on: bool) -> list[Message]:
        """Start or stop recording, into the config's folder or else this user's own."""
        unchanged = on == self.wants_recording and on == bool(self.recording)
        messages, self.wants_recording = [] if unchanged else self.take(Record(on)), on
        if not unchanged:
            self._begin_recording()
        return messages

    def choose_driver(self, name: str) -> list[Message]:
        """Save the present driver's profile, and go on with this one's, in a drive of its own. "" chooses nobody."""
        event = ChooseDriver(driver_name(name))
        if event.name == self.driver:
            return []
        path = roster.profile_path(self._config.driver, event.name)
        if event.name and not path:
            log.warning("no `profiles` folder is set under [driver], so nothing of this driver is kept")
        messages = self.take(event)
        self._save()
        self.driver = event.name
        self.monitor.meet(self._open_profile(path), named=bool(event.name))
        self._begin_recording()
        return messages

    def forget(self, event: Forget = Forget()) -> tuple[list[Message], set[Path]]:  # noqa: B008 (frozen)
        """Erase a driver from memory and from every file, and give those files. With `recordings`, recording stops."""
        driver = None if event.all else self.driver if event.name is None else driver_name(event.name)
        present, messages = driver in (None, self.driver), []
        if present:
            messages = self.take(replace(event, name=None))
            messages += self.record(False) if event.recordings else []
        try:
            paths = roster.files_of(self._config.driver, driver)
            for folder in {self._folder, _own_folder()} if event.recordings else ():
                paths.update(recordings_of(folder, driver))
            for path in paths:
                path.unlink(missing_ok=True)
            for folder in {path.parent for path in paths}:
                sync(folder)
        except OSError as error:
            raise CarmoodError(f"cannot erase {error.filename}: {error.strerror}") from error
        if present:
            self._open_profile(roster.profile_path(self._config.driver, self.driver))
        return messages, paths

    def note(self, message: Message) -> None:
        """Add a message that the monitor did not make, such as `health`, to the recording."""
        if self._recorder:
            self._recorder.note([message])

    def restart(
        self, config: Config | None = None, *, listener: Listener | None = None, state: MonitorState | None = None
    ) -> None:
        """Begin another drive from a fresh state, without loading the models again.

        For this drive alone, `config` stands in for the analyser's, `listener` for the recogniser, and `state` for a
        fresh one.
        """
        self._end()
        self._config = config = config or self.config
        self._folder = config.record.folder or _own_folder()
        self.driver, self.wants_recording = "", self._record and bool(config.record.folder)
        if self.recogniser:
            self.recogniser.restart()
        known = self._open_profile(config.driver.profile)
        self.monitor = Monitor(self.bundle, config, listener=listener or self.recogniser, known=known, state=state)
        self._save_due = self.monitor.t + SAVE_EVERY_S
        days = config.record.keep_days
        self._expire = Expiry(self._folder, days).sweep if days else lambda: None
        self._expire()
        self._begin_recording()

    def close(self) -> None:
        """Finish the recording, save the profile and stop the recogniser."""
        try:
            self._end()
        finally:
            if self.recogniser:
                self.recogniser.close()

    def _end(self) -> None:
        self.wants_recording = False
        self._begin_recording()
        self._save()
        self._open_profile(None)

    def _begin_recording(self) -> None:
        """End the drive that is being recorded, and begin the next if one is wanted."""
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()
        if self.wants_recording and not self.off:
            header = Header(
                carmood=__version__,
                bundle=self.bundle.identity,
                vosk_model=self.vosk_identity,
                config=msgspec.to_builtins(self._config, enc_hook=str),
                vehicle=self._config.vehicle,
                driver=self.driver or None,
            )
            self._recorder = Recorder(replace(self._config.record, folder=self._folder), header, self.monitor)

    def _open_profile(self, path: Path | None) -> Known | None:
        if self._claim:
            self._claim.close()
        self._claim = roster.claim(path) if path and self._save_profile else None
        self.profile = Profile(path, self.bundle) if path else None
        known = self.profile.load() if self.profile else None
        if self.profile and self._save_profile and not self._claim:
            self.profile.yield_to_other_writer()
        return known

    def _save(self, *, enrolled: bool = False) -> None:
        self._save_due = self.monitor.t + SAVE_EVERY_S
        if self._save_profile and self.profile:
            self.profile.save(self.monitor.known, enrolled=enrolled)


def _own_folder() -> Path:
    return platformdirs.user_state_path("carmood") / "drives"
