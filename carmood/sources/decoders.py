"""Ogg through libsndfile, and every other compressed format through FFmpeg."""

import mmap
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from carmood.errors import CarmoodError

#: A sample rate, and (frames, channels) samples.
Block = tuple[int, np.ndarray]

_BLOCK_FRAMES = 32768
#: The first page of an Ogg stream. Files that were joined, and recorders that paused, hold one stream after another.
_OGG_START = re.compile(rb"OggS\x00\x02\x00{8}")
#: What libsndfile gives for a length that it does not know.
_UNKNOWN_FRAMES = 1 << 62


class Damaged(Exception):
    """Raised after the last block, if some of the audio could not be decoded."""


class _ForwardOnly(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file, which fails in one that is cut off."""

    def seekable(self) -> bool:
        return False


def soundfile_blocks(content: bytes, **raw: object) -> Iterator[Block]:
    """`raw` describes content that has no header."""
    # Through a descriptor, libsndfile calls no Python, in which a Ctrl-C would be lost.
    with os.fdopen(os.memfd_create("audio"), "w+b") as memory:
        memory.write(content)
        memory.seek(0)
        yield from _read(_ForwardOnly(os.dup(memory.fileno()), **raw))


def _read(file: soundfile.SoundFile) -> Iterator[Block]:
    with file:
        frames = 0
        try:
            while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                frames += len(block)
                yield file.samplerate, block
        except soundfile.LibsndfileError as error:
            raise Damaged(error.error_string) from error
        if frames + file.samplerate // 10 < file.frames < _UNKNOWN_FRAMES:
            raise Damaged("part of it is missing")


def ogg_blocks(stream: BinaryIO) -> Iterator[Block]:
    """libsndfile stops at the end of the first stream, so it is given each in turn. It decodes Opus at its own rate."""
    fault = None
    with mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content:
        starts = sorted({0, *(found.start() for found in _OGG_START.finditer(content))})
        for start, end in pairwise([*starts, len(content)]):
            try:
                yield from soundfile_blocks(content[start:end])
            except (Damaged, soundfile.LibsndfileError) as error:
                fault = getattr(error, "error_string", str(error))
    if fault:
        raise Damaged(fault)


def ffmpeg_blocks(path: Path) -> Iterator[Block]:
    """The first audio track. A packet that cannot be decoded costs only itself."""
    try:
        import av
    except ImportError as error:
        raise CarmoodError("this install reads WAV, Ogg and recordings only; other formats need `av`") from error
    fault = None
    try:
        # FFmpeg follows playlists whatever their suffix; the list keeps it off the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace") as file:
            if not file.streams.audio:
                raise CarmoodError("it has no audio track")
            for packet in file.demux(file.streams.audio[0]):
                try:
                    frames = packet.decode()
                except av.InvalidDataError as error:
                    # Files that were joined have their tags between the packets.
                    fault = fault if bytes(packet).startswith((b"ID3", b"TAG")) else error.strerror
                    continue
                for frame in (each for each in frames if isinstance(each, av.AudioFrame)):
                    samples = frame.to_ndarray()
                    yield frame.sample_rate, samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    except av.FFmpegError as error:
        fault = error.strerror
    if fault:
        raise Damaged(fault)
