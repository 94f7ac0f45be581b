"""The Python API: the monitor with its recogniser, driver baseline and recorder.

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
from carmood.driver.baseline import Baseline
from carmood.driver.profile import Profile
from carmood.errors import interruptible
from carmood.events import Event
from carmood.messages import Message
from carmood.monitor import Monitor
from carmood.recogniser.recogniser import open_recogniser
from carmood.recording.layout import Header
from carmood.recording.recorder import Recorder

#: Stream time between saves of the profile.
SAVE_EVERY_S = 60.0


class Analyser:
    """Takes 16 kHz mono samples and events, and gives messages. Close it, or use `with`."""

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
        driver = config.driver
        self.profile = Profile(driver.profile, self.bundle) if driver.baseline and driver.profile else None
        self._save_profile = save_profile
        self._recorder: Recorder | None = None
        # A config that the monitor refuses must fail before the recogniser's process starts.
        self.monitor = self._new_monitor()
        self.recogniser = open_recogniser(self.bundle, config.words, live=live, keep_text=keep_text)
        self._begin()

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
        """Take the next samples, int16 or float, in blocks of any length."""
        messages = interruptible((self._recorder or self.monitor).push, samples)
        if self.monitor.t >= self._save_due and not self.monitor.speaking:
            self._save()
        return messages

    def handle(self, event: Event) -> list[Message]:
        """Take an event at the present point of the stream."""
        return interruptible((self._recorder or self.monitor).handle, event)

    def finish(self) -> list[Message]:
        """End the stream: the last utterance, the alerts, and the state `stopping`."""
        return interruptible((self._recorder or self.monitor).finish)

    def analyse(self, source: Iterable[np.ndarray | Event]) -> Iterator[Message]:
        """All messages of a stream of blocks and events, to its finish."""
        for item in source:
            yield from self.handle(item) if isinstance(item, Event) else self.push(item)
        yield from self.finish()

    def note(self, message: Message) -> None:
        """Add a message that the monitor did not make, such as `health`, to the recording."""
        if self._recorder:
            self._recorder.note([message])

    def restart(self) -> None:
        """Begin another drive from a fresh state, without loading the models again."""
        self._end()
        if self.recogniser:
            self.recogniser.restart()
        early_estimates = self.monitor.early_estimates
        self.monitor = self._new_monitor()
        self.monitor.early_estimates = early_estimates
        self._begin()

    def close(self) -> None:
        """Finish the recording, save the profile and stop the recogniser."""
        try:
            self._end()
        finally:
            if self.recogniser:
                self.recogniser.close()

    def _new_monitor(self) -> Monitor:
        baseline = Baseline(self.bundle) if self.config.driver.baseline else None
        return Monitor(self.bundle, self.config, baseline=baseline)

    def _begin(self) -> None:
        self.monitor.listener = self.recogniser
        if self.profile:
            self.monitor.baseline = self.profile.load()
        self._save_due = SAVE_EVERY_S
        if self.config.record.folder:
            config = msgspec.to_builtins(self.config, enc_hook=str)
            header = Header(
                carmood=__version__, bundle=self.bundle.identity, vosk_model=self.vosk_identity, config=config
            )
            self._recorder = Recorder(self.config.record, header, self.monitor, self._new_monitor)

    def _end(self) -> None:
        if self._recorder:
            self._recorder.close()
        self._save()

    def _save(self) -> None:
        self._save_due = self.monitor.t + SAVE_EVERY_S
        if self._save_profile and self.profile and self.monitor.baseline:
            self.profile.save(self.monitor.baseline)
