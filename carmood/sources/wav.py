"""WAV read front to back, so that pipes work and a header left unfinished by a power cut loses nothing."""

import io
import re
import struct
from collections.abc import Iterator

import numpy as np
import soundfile

from carmood.errors import CarmoodError

_READ_BYTES = 1 << 18
_CHUNK_NAME = re.compile(rb"\0?[A-Za-z_][\w ]{3}")
_APPENDED_TAG = re.compile(rb"\0?(ID3[\2-\4]\0|TAG)")

#: A sample rate, and (frames, channels) samples.
Block = tuple[int, np.ndarray]


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def wav_blocks(stream: io.BufferedReader, head: bytes) -> Iterator[Block]:
    """The samples of a WAV stream whose first 12 bytes, `head`, have been read."""
    layout, size, more_chunks = _read_header(stream, head)
    return _decode(layout, _read_data(stream, size, more_chunks))


def raw_blocks(stream: io.BufferedReader, head: bytes, rate: int, channels: int) -> Iterator[Block]:
    """The samples of a stream of 16-bit little-endian PCM that began with `head`."""
    layout = struct.pack("<HHIIHH", 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    return _decode(layout, _read_rest(stream, head))


def _read_header(stream: io.BufferedReader, head: bytes) -> tuple[bytes, int, bool]:
    """The `fmt ` chunk, the declared size of the data, and whether the header leaves room for chunks after it."""
    (riff_size,) = struct.unpack_from("<I", head, 4)
    chunks: dict[bytes, bytes] = {}
    position = len(head)
    while len(label := stream.read(8)) == 8:
        name, size = struct.unpack("<4sI", label)
        position += 8
        if name == b"data" and len(chunks.get(b"fmt ", b"")) >= 16:
            if len(chunks.get(b"ds64", b"")) >= 16:
                riff_size, size = struct.unpack_from("<QQ", chunks[b"ds64"])
            return chunks[b"fmt "], size, riff_size >= position + size
        if not _CHUNK_NAME.match(name):
            break
        size += size % 2
        position += size
        for piece in _read_up_to(stream, size):
            if name in (b"fmt ", b"ds64"):
                chunks[name] = (chunks.get(name, b"") + piece)[:_READ_BYTES]
    raise CarmoodError("its WAV header is damaged, or ends before any audio")


def _read_data(stream: io.BufferedReader, size: int, more_chunks: bool) -> Iterator[bytes]:
    """The declared data, and whatever follows it unless that is metadata: a recorder writes the true size last."""
    yield from _read_up_to(stream, size)
    following = stream.read(8)
    if len(following) == 8 and not (_APPENDED_TAG.match(following) or (more_chunks and _CHUNK_NAME.match(following))):
        yield from _read_rest(stream, following)


def _read_up_to(stream: io.BufferedReader, size: int) -> Iterator[bytes]:
    while size and (piece := stream.read1(min(size, _READ_BYTES))):
        size -= len(piece)
        yield piece


def _read_rest(stream: io.BufferedReader, first: bytes) -> Iterator[bytes]:
    yield first
    while piece := stream.read1(_READ_BYTES):
        yield piece


def _decode(layout: bytes, pieces: Iterator[bytes]) -> Iterator[Block]:
    """Wrap each run of whole frames as a small WAV, so that libsndfile decodes every encoding that it knows."""
    (frame_bytes,) = struct.unpack_from("<H", layout, 12)
    if not frame_bytes:
        raise CarmoodError("its WAV header is damaged: a frame has no size")
    data = b""
    for piece in pieces:
        data += piece
        if whole := len(data) - len(data) % frame_bytes:
            header = struct.pack("<4sI8sI", b"RIFF", 20 + len(layout) + whole, b"WAVEfmt ", len(layout)) + layout
            wrapped = io.BytesIO(header + struct.pack("<4sI", b"data", whole) + data[:whole])
            data = data[whole:]
            with soundfile.SoundFile(wrapped) as file:
                yield file.samplerate, file.read(file.frames, dtype="float32", always_2d=True)
