"""Samples through libsndfile and FFmpeg."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from carmood.errors import CarmoodError
from carmood.plumbing.display import clock

#: A sample rate, and (frames, channels) samples. A hole, where audio was lost, is its length in seconds.
Block = tuple[int, np.ndarray] | float

_BLOCK_FRAMES = 32768
#: Timestamps may be this far out where nothing is lost.
SLACK_S = 0.1


class Damaged(Exception):
    """Raised after the last block, if some of the audio could not be decoded."""


class _ForwardOnly(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file, which fails in one that is cut off."""

    def seekable(self) -> bool:
        return False


@contextmanager
def opened(content: bytes, **raw: object) -> Iterator[soundfile.SoundFile]:
    """`raw` describes content that has no header."""
    # Through a descriptor, libsndfile calls no Python, in which a Ctrl-C would be lost.
    with os.fdopen(os.memfd_create("audio"), "w+b") as memory:
        memory.write(content)
        memory.seek(0)
        try:
            with _ForwardOnly(os.dup(memory.fileno()), **raw) as file:
                yield file
        except soundfile.LibsndfileError as error:
            raise Damaged(error.error_string) from error


def read(file: soundfile.SoundFile) -> Iterator[tuple[int, np.ndarray]]:
    while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
        yield file.samplerate, block


def soundfile_blocks(content: bytes, **raw: object) -> Iterator[Block]:
    with opened(content, **raw) as file:
        yield from read(file)


def ffmpeg_blocks(path: Path) -> Iterator[Block]:
    """The first audio track. A packet that cannot be decoded costs only itself."""
    try:
        import av
    except ImportError as error:
        raise CarmoodError("this install reads WAV, Vorbis, Opus and recordings only; others need `av`") from error
    # FFmpeg follows playlists whatever their suffix; the list keeps it off the network. In TS, it looks past any hole.
    options = {"protocol_whitelist": "file", "resync_size": str(1 << 30)}
    fault, seconds = None, 0.0
    try:
        with av.open(str(path.absolute()), options=options, metadata_errors="replace") as file:
            if not file.streams.audio:
                raise CarmoodError("it has no audio track")
            track, untimed = file.streams.audio[0], file.format.name in ("aac", "mp3")
            tick = float(track.time_base or 0)
            due = math.inf if track.start_time is None else track.start_time * tick
            for packet in file.demux(track):
                try:
                    frames = packet.decode()
                except av.InvalidDataError as error:
                    # Files that were joined have their tags between the packets.
                    if not bytes(packet).startswith((b"ID3", b"TAG")):
                        fault = f"what follows {clock(seconds)} may come early" if untimed else error.strerror
                    continue
                for frame in (each for each in frames if isinstance(each, av.AudioFrame)):
                    start, length = due if frame.time is None else frame.time, frame.samples / frame.sample_rate
                    if (lost := start - due) > SLACK_S:
                        seconds += lost
                        yield lost
                    due, seconds = start + length, seconds + length
                    samples = frame.to_ndarray()
                    yield frame.sample_rate, samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
            stated = (track.duration or 0) * tick or (len(file.streams) == 1) * (file.duration or 0) / av.time_base
            # FFmpeg only guesses the length of bare AAC, and of an MP3 without the header that gives its delay.
            if stated > seconds + 1 and (track.start_time or not untimed):
                fault = fault or f"it should last {stated:.1f} s"
    except av.FFmpegError as error:
        fault = error.strerror
    if fault:
        raise Damaged(fault)
