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
from carmood.sound import RATE
from carmood.sources.convert import Converter
from carmood.sources.wav import Block, is_wav, raw_blocks, wav_blocks

log = logging.getLogger(__name__)

STDIN = Path("-")
VIDEO_SUFFIXES = frozenset({".mp4", ".m4a", ".mov", ".aac", ".ts", ".mkv", ".webm", ".avi", ".3gp"})
#: What counts as audio when a folder is searched. A file that is named outright may have any suffix.
AUDIO_SUFFIXES = VIDEO_SUFFIXES | {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".rf64"}
_BLOCK_FRAMES = 32768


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
    converter, form, frames = None, (RATE, 1), 0
    try:
        with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as stream:
            for rate, block in _decode(path, stream, raw):
                if converter is None or form != (rate, block.shape[1]):
                    form = rate, block.shape[1]
                    converter = Converter(*form, channel, mix=mix)
                frames += len(block)
                if len(samples := converter(block)):
                    yield samples
    except _CutShort as error:
        if not frames:
            raise CarmoodError(f"{name}: it is damaged, and no audio can be read from it ({error})") from error
        log.warning("%s is cut off or damaged after %.1f s; using the audio up to there", name, frames / form[0])
    except OSError as error:
        raise CarmoodError(f"{name}: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise CarmoodError(f"{name}: it is not audio that carmood reads ({error.error_string})") from error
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


class _CutShort(Exception):
    """The decoder failed part of the way through."""


class _ForwardOnly(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file, which resets the MP3 decoder and fails in cut-off files."""

    def seekable(self) -> bool:
        return False


def _decode(path: Path, stream: io.BufferedReader, raw: RawFormat | None) -> Iterator[Block]:
    if stream.isatty():
        raise CarmoodError("it is a terminal; pipe audio in, or name a file")
    head = stream.read(12)
    if not head:
        raise CarmoodError("it is empty")
    if is_wav(head):
        return wav_blocks(stream, head)
    in_container = head[4:8] == b"ftyp" or path.suffix.lower() in VIDEO_SUFFIXES
    if path != STDIN and stream.seekable():
        return _container_blocks(path) if in_container else _soundfile_blocks(path)
    if in_container or head.startswith((b"OggS", b"fLaC", b"ID3", b"\x89MCAP")):
        raise CarmoodError("a pipe may hold WAV or raw PCM only; name the file instead")
    if raw is None:
        log.info("no WAV header: taking the input as 16-bit PCM, mono at 16 kHz (--raw-rate, --raw-channels)")
    return raw_blocks(stream, head, *(raw or RawFormat()))


def _soundfile_blocks(path: Path) -> Iterator[Block]:
    if path.suffix.lower() in (".raw", ".pcm"):
        raise CarmoodError("raw PCM has no header; give it on standard input, with --raw-rate and --raw-channels")
    with _ForwardOnly(os.fsencode(path)) as file:
        try:
            while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield file.samplerate, block
        except soundfile.LibsndfileError as error:
            raise _CutShort(error.error_string) from error


def _container_blocks(path: Path) -> Iterator[Block]:
    """The first audio track of a dash-cam video or the like."""
    try:
        import av
    except ImportError as error:
        raise CarmoodError("MP4, M4A and other video formats need an extra: pip install '.[video]'") from error
    try:
        # FFmpeg follows playlists whatever their suffix; the list keeps it off the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace") as video:
            if not video.streams.audio:
                raise CarmoodError("it has no audio track")
            for frame in video.decode(audio=0):
                samples = frame.to_ndarray()
                yield frame.sample_rate, samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    except av.FFmpegError as error:
        raise _CutShort(error.strerror) from error
