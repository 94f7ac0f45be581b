"""Dumouchel's long-term features (section 3.1): pseudo-syllables and their Legendre coefficients."""

from functools import cache

import numpy as np

from carmood.sound.jit import kernel
from carmood.sound.utterance import Utterance

#: Legendre terms for each contour, and so the fewest frames of a syllable (60 ms).
TERMS = 6
#: Where each feature starts in a syllable's row: log pitch, log energy, mean log F1 and F2, log frames.
PITCH, ENERGY, FORMANTS, DURATION = 0, TERMS, 2 * TERMS, 2 * TERMS + 2
COLUMNS = DURATION + 1
#: A valley is the lowest energy within this many frames on either side.
_VALLEY = 3
#: Praat sees fixed stretches of this many frames, so its contours do not depend on when they are asked for.
#: The monitor's early estimates fall just after a whole number of them, so little is analysed twice.
_STRETCH = 43
#: A syllable this far below the utterance's maximum is background (35 dB, in nepers of power).
_FAINT = 8.0


@kernel
def _closed_spans(pitch: np.ndarray, energy: np.ndarray) -> tuple[np.ndarray, int]:
    """The (start, stop) of each syllable that later frames cannot change, and the first frame still open."""
    spans = np.empty((len(pitch) // TERMS, 2), np.int64)
    count = start = 0
    for frame in range(len(pitch)):
        valley = frame + 1 - TERMS
        if np.isnan(pitch[frame]):
            stop, following = frame, frame + 1
        elif valley - start >= TERMS and energy[valley - _VALLEY : valley + _VALLEY + 1].argmin() == _VALLEY:
            stop = following = valley
        else:
            continue
        if stop - start >= TERMS:
            spans[count, 0], spans[count, 1] = start, stop
            count += 1
        start = following
    return spans[:count], start


@cache
def _legendre_fit(frames: int) -> np.ndarray:
    """(TERMS, frames): least squares for equation 6, with the syllable mapped onto [-1, 1]."""
    return np.ascontiguousarray(np.linalg.pinv(np.polynomial.legendre.legvander(np.linspace(-1, 1, frames), TERMS - 1)))


@kernel
def _describe(frames: np.ndarray, fit: np.ndarray) -> np.ndarray:
    row = np.empty(COLUMNS, np.float32)
    for term in range(TERMS):
        pitch = energy = 0.0
        for frame in range(len(frames)):
            pitch += fit[term, frame] * frames[frame, 0]
            energy += fit[term, frame] * frames[frame, 1]
        row[PITCH + term], row[ENERGY + term] = pitch, energy
    first = second = measured = 0.0
    for frame in range(len(frames)):
        if not np.isnan(frames[frame, 3]):
            first, second, measured = first + frames[frame, 2], second + frames[frame, 3], measured + 1
    row[FORMANTS], row[FORMANTS + 1] = (first / measured, second / measured) if measured else (np.nan, np.nan)
    row[DURATION] = np.log(len(frames))
    return row


class Segmenter:
    """Takes frames of (log pitch, log energy, log F1, log F2), and gives each syllable's row as it closes."""

    def __init__(self) -> None:
        self._open = np.empty((0, 4))

    def push(self, frames: np.ndarray) -> list[np.ndarray]:
        rows, self._open = self._cut(np.concatenate([self._open, frames]))
        return rows

    def if_ended(self, frames: np.ndarray) -> list[np.ndarray]:
        """The rows that would follow if these frames were the last. The segmenter stays as it is."""
        return self._cut(np.concatenate([self._open, frames, np.full((1, 4), np.nan)]))[0]

    @staticmethod
    def _cut(frames: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        frames = np.ascontiguousarray(frames)
        spans, rest = _closed_spans(frames[:, 0].copy(), frames[:, 1].copy())
        rows = [_describe(frames[start:stop], _legendre_fit(stop - start)) for start, stop in spans.tolist()]
        return rows, frames[rest:]


class Syllables:
    """Utterance -> (syllables, COLUMNS), with energy relative to the utterance's maximum so far."""

    def __init__(self) -> None:
        from carmood.sound import contours  # Parselmouth may be absent, and only this needs it.

        self._praat = contours
        self._segmenter = Segmenter()
        self._closed: list[np.ndarray] = []
        self._done = 0

    def __call__(self, utterance: Utterance) -> np.ndarray:
        energy = np.log(utterance.energy.astype(float) + 1e-20)

        def frames(stop: int) -> np.ndarray:
            logs = np.log(self._praat.contours(utterance.samples, self._done, stop))
            return np.column_stack([logs[:, 0], energy[self._done : stop], logs[:, 1:]])

        if not len(energy):
            return np.empty((0, COLUMNS), np.float32)
        while self._done + _STRETCH + self._praat.CONTEXT <= len(energy):
            self._closed += self._segmenter.push(frames(self._done + _STRETCH))
            self._done += _STRETCH
        rows = np.array(self._closed + self._segmenter.if_ended(frames(len(energy))), np.float32).reshape(-1, COLUMNS)
        rows[:, ENERGY] -= energy.max()
        return rows[(rows[:, ENERGY] > -_FAINT) & ~np.isnan(rows[:, FORMANTS])]
