"""Reading a recording, in one pass, however it was cut off or damaged."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from mcap import records
from mcap.stream_reader import StreamReader

from carmood.errors import CarmoodError
from carmood.events import Event, Gap, Mark
from carmood.messages import TOPICS, Message
from carmood.recording import layout
from carmood.recording.chunks import GARBLED, MAX_RECORD_BYTES, Damage, read_chunks
from carmood.recording.layout import Header, RawAudio
from carmood.recording.migrations import decode_stored
from carmood.sound import RATE
from carmood.sound.samples import as_block

log = logging.getLogger(__name__)

#: The order in which every release has numbered its channels. It serves where their own records are damaged.
_CHANNELS = {1: layout.AUDIO_TOPIC, 2: layout.EVENT_TOPIC}


class Marked(NamedTuple):
    """A moment that was noted while driving."""

    t: float
    label: str


def is_recording(path: Path) -> bool:
    return path.suffix.lower() == layout.SUFFIX


class Recording:
    """One file written by the recorder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.snapshot = b""
        #: The date of the file's start, in nanoseconds.
        self._start_ns: int | None = None
        header = self._read_opening()
        self._header_damaged = header is None
        if header is None and not self._has_our_channels():
            raise CarmoodError(f"{path}: it is no carmood recording, or was cut off before its first audio")
        self.header = header or Header(carmood="of unknown version", bundle="", vosk_model=None, config={})

    @property
    def epoch_ns(self) -> int | None:
        """The date of stream time 0, which the files of one drive share, and no others."""
        if self._header_damaged or self._start_ns is None:
            return None
        return self._start_ns - round(self.header.start * RATE) * 10**9 // RATE

    def inputs(self, *, quiet: bool = False) -> Iterator[np.ndarray | Event]:
        """The blocks of (samples, channels) and the events, in the monitor's order. What is damaged becomes a gap."""
        expected_ns, damaged = self._start_ns, False
        try:
            for topic, record in self._messages(quiet=quiet):
                if record is None:
                    damaged = True
                    continue
                if damaged and topic in _CHANNELS.values():
                    # Times are those of whole steps, so they may lag by less than one.
                    if expected_ns is not None and (lost_s := (record.log_time - expected_ns) / 1e9) > 0.02:
                        yield Gap(lost_s)
                    expected_ns, damaged = record.log_time, False
                if topic == layout.AUDIO_TOPIC:
                    yield (block := _block(msgspec.json.decode(record.data, type=RawAudio)))
                    expected_ns = record.log_time + len(block) * 10**9 // RATE
                elif topic == layout.EVENT_TOPIC:
                    yield (event := msgspec.json.decode(record.data, type=Event))
                    if isinstance(event, Gap) and expected_ns:
                        expected_ns += round(event.seconds * 1e9)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise CarmoodError(f"{self.path}: it holds damaged audio or events ({error})") from error

    def messages(self, *, quiet: bool = True) -> Iterator[Message]:
        """What the monitor said at the time."""
        return (each for each in self.said(quiet=quiet) if isinstance(each, Message))

    def health(self) -> Iterator[Message]:
        return (decode_stored(each.data) for topic, each in self._messages(quiet=True) if each and topic == "health")

    def said(self, *, quiet: bool = False) -> Iterator[Message | Marked]:
        """The monitor's messages, and the moments that were marked."""
        for topic, record in self._messages(quiet=quiet):
            if record and topic in ("", *TOPICS):
                yield decode_stored(record.data)
            elif record and topic == layout.EVENT_TOPIC and record.data.startswith(b'{"event":"mark"'):
                t = self.header.start + (record.log_time - (self._start_ns or record.log_time)) / 1e9
                yield Marked(round(t, 3), msgspec.json.decode(record.data, type=Mark).label)

    def _read_opening(self) -> Header | None:
        opening: list[records.McapRecord] = []
        try:
            with self.path.open("rb") as file:
                opening.extend(islice(StreamReader(file, record_size_limit=MAX_RECORD_BYTES).records, 3))
        except GARBLED:
            pass
        except OSError as error:
            raise CarmoodError(f"{self.path}: {error.strerror}") from error
        if opening and isinstance(opening[-1], records.Attachment):
            self.snapshot, self._start_ns = opening[-1].data, opening[-1].log_time
        match opening:
            case [_, records.Metadata(name=layout.HEADER) as metadata, *_]:
                return self._read_header(metadata.metadata)
        return None

    def _read_header(self, metadata: dict[str, str]) -> Header | None:
        try:
            fields = {key: msgspec.json.decode(value) for key, value in metadata.items()}
            if "crc" in fields and fields["crc"] != layout.checksum(metadata):
                return None
            if (found := msgspec.convert(fields.get("format"), int)) > layout.FORMAT:
                raise CarmoodError(
                    f"{self.path}: it has recording format {found}, and this carmood reads {layout.FORMAT}; upgrade it"
                )
            if held_s := fields.pop("held_s", 0):  # Format 1 knew one hold.
                fields["holds"] = {"": held_s}
            return msgspec.convert(fields, Header)
        except (msgspec.DecodeError, RecursionError):
            return None

    def _has_our_channels(self) -> bool:
        first = islice(read_chunks(self.path), 20)
        return any(isinstance(each, records.Schema) and each.name == layout.EVENT_SCHEMA for each in first)

    def _messages(self, *, quiet: bool) -> Iterator[tuple[str, records.Message | None]]:
        """Each message with its topic, or with "" where that is lost; and None where there is damage."""
        topics = dict(_CHANNELS)
        if self._header_damaged and not quiet:
            log.warning("%s has a damaged header, so its roles and settings are lost", self.path)
        try:
            for record in read_chunks(self.path):
                if isinstance(record, records.Channel):
                    topics[record.id] = record.topic
                elif isinstance(record, records.Message):
                    yield topics.get(record.channel_id, ""), record
                elif isinstance(record, Damage):
                    if not quiet and record.unfinished:
                        log.warning("%s was not closed, as after a power cut; using all that it holds", self.path)
                    elif not quiet:
                        log.warning("%s is damaged %.0f%% of the way in; using the rest", self.path, 100 * record.share)
                    yield "", None
        except OSError as error:
            raise CarmoodError(f"{self.path}: {error.strerror}") from error


def _block(audio: RawAudio) -> np.ndarray:
    if audio.sample_rate != RATE or audio.number_of_channels < 1:
        raise ValueError(f"{audio.number_of_channels} channels at {audio.sample_rate} Hz; carmood records at {RATE}")
    return as_block(np.frombuffer(audio.data, "<i2").reshape(-1, audio.number_of_channels))
