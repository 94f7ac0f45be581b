"""Vorbis and Opus through libsndfile, which by itself mixes up channels, skips holes and stops after one stream."""

import mmap
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from carmood.sources.decoders import SLACK_S, Block, Damaged, opened, read

#: A page's flags, the samples up to its end, its number, its checksum, and the length of its table of sizes.
_PAGE = struct.Struct("<5xBq4xI4sB")
_FIRST, _LAST = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_VORBIS, _OPUS = b"\1vorbis", b"OpusHead"
#: Both codecs store the centre second and the subwoofer last. These are the places of a WAV's channels.
_PLACES = {3: "021", 5: "02134", 6: "021534", 7: "0216534", 8: "02175634"}
#: In Opus, libsndfile is the encoder that names only the codec's library.
_BY_LIBSNDFILE = re.compile(rb"ENCODER=libsndfile|OpusTags.{4}libopus (?!.*(ENCODER=|libopusenc))", re.DOTALL)


@dataclass
class _Run:
    """Pages that follow one another, none missing."""

    #: Its stream's header pages.
    head: bytearray
    start: int
    stop: int
    #: The stream's samples up to its end.
    position: int = 0
    resumed: bool = False
    finished: bool = False


def is_vorbis_or_opus(head: bytes) -> bool:
    """Given a file's first two pages, whether it holds one such track and no other."""
    return head.rfind(b"OggS\0\2") == 0 and head[28:].startswith((_VORBIS, _OPUS))


def ogg_blocks(stream: BinaryIO) -> Iterator[Block]:
    """Files that were joined, and recorders that paused, hold one stream after another."""
    fault, end_s = "", 0.0
    with mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content:
        runs = _runs(content)
        for run in (each for each in runs if each.position):
            try:
                with opened(bytes(run.head) + content[run.start : run.stop]) as file:
                    before_s, end_s = end_s, run.position / (48000 if file.subtype == "OPUS" else file.samplerate)
                    if run.resumed and (lost := end_s - file.frames / file.samplerate - before_s) > SLACK_S:
                        yield lost
                    order = _order(run.head, file.channels)
                    yield from ((rate, block[:, order]) for rate, block in read(file))
            except Damaged as error:
                fault = str(error)
    if fault or not (runs and runs[-1].finished):
        raise Damaged(fault or "it has no end")


def _order(head: bytearray, channels: int) -> list[int]:
    """Opus may declare its channels to be no loudspeakers, and libsndfile writes them in the order that it is given."""
    as_given = _BY_LIBSNDFILE.search(head) or (head[28:].startswith(_OPUS) and head[46] != 1)
    return [*map(int, _PLACES[channels] if channels in _PLACES and not as_given else range(channels))]


def _runs(content: mmap.mmap) -> list[_Run]:
    runs: list[_Run] = []
    due = stop = 0
    while 0 <= (start := content.find(b"OggS\0", stop)) <= len(content) - _PAGE.size:
        flags, position, number, checksum, sizes = _PAGE.unpack_from(content, start)
        body = start + _PAGE.size + sizes
        page = content[start : body + sum(content[body - sizes : body])]
        if checksum != _checksum(page):
            stop = start + 1
            continue
        stop = start + len(page)
        if flags & _FIRST or not runs:
            runs.append(_Run(bytearray(), stop, stop))
        elif number != due:
            runs.append(_Run(runs[-1].head, start, stop, resumed=True))
        run, due = runs[-1], number + 1
        run.stop, run.position, run.finished = stop, max(run.position, position), bool(flags & _LAST)
        if not (run.position or run.resumed):
            run.head += page
            run.start = stop
    return runs


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with every bit mirrored, and without its inversions."""
    crc = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return crc.to_bytes(4).translate(_MIRRORED)
