"""Reading a recording, in one pass and however it was cut off."""

import logging
import struct
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from carmood.errors import CarmoodError
from carmood.events import Event
from carmood.messages import TOPICS, Message
from carmood.recording import layout
from carmood.recording.layout import Header, RawAudio
from carmood.recording.migrations import decode_stored
from carmood.sound import RATE
from carmood.sound.samples import as_block

log = logging.getLogger(__name__)

#: The recorder's own records are a thousandth of this.
MAX_RECORD_BYTES = 64 << 20


def is_recording(path: Path) -> bool:
    return path.suffix.lower() == layout.SUFFIX


def _block(audio: RawAudio) -> np.ndarray:
    if audio.sample_rate != RATE or audio.number_of_channels < 1:
        raise ValueError(f"{audio.number_of_channels} channels at {audio.sample_rate} Hz; carmood records at {RATE}")
    return as_block(np.frombuffer(audio.data, "<i2").reshape(-1, audio.number_of_channels))


class Recording:
    """One file written by the recorder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        match [record for record, _ in zip(self._records(quiet=True), range(3), strict=False)]:
            case [_, records.Metadata(name=layout.HEADER) as metadata, records.Attachment() as attachment]:
                self.header = self._read_header(metadata.metadata)
                self.snapshot: bytes = attachment.data
            case _:
                raise CarmoodError(f"{path}: it is no carmood recording, or was cut off before its first audio")

    def inputs(self, *, quiet: bool = False) -> Iterator[np.ndarray | Event]:
        """The blocks of (samples, channels) and the events, in the order in which the monitor took them."""
        try:
            for topic, data in self._messages(quiet=quiet):
                if topic == layout.AUDIO_TOPIC:
                    yield _block(msgspec.json.decode(data, type=RawAudio))
                elif topic == layout.EVENT_TOPIC:
                    yield msgspec.json.decode(data, type=Event)
        except (msgspec.DecodeError, ValueError) as error:
            raise CarmoodError(f"{self.path}: it holds damaged audio or events ({error})") from error

    def messages(self) -> Iterator[Message]:
        """What the monitor said at the time."""
        return (decode_stored(data) for topic, data in self._messages(quiet=True) if topic in TOPICS)

    def _read_header(self, metadata: dict[str, str]) -> Header:
        try:
            fields = {key: msgspec.json.decode(value) for key, value in metadata.items()}
            if (found := msgspec.convert(fields.get("format"), int)) > layout.FORMAT:
                raise CarmoodError(
                    f"{self.path}: it has recording format {found}, and this carmood reads {layout.FORMAT}; upgrade it"
                )
            if held_s := fields.pop("held_s", 0):  # Format 1 knew one hold.
                fields["holds"] = {"": held_s}
            return msgspec.convert(fields, Header)
        except msgspec.DecodeError as error:
            raise CarmoodError(f"{self.path}: its header is damaged ({error})") from error

    def _messages(self, *, quiet: bool = False) -> Iterator[tuple[str, bytes]]:
        topics = {}
        for record in self._records(quiet=quiet):
            if isinstance(record, records.Channel):
                topics[record.id] = record.topic
            elif isinstance(record, records.Message):
                yield topics.get(record.channel_id, ""), record.data

    def _records(self, *, quiet: bool) -> Iterator[records.McapRecord]:
        try:
            with self.path.open("rb") as file:
                try:
                    yield from StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records
                except (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError):
                    if not quiet and file.read(1):
                        share = file.tell() / self.path.stat().st_size
                        log.warning("%s is damaged %.0f%% of the way in, and ends there", self.path, 100 * share)
                    elif not quiet:
                        log.warning("%s was not closed, as after a power cut; using all that it holds", self.path)
        except OSError as error:
            raise CarmoodError(f"{self.path}: {error.strerror}") from error
