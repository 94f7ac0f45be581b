"""The records in an MCAP file's chunks. Each chunk is found by itself, so a damaged one costs no other."""

import io
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import breakup_chunk
from zstandard import ZstdError

#: The recorder's own records are a thousandth of this.
MAX_RECORD_BYTES = 64 << 20
#: What the MCAP library raises on bytes that are not what they should be.
GARBLED = (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError)
#: A record begins with its opcode and length. A chunk names its compression this many bytes after its start.
_FRAME = struct.Struct("<BQ")
_COMPRESSION, _COMPRESSION_AT = b"\4\0\0\0zstd", 37
_MAGIC_BYTES = 8
_BETWEEN_CHUNKS = (Opcode.HEADER, Opcode.METADATA, Opcode.ATTACHMENT, Opcode.MESSAGE_INDEX)


@dataclass(frozen=True)
class Damage:
    #: How far into the file it lies, from 0 to 1.
    share: float
    #: Whether the file merely stops here, as after a power cut.
    unfinished: bool = False


def read_chunks(path: Path) -> Iterator[records.McapRecord | Damage]:
    """Raises OSError."""
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        good = searched = _MAGIC_BYTES
        while (found := content.find(_COMPRESSION, searched + _COMPRESSION_AT)) >= 0:
            start = found - _COMPRESSION_AT
            try:
                end, inside = _chunk(content, start)
            except GARBLED:
                searched = start + 1
                continue
            if (stop := _skip(content, good)) != start:
                yield Damage(min(stop, start) / len(content))
            yield from inside
            good = searched = end
        stop = _skip(content, good)
        if content[stop : stop + _FRAME.size] != _FRAME.pack(Opcode.DATA_END, 4):
            yield Damage(stop / len(content), unfinished=content[-_MAGIC_BYTES:] != b"\x89MCAP0\r\n")


def _chunk(content: mmap.mmap, start: int) -> tuple[int, list[records.McapRecord]]:
    _, length = _FRAME.unpack_from(content, start)
    end = start + _FRAME.size + min(length, MAX_RECORD_BYTES)
    chunk = records.Chunk.read(ReadDataStream(io.BytesIO(content[start + _FRAME.size : end])))
    if chunk.uncompressed_size > MAX_RECORD_BYTES or not chunk.uncompressed_crc:
        raise ValueError("it is no chunk of ours")
    return start + _COMPRESSION_AT + len(_COMPRESSION) + 8 + len(chunk.data), breakup_chunk(chunk, validate_crc=True)


def _skip(content: mmap.mmap, position: int) -> int:
    """Where the records end that may lie between two chunks."""
    while position + _FRAME.size <= len(content):
        opcode, length = _FRAME.unpack_from(content, position)
        if opcode not in _BETWEEN_CHUNKS or position + _FRAME.size + length > len(content):
            break
        position += _FRAME.size + length
    return position
