"""Dumouchel's short-term features (section 2.1): 12 MFCCs and log energy, with deltas and double deltas."""

import numpy as np

from carmood.sound import MEL_BANDS
from carmood.sound.jit import kernel
from carmood.sound.utterance import Utterance

STATICS = 13
#: Log energy is relative to the loudest frame up to this many ahead. So it knows no gain, and older rows are final.
LOOK_AHEAD = 60
#: A frame this far below that level is silence, and is removed (40 dB, in nepers of power).
SILENCE = 9.2
#: The floor under each band, as a share of the frame's power, and the floor for digital silence.
BAND_FLOOR = 1e-8
TINY = 1e-20

_DCT = np.cos(np.pi * np.outer(np.arange(1, STATICS), np.arange(MEL_BANDS) + 0.5) / MEL_BANDS)
_DCT = (np.sqrt(2 / MEL_BANDS) * _DCT).astype(np.float32)


@kernel
def _log(x: np.float32) -> np.float32:
    """Of a positive, normal float32, to 1e-6. Unlike libm's it vectorises."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)  # In [sqrt(1/2), sqrt(2)).
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + s * s * (np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7)))
    return np.float32(np.int32(exponent)) * np.float32(0.6931471806) + s * series


@kernel
def _add_statics(mel: np.ndarray, energy: np.ndarray, rows: np.ndarray, start: int) -> None:
    logs = np.empty(MEL_BANDS, np.float32)
    for frame in range(start, len(mel)):
        bands = mel[frame]
        total = np.float32(0)
        for band in range(MEL_BANDS):
            total += bands[band]
        floor = np.float32(BAND_FLOOR) * total + np.float32(TINY)
        for band in range(MEL_BANDS):
            logs[band] = _log(bands[band] + floor)
        for order in range(STATICS - 1):
            total = np.float32(0)
            for band in range(MEL_BANDS):
                total += _DCT[order, band] * logs[band]
            rows[frame, order] = total
        rows[frame, STATICS - 1] = _log(energy[frame] + np.float32(TINY))


@kernel
def _add_slopes(rows: np.ndarray, column: int, start: int) -> None:
    """Regression over five frames of the STATICS columns from `column`, into the next; the ends are repeated."""
    last = len(rows) - 1
    for frame in range(max(start, 0), last + 1):
        before2, before, after, after2 = (
            max(frame - 2, 0),
            max(frame - 1, 0),
            min(frame + 1, last),
            min(frame + 2, last),
        )
        for i in range(column, column + STATICS):
            near, far = rows[after, i] - rows[before, i], rows[after2, i] - rows[before2, i]
            rows[frame, i + STATICS] = np.float32(0.1) * near + np.float32(0.2) * far


@kernel
def extend_cepstra(mel: np.ndarray, energy: np.ndarray, rows: np.ndarray, start: int) -> None:
    """Fill `rows` (frames, 39) from `start` on, with absolute log energy, and mend the slopes just before it."""
    _add_statics(mel, energy, rows, start)
    _add_slopes(rows, 0, start - 2)
    _add_slopes(rows, STATICS, start - 4)


@kernel
def _without_silence(rows: np.ndarray) -> np.ndarray:
    kept = np.empty_like(rows)
    count, heard, level = 0, 0, np.float32(-np.inf)
    for frame in range(len(rows)):
        while heard < min(frame + LOOK_AHEAD + 1, len(rows)):
            level = max(level, rows[heard, STATICS - 1])
            heard += 1
        if rows[frame, STATICS - 1] > max(level - SILENCE, np.log(2 * TINY)):
            for i in range(3 * STATICS):
                kept[count, i] = rows[frame, i]
            kept[count, STATICS - 1] -= level
            count += 1
    return kept[:count]


class Cepstra:
    """Utterance -> (frames that are not silent, 39)."""

    def __init__(self) -> None:
        self._rows = np.empty((0, 3 * STATICS), np.float32)

    def __call__(self, utterance: Utterance) -> np.ndarray:
        done = len(self._rows)
        rows = np.empty((len(utterance.mel), 3 * STATICS), np.float32)
        rows[:done] = self._rows
        extend_cepstra(utterance.mel, utterance.energy, rows, done)
        self._rows = rows
        return _without_silence(rows)
