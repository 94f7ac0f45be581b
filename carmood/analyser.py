"""The Python API: the monitor with its recogniser, driver profile and recorder.

with Analyser() as analyser:
    for message in analyser.analyse(read_blocks("drive.wav")):
        print(message)
"""

from collections.abc import Iterable, Iterator
from typing import Self

import msgspec
import numpy as np

from carmood import __version__
from carmood.bundle import Bundle, load_bundle
from carmood.config import Config
from carmood.driver.profile import Profile
from carmood.errors import interruptible
from carmood.events import Event, Finish
from carmood.messages import Message
from carmood.monitor import Monitor, MonitorState
from carmood.recogniser.recogniser import open_recogniser
from carmood.recording.layout import Header
from carmood.recording.recorder import Recorder
from carmood.words.listener import Listener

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
    ) -> None:
        """`live` goes on without words that are late, where a replay waits for them.

        `bundle` stands in for the config's. `keep_text` keeps each utterance's text in `recogniser.texts`.
        """
        self.config = config
        self.bundle = bundle or load_bundle(config.bundle)
        self._save_profile = save_profile
        self._recorder: Recorder | None = None
        self.profile: Profile | None = None
        # A config that the monitor refuses must fail before the recogniser's process starts.
        self.monitor = Monitor(self.bundle, config)
        self.recogniser = open_recogniser(self.bundle, config.words, live=live, keep_text=keep_text)
        self.restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def recording(self) -> bool:
        """Whether a recording is being written. It stops if the disk fails or fills up."""
        return bool(self._recorder and self._recorder.recording)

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
        return [each for each in results if isinstance(each, Message)]

    def analyse(self, source: Iterable[np.ndarray | Event]) -> Iterator[Message]:
        """All messages of a stream of blocks and events, to its finish."""
        for item in source:
            yield from self.handle(item) if isinstance(item, Event) else self.push(item)
        yield from self.finish()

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
        config = config or self.config
        if self.recogniser:
            self.recogniser.restart()
        self.profile = Profile(config.driver.profile, self.bundle) if config.driver.profile else None
        known = self.profile.load() if self.profile else None
        self.monitor = Monitor(self.bundle, config, listener=listener or self.recogniser, known=known, state=state)
        self._save_due = self.monitor.t + SAVE_EVERY_S
        if config.record.folder:
            settings = msgspec.to_builtins(config, enc_hook=str)
            header = Header(
                carmood=__version__, bundle=self.bundle.identity, vosk_model=self.vosk_identity, config=settings
            )
            self._recorder = Recorder(config.record, header, self.monitor)

    def close(self) -> None:
        """Finish the recording, save the profile and stop the recogniser."""
        try:
            self._end()
        finally:
            if self.recogniser:
                self.recogniser.close()

    def _end(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()
        self._save()

    def _save(self, *, enrolled: bool = False) -> None:
        self._save_due = self.monitor.t + SAVE_EVERY_S
        if self._save_profile and self.profile:
            self.profile.save(self.monitor.known, enrolled=enrolled)
