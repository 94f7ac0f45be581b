"""A replay as one self-contained web page."""

import base64
import hashlib
import io
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec
import numpy as np
import soundfile

from carmood.analyser import Analyser
from carmood.drives.outcome import Outcome
from carmood.drives.player import Audio, Played
from carmood.errors import CarmoodError
from carmood.messages import Estimate, Message, State
from carmood.plumbing.display import COLOURS, printable
from carmood.plumbing.storage import write_whole
from carmood.sound import RATE

#: Samples in each point of the level curve.
LEVEL_STEP = RATE // 10
QUIETEST_DB = -100
#: About 17 MB an hour, and a browser holds the whole page in memory.
MAX_AUDIO_HOURS = 12


class Track:
    """What the page shows of one drive."""

    def __init__(self, name: str, *, audio_limit: int | None) -> None:
        """`audio_limit` is the most samples to take into the page; None takes no audio."""
        self.name = name
        self.samples = 0
        self._outcome = Outcome()
        #: (stream time, seconds of audio before it) wherever the audio begins or resumes after a gap.
        self._stretches: list[tuple[float, float]] = []
        #: (stream time, the emotion, `unsure` or an invalid status) at each change.
        self._states: list[tuple[float, str]] = []
        self._levels = bytearray()
        self._rest = np.zeros(0, np.float32)
        self._audio_limit, self._ogg = audio_limit, io.BytesIO()
        self._encoder = (
            None if audio_limit is None else soundfile.SoundFile(self._ogg, "w", RATE, 1, "OPUS", format="OGG")
        )

    def add(self, item: Played) -> None:
        if isinstance(item, Audio):
            self._add_audio(item)
            return
        if isinstance(item, Message):
            self._outcome.add(item)
        if isinstance(item, State):
            shown = (item.emotion or "unsure") if item.valid else item.status
            if not self._states or self._states[-1][1] != shown:
                self._states.append((item.t, shown))

    def _add_audio(self, audio: Audio) -> None:
        heard_s = self.samples / RATE
        t, offset = self._stretches[-1] if self._stretches else (-np.inf, 0.0)
        if audio.t - t > heard_s - offset + 0.05:
            self._stretches.append((audio.t, heard_s))
        self.samples += len(audio.samples)
        samples = np.concatenate([self._rest, audio.samples])
        whole = len(samples) // LEVEL_STEP * LEVEL_STEP
        self._rest = samples[whole:]
        power = np.square(samples[:whole]).reshape(-1, LEVEL_STEP).mean(axis=1)
        self._levels += np.rint(10 * np.log10(power + 1e-12) - QUIETEST_DB).clip(0, 255).astype(np.uint8).tobytes()
        if self._encoder:
            if self.samples > (self._audio_limit or 0):
                raise CarmoodError(f"{self.name}: a report holds at most {MAX_AUDIO_HOURS} hours of audio")
            self._encoder.write(audio.samples.clip(-1, 1))

    def data(self, classes: tuple[str, ...], texts: Mapping[int, str]) -> dict[str, Any]:
        """Bytes go into the page as base64."""
        if self._encoder:
            self._encoder.close()
        outcome = self._outcome
        return {
            "name": printable(self.name),
            "start": outcome.end - outcome.seconds,
            "end": outcome.end,
            "stretches": self._stretches,
            "levels": self._levels,
            "states": self._states,
            "utterances": [_utterance(each, classes, texts.get(each.utterance)) for each in outcome.estimates],
            "alerts": [episode._asdict() for episode in outcome.episodes()],
            "alertKinds": outcome.alert_kinds,
            "audio": self._ogg.getvalue() if self._encoder and self.samples else None,
        }


def _utterance(estimate: Estimate, classes: tuple[str, ...], text: str | None) -> dict[str, Any]:
    votes = {"result": estimate.probabilities} | estimate.experts
    return {
        "start": estimate.start,
        "end": estimate.end,
        "emotion": estimate.emotion,
        "reason": estimate.reason,
        "snr": estimate.snr_db,
        "votes": {name: [round(100 * vote.get(each, 0)) for each in classes] for name, vote in votes.items()},
        "text": text,
    }


class Report:
    """The drives of one replay."""

    def __init__(self, analyser: Analyser, *, with_audio: bool) -> None:
        self._analyser = analyser
        self._audio_left = MAX_AUDIO_HOURS * 3600 * RATE if with_audio else None
        self._drives: list[dict[str, Any]] = []

    def track(self, name: str) -> Track:
        return Track(name, audio_limit=self._audio_left)

    def add(self, track: Track, texts: Mapping[int, str]) -> None:
        """Take a drive that has ended, and the words of its utterances if they are wanted."""
        self._drives.append(track.data(self._analyser.bundle.classes, texts))
        if self._audio_left is not None:
            self._audio_left -= track.samples

    def write(self, path: Path) -> bool:
        """Write the page, unless no drive could be read."""
        if not self._drives:
            return False
        data = {
            "bundle": self._analyser.bundle.identity,
            "classes": self._analyser.bundle.classes,
            "colours": COLOURS,
            "levelStep": LEVEL_STEP / RATE,
            "quietestDb": QUIETEST_DB,
            "drives": self._drives,
        }
        parts = files("carmood.report")
        script = (parts / "report.js").read_text("utf-8")
        page = Template((parts / "report.html").read_text("utf-8")).substitute(
            # Without a "<", no name or word can end the element that holds the data.
            data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        private = self._audio_left is not None or any(u["text"] for d in self._drives for u in d["utterances"])
        write_whole(path, page.encode(), mode=0o600 if private else 0o666)
        return True
