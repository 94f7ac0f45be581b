"""WAV read front to back, so that pipes work and a header left unfinished by a power cut loses nothing."""

import io
import os
import re
import struct
from collections.abc import Iterator

from carmood.errors import CarmoodError
from carmood.sources.decoders import Block, Damaged, soundfile_blocks

_READ_BYTES = 1 << 18
_CHUNK_NAME = re.compile(rb"\0?[A-Za-z_][\w ]{3}")
_APPENDED_TAG = re.compile(rb"\0?(ID3[\2-\4]\0|TAG)")

MAX_CODED_BYTES = 512 << 20
#: (the format's tag, bytes in a sample) -> libsndfile's name for it.
_PLAIN = {(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32"}
_PLAIN |= {(3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW"}
_EXTENSIBLE = 0xFFFE
#: Programs that cannot go back to note the length write about 2 or 4 GB, or more, in its place.
_NO_LENGTH = 0x7FFF0000


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def wav_blocks(stream: io.BufferedReader, head: bytes) -> Iterator[Block]:
    """The samples of a WAV stream whose first 12 bytes, `head`, have been read."""
    layout, size, more_chunks = _read_header(stream, head)
    tag, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", layout)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(layout[24:26], "little")
    if not (channels and frame_bytes and 0 < rate < 1 << 31):
        raise CarmoodError("its WAV header is damaged")
    cut_off = stream.seekable() and os.fstat(stream.fileno()).st_size - stream.tell() < size - frame_bytes < _NO_LENGTH
    pieces = _read_data(stream, size, more_chunks)
    if encoding := _PLAIN.get((tag, frame_bytes // channels if frame_bytes % channels == 0 else 0)):
        yield from _plain_blocks(pieces, rate, channels, encoding, frame_bytes)
    else:
        yield from _coded_blocks(pieces, layout)
    if cut_off:
        raise Damaged("it is shorter than its header says")


def raw_blocks(stream: io.BufferedReader, head: bytes, rate: int, channels: int) -> Iterator[Block]:
    """The samples of a stream of 16-bit little-endian PCM that began with `head`."""
    return _plain_blocks(_read_rest(stream, head), rate, channels, "PCM_16", 2 * channels)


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


def _plain_blocks(
    pieces: Iterator[bytes], rate: int, channels: int, encoding: str, frame_bytes: int
) -> Iterator[Block]:
    """Each frame stands alone, so whatever has come can be decoded at once."""
    data = b""
    for piece in pieces:
        data += piece
        if whole := len(data) - len(data) % frame_bytes:
            layout = {"samplerate": rate, "channels": channels, "subtype": encoding, "endian": "LITTLE"}
            yield from soundfile_blocks(data[:whole], format="RAW", **layout)
            data = data[whole:]


def _coded_blocks(pieces: Iterator[bytes], layout: bytes) -> Iterator[Block]:
    """ADPCM, GSM and the like carry state from frame to frame, so libsndfile gets all of it, with its true size."""
    data = bytearray()
    for piece in pieces:
        data += piece
        if len(data) > MAX_CODED_BYTES:
            raise CarmoodError(f"a compressed WAV may have up to {MAX_CODED_BYTES >> 20} MB; convert it to FLAC")
    header = struct.pack("<4sI8sI", b"RIFF", 20 + len(layout) + len(data), b"WAVEfmt ", len(layout)) + layout
    yield from soundfile_blocks(header + struct.pack("<4sI", b"data", len(data)) + data)
