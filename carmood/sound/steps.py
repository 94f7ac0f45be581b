"""Blocks of samples to steps of 20 ms, each with its frames and its probability of speech."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.sound.detector import STEP, STEP_FRAMES, Detector, DetectorState
from carmood.sound.frames import Framer, FramerState, Frames

#: Long input is taken in pieces, which keeps the work in the processor's cache and the memory flat.
PIECE = 100 * STEP

#: (steps * STEP, channels) -> the one signal to analyse, and (steps, any) cues of where it came from.
Combine = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Piece(NamedTuple):
    """Consecutive steps that were framed together."""

    #: Before the high-pass, so that clipping shows.
    raw: np.ndarray
    frames: Frames
    cues: np.ndarray


class Step(NamedTuple):
    piece: Piece
    position: int
    speech: float

    @property
    def energy(self) -> float:
        return float(self.piece.frames.energy[self.position * STEP_FRAMES])


class StepperState(msgspec.Struct):
    framer: FramerState
    detector: DetectorState
    #: (samples, channels) short of a step, which wait for the next block.
    waiting: np.ndarray


def _mono(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return block[:, 0], np.empty((len(block) // STEP, 0), np.float32)


class Stepper:
    """Combines the channels, frames the signal and runs the detector."""

    def __init__(self, detector: Part, combine: Combine = _mono, state: StepperState | None = None) -> None:
        self._combine = combine
        self._framer = Framer(state.framer if state else None)
        self._detector = Detector(detector, state.detector if state else None)
        self._waiting = state.waiting if state else np.empty((0, 1), np.float32)

    @property
    def state(self) -> StepperState:
        return StepperState(self._framer.state, self._detector.state, self._waiting)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def __call__(self, samples: np.ndarray) -> Iterator[Step]:
        """Take float32 samples: mono, or (samples, channels)."""
        for start in range(0, len(samples), PIECE):
            block = samples[start : start + PIECE]
            block = block.reshape(len(block), -1)
            block = np.concatenate((self._waiting.reshape(-1, block.shape[1]), block))
            whole = len(block) // STEP * STEP
            self._waiting = block[whole:]
            if whole:
                raw, cues = self._combine(block[:whole])
                piece = Piece(raw, self._framer(np.ascontiguousarray(raw)), cues)
                for position, speech in enumerate(self._detector(piece.frames.mel).tolist()):
                    yield Step(piece, position, speech)


def _runs(steps: list[Step]) -> Iterator[tuple[Piece, int, int]]:
    """Consecutive steps, as (piece, first position, end position) for each piece that they lie in."""
    index = 0
    while index < len(steps):
        piece, position, _ = steps[index]
        count = min(len(steps) - index, len(piece.cues) - position)
        yield piece, position, position + count
        index += count


def join(steps: list[Step]) -> Frames:
    """The frames of consecutive steps."""
    energy = [piece.frames.energy[first * STEP_FRAMES : end * STEP_FRAMES] for piece, first, end in _runs(steps)]
    return Frames(join_samples(steps), join_mel(steps), np.concatenate(energy))


def join_samples(steps: list[Step]) -> np.ndarray:
    """The high-passed samples of consecutive steps."""
    return np.concatenate([piece.frames.samples[first * STEP : end * STEP] for piece, first, end in _runs(steps)])


def join_mel(steps: list[Step]) -> np.ndarray:
    """The mel frames of consecutive steps."""
    return np.concatenate(
        [piece.frames.mel[first * STEP_FRAMES : end * STEP_FRAMES] for piece, first, end in _runs(steps)]
    )


def join_raw(steps: list[Step]) -> np.ndarray:
    """The unfiltered samples of consecutive steps."""
    return np.concatenate([piece.raw[first * STEP : end * STEP] for piece, first, end in _runs(steps)])


def join_cues(steps: list[Step]) -> tuple[np.ndarray, np.ndarray]:
    """The cues (steps, any) of consecutive steps, and their probabilities of speech."""
    cues = np.concatenate([piece.cues[first:end] for piece, first, end in _runs(steps)])
    return cues, np.array([step.speech for step in steps], np.float32)
