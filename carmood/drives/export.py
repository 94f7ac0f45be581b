"""A recording as files that other programs open: its audio, and what the monitor said as labels."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from carmood.corpora.labels import NOT_THE_DRIVER
from carmood.drives.outcome import Outcome
from carmood.drives.player import as_recorded
from carmood.errors import CarmoodError
from carmood.events import Gap
from carmood.messages import Message
from carmood.plumbing.display import printable
from carmood.plumbing.storage import replacing, write_whole
from carmood.recording.reader import Marked, Recording, is_recording
from carmood.recording.writer import MAX_FILE_S
from carmood.sound import RATE


class Row(NamedTuple):
    start: float
    end: float
    emotion: str
    probability: float | None = None
    arousal: float | None = None
    note: str = ""


def export(path: Path, stem: Path) -> list[Path]:
    """Write `stem` with the suffixes .wav, .txt and .csv. No file is replaced, as it may hold someone's labels."""
    if not is_recording(path):
        raise CarmoodError(f"{path}: only a recording (.mcap) can be exported")
    recording = Recording(path)
    wav, track, table = (stem.with_name(stem.name + suffix) for suffix in (".wav", ".txt", ".csv"))
    if taken := [each for each in (wav, track, table) if each.exists()]:
        raise CarmoodError(f"{taken[0]} exists already; move it away, or name another folder")
    rows = sorted(_rows(list(as_recorded(recording, quiet=recording.header.audio))), key=lambda row: row[:2])
    written = [wav] if recording.header.audio and _write_audio(recording, wav) else []
    texts = (f"{row.emotion}: {printable(row.note)}" if row.note else row.emotion for row in rows)
    lines = (f"{row.start:.6f}\t{row.end:.6f}\t{text}\n" for row, text in zip(rows, texts, strict=True))
    write_whole(track, "".join(lines).encode())
    text = io.StringIO()
    csv.writer(text).writerows([Row._fields, *(row._replace(note=_as_text(row.note)) for row in rows)])
    write_whole(table, text.getvalue().encode("utf-8-sig"))
    return [*written, track, table]


def _rows(said: list[Message | Marked]) -> Iterator[Row]:
    outcome = Outcome.of(each for each in said if isinstance(each, Message))

    def row(start: float, end: float, *cells: Any, **named: Any) -> Row:
        return Row(round(max(start, 0.0), 3), round(max(end, 0.0), 3), *cells, **named)

    for each in outcome.estimates:
        yield row(each.start, each.end, each.emotion or "unsure", max(each.probabilities.values()), each.arousal)
    yield from (row(each.start, each.end, NOT_THE_DRIVER, note=each.why) for each in outcome.others)
    yield from (row(each.start, each.end, each.kind, each.probability) for each in outcome.outbursts)
    yield from (row(each.start, each.end, "alert", note=f"{each.kind} {each.level}") for each in outcome.episodes())
    yield from (row(each.t, each.t, "mark", note=each.label) for each in said if isinstance(each, Marked))


def _as_text(cell: str) -> str:
    """A spreadsheet takes a cell that begins with one of these for a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _write_audio(recording: Recording, path: Path) -> bool:
    """All channels. Gaps become silence, so that times in the file are those of a replay."""
    blocks = (each.shape[1] for each in recording.inputs(quiet=True) if isinstance(each, np.ndarray))
    if not (channels := max(blocks, default=0)):
        return False
    # RIFF counts its bytes in 32 bits.
    form = "WAV" if 2 * channels * RATE * (MAX_FILE_S + 60) < 1 << 32 else "RF64"
    try:
        with (
            replacing(path) as file,
            soundfile.SoundFile(file.fileno(), "w", RATE, channels, "PCM_16", None, form, False) as wav,
        ):
            missing = 0
            for item in recording.inputs():
                if isinstance(item, Gap):
                    missing += round(min(item.seconds, MAX_FILE_S) * RATE)
                elif isinstance(item, np.ndarray):
                    for start in range(0, missing, RATE):
                        wav.write(np.zeros((min(RATE, missing - start), channels), np.int16))
                    missing = 0
                    wav.write(np.pad(np.rint(item * 32768).astype(np.int16), ((0, 0), (0, channels - item.shape[1]))))
    except (OSError, soundfile.LibsndfileError) as error:
        raise CarmoodError(f"cannot write {path}: {getattr(error, 'strerror', None) or 'is the disk full?'}") from error
    return True
