"""Audio files and standard input, as blocks of 16 kHz samples."""

import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from carmood.errors import CarmoodError
from carmood.plumbing.display import clock, counted
from carmood.sound import RATE
from carmood.sources.convert import Converter
from carmood.sources.decoders import Block, Damaged, ffmpeg_blocks
from carmood.sources.ogg import is_vorbis_or_opus, ogg_blocks
from carmood.sources.wav import is_wav, raw_blocks, wav_blocks

log = logging.getLogger(__name__)

STDIN = Path("-")
VIDEO_SUFFIXES = frozenset({".mp4", ".m4a", ".mov", ".aac", ".ts", ".mkv", ".webm", ".avi", ".3gp"})
#: What counts as audio when a folder is searched. A file that is named outright may have any suffix.
AUDIO_SUFFIXES = VIDEO_SUFFIXES | {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".rf64"}
#: A longer jump in a file's timestamps is taken for the joint of two files.
MAX_HOLE_S = 600


class RawFormat(NamedTuple):
    """What standard input holds when it is not WAV. The samples are 16-bit little-endian."""

    rate: int = RATE
    channels: int = 1


def read_blocks(
    path: Path | str, *, channel: int | None = None, raw: RawFormat | None = None, mix: bool = True
) -> Iterator[np.ndarray]:
    """The samples of a file of any length, or of standard input for `-`: mono, or without `mix` (samples, channels).

    `channel` is the only one to keep, counted from 1.
    """
    path = Path(path)
    name = "standard input" if path == STDIN else path
    converter, form, seconds = None, (RATE, 1), 0.0
    try:
        with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as stream:
            for rate, block in _holes_filled(_decode(path, stream, raw), name):
                if converter is None or form != (rate, block.shape[1]):
                    if converter and len(rest := converter.flush()):
                        yield rest
                    form = rate, block.shape[1]
                    converter = Converter(*form, channel, mix=mix)
                seconds += len(block) / rate
                if len(samples := converter(block)):
                    yield samples
    except Damaged as error:
        if not seconds:
            raise CarmoodError(f"{name}: it is not audio that carmood reads, or is damaged ({error})") from error
        log.warning("%s is cut off or damaged (%s); using the %.1f s that can be read", name, error, seconds)
    except OSError as error:
        raise CarmoodError(f"{name}: {error.strerror}") from error
    except CarmoodError as error:
        raise CarmoodError(f"{name}: {error}") from error
    if converter and len(rest := converter.flush()):
        yield rest


def read_audio(path: Path | str, *, channel: int | None = None) -> np.ndarray:
    """A whole clip."""
    return np.concatenate([np.zeros(0, np.float32), *read_blocks(path, channel=channel)])


def stated_seconds(path: Path) -> float | None:
    """The length that the file's header gives, if it gives one. It is good for a progress bar only."""
    try:
        return soundfile.info(os.fsencode(path)).duration if path != STDIN and path.is_file() else None
    except (OSError, TypeError, soundfile.LibsndfileError):
        return None


def _holes_filled(blocks: Iterator[Block], name: object) -> Iterator[tuple[int, np.ndarray]]:
    """Silence takes the place of what was lost, so that what follows keeps its time."""
    holes, lost, seconds = [], 0.0, 0.0
    try:
        for item in blocks:
            if not isinstance(item, tuple):
                lost = item if item <= MAX_HOLE_S else 0.0
                holes.append((seconds, item))
                continue
            rate, block = item
            for left in range(round(lost * rate), 0, -rate):
                yield rate, np.zeros((min(left, rate), block.shape[1]), np.float32)
            lost, seconds = 0.0, seconds + lost + len(block) / rate
            yield item
    finally:
        if holes:
            total, first = sum(length for _, length in holes), clock(holes[0][0])
            log.warning(
                "%s has lost %.1f s of its audio, in %s from %s on", name, total, counted(len(holes), "hole"), first
            )


def _decode(path: Path, stream: io.BufferedReader, raw: RawFormat | None) -> Iterator[Block]:
    """The car has no FFmpeg, so WAV, Vorbis and Opus do without it."""
    if stream.isatty():
        raise CarmoodError("it is a terminal; pipe audio in, or name a file")
    head = stream.read(12)
    if not head:
        raise CarmoodError("it is empty")
    if is_wav(head):
        return wav_blocks(stream, head)
    if path != STDIN and stream.seekable():
        if path.suffix.lower() in (".raw", ".pcm"):
            raise CarmoodError("raw PCM has no header; give it on standard input, with --raw-rate and --raw-channels")
        return ogg_blocks(stream) if is_vorbis_or_opus(head + stream.read(200)) else ffmpeg_blocks(path)
    if head[4:8] == b"ftyp" or head.startswith((b"OggS", b"fLaC", b"ID3", b"\x89MCAP", b"\x1aE\xdf\xa3")):
        raise CarmoodError("a pipe may hold WAV or raw PCM only; name the file instead")
    if raw is None:
        log.warning("no WAV header: taking the input as 16-bit PCM, mono at 16 kHz (--raw-rate, --raw-channels)")
        log.warning("if it is MP3 or AAC, the result means nothing; name the file instead")
    return raw_blocks(stream, head, *(raw or RawFormat()))
