"""One MCAP file of a recording, and its place in the folder."""

import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import msgspec
import numpy as np
from mcap.writer import Writer

from carmood.config import RecordSettings
from carmood.events import Event
from carmood.messages import TOPICS, Message, encode
from carmood.plumbing.storage import sync
from carmood.recording import layout
from carmood.recording.folder import delete_oldest, numbered
from carmood.recording.layout import Header, RawAudio, Time
from carmood.recording.schemas import viewer_schema
from carmood.sound import RATE

MB = 1_000_000
#: All that is buffered goes to the kernel this often, in stream time, so a killed process loses no more.
FLUSH_S = 0.5
#: The kernel is asked to put it on the disk at every fourth flush, against a power cut.
SYNC_EVERY = 4
MAX_FILE_S = 3600
#: Room for one channel of the longest utterance, as files change between utterances only, and for the closing summary.
HEADROOM_BYTES = 400_000
INDEX_BYTES_PER_FLUSH = 150
#: Recording stops before it takes the disk's last space from the rest of the system.
MIN_FREE_BYTES = 50 * MB


class RecordingFile:
    """One file, which can be replayed alone. Any method may raise OSError."""

    def __init__(self, settings: RecordSettings, header: Header, snapshot: bytes, epoch_ns: int) -> None:
        """`epoch_ns` is the date of stream time 0."""
        assert settings.folder
        self._folder, self._limit, self._epoch_ns = settings.folder, settings.file_mb * MB, epoch_ns
        self._start = self._flushed = self._t = self._audio_t = header.start
        self._audio, self._audio_channels = bytearray(), 1
        self._flushes = 0
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        earlier = numbered(self._folder)
        if settings.keep_mb:
            delete_oldest(self._folder, settings.keep_mb * MB - self._limit)
        self._check_space()
        # The number comes first because a car's clock may be anywhere after a cold start.
        date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self._ns(header.start) // 10**9))
        self.path = self._folder / f"{earlier[-1][0] + 1 if earlier else 1:06}-{date}{layout.SUFFIX}"
        with ExitStack() as cleanup:
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            self._file = cleanup.enter_context(os.fdopen(descriptor, "wb"))
            self._syncer = cleanup.enter_context(ThreadPoolExecutor(1, "recorder"))
            self._sync = self._syncer.submit(sync, self._folder)
            self._writer = Writer(self._file)
            self._begin(header, snapshot)
            self._cleanup = cleanup.pop_all()

    @property
    def full(self) -> bool:
        """Whether the next file is due."""
        size = self._file.tell() + self._flushes * INDEX_BYTES_PER_FLUSH
        # Too many channels for the limit would leave no room at all.
        headroom = min(HEADROOM_BYTES * self._audio_channels, 0.8 * self._limit)
        return size + headroom > self._limit or self._t - self._start >= MAX_FILE_S

    def audio(self, t: float, pcm: np.ndarray) -> None:
        """Take the int16 (samples, channels) that begin at stream time `t`."""
        if pcm.shape[1] != self._audio_channels:
            self._write_audio()
        if not self._audio:
            self._audio_t, self._audio_channels = t, pcm.shape[1]
        self._audio += pcm.astype("<i2", copy=False).tobytes()

    def event(self, t: float, event: Event) -> None:
        self._write_audio()
        self._write(layout.EVENT_TOPIC, t, msgspec.json.encode(event))

    def message(self, message: Message) -> None:
        self._write(message.topic, message.t, encode(message), message.seq)

    def advance(self, t: float) -> None:
        """Everything up to stream time `t` has been given."""
        self._t = t
        if t - self._flushed < FLUSH_S:
            return
        self._flushed = t
        self._write_audio()
        self._writer.flush()
        self._flushes += 1
        # Syncing can take seconds on a memory card, so it has its own thread.
        if self._flushes % SYNC_EVERY == 0 and self._sync.done():
            self._sync.result()
            self._check_space()
            self._sync = self._syncer.submit(os.fdatasync, self._file.fileno())

    def close(self) -> None:
        with self._cleanup:
            self._write_audio()
            self._writer.finish()
            self._file.flush()
            os.fdatasync(self._file.fileno())

    def _begin(self, header: Header, snapshot: bytes) -> None:
        writer, now = self._writer, self._ns(header.start)
        writer.start()
        fields = msgspec.structs.asdict(header)
        metadata = {key: msgspec.json.encode(each).decode() for key, each in fields.items()}
        writer.add_metadata(layout.HEADER, metadata | {"crc": str(layout.checksum(metadata))})
        writer.add_attachment(now, now, layout.SNAPSHOT, "application/zlib", snapshot)
        self._channels = {
            topic: writer.register_channel(topic, "json", writer.register_schema(name, "jsonschema", schema))
            for topic, name, schema in _schemas()
        }
        writer.flush()

    def _write_audio(self) -> None:
        if self._audio:
            timestamp = Time(*divmod(self._ns(self._audio_t), 10**9))
            block = RawAudio(timestamp=timestamp, data=bytes(self._audio), number_of_channels=self._audio_channels)
            self._audio.clear()
            self._write(layout.AUDIO_TOPIC, self._audio_t, msgspec.json.encode(block))

    def _write(self, topic: str, t: float, data: bytes, sequence: int = 0) -> None:
        self._writer.add_message(self._channels[topic], self._ns(t), data, self._ns(t), sequence)

    def _ns(self, t: float) -> int:
        return self._epoch_ns + round(t * RATE) * 10**9 // RATE

    def _check_space(self) -> None:
        if shutil.disk_usage(self._folder).free < MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {MIN_FREE_BYTES // MB} MB of the disk is free")


@cache
def _schemas() -> list[tuple[str, str, bytes]]:
    """Each topic, with its schema's name and text."""
    kinds = [
        (layout.AUDIO_TOPIC, layout.AUDIO_SCHEMA, RawAudio),
        (layout.EVENT_TOPIC, layout.EVENT_SCHEMA, Event),
        *((topic, f"carmood.{kind.__name__}", kind) for topic, kind in TOPICS.items()),
    ]
    return [(topic, name, msgspec.json.encode(viewer_schema(kind))) for topic, name, kind in kinds]
