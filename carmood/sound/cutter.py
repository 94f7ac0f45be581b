"""Samples to steps of 20 ms, and steps to utterances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.sound import RATE
from carmood.sound.detector import STEP, STEP_FRAMES, Detector
from carmood.sound.frames import Framer, Frames
from carmood.sound.utterance import Utterance

#: Speech begins above the first probability and lasts above the second.
BEGIN, LAST = 0.7, 0.4
#: All in steps: speech needed to begin, audio kept before and after it, and the pause that ends it.
ONSET, LEAD, TAIL, PAUSE = 4, 10, 4, 8
#: Less speech than this is a click or a cough, and gets no estimate.
MIN_SPEECH = 10
#: A monologue is cut at its first dip after 4.5 s, and at 6 s in any case.
LONG, LONGEST = 225, 300
DIP = 0.05
#: Long input is taken in pieces, which keeps the work in the processor's cache and the memory flat.
PIECE = 100 * STEP


class Step(NamedTuple):
    """One step of a piece of audio."""

    raw: np.ndarray
    frames: Frames
    position: int
    speech: float


class Stepper:
    """Frames the samples and runs the detector. Samples short of a step wait for the next call."""

    def __init__(self, detector: Part) -> None:
        self._framer = Framer()
        self._detector = Detector(detector)
        self._waiting = np.empty(0, np.float32)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def __call__(self, samples: np.ndarray) -> Iterator[Step]:
        for start in range(0, len(samples), PIECE):
            raw = np.concatenate((self._waiting, samples[start : start + PIECE]))
            whole = len(raw) // STEP * STEP
            self._waiting = raw[whole:]
            frames = self._framer(raw[:whole])
            for position, speech in enumerate(self._detector(frames.mel).tolist()):
                yield Step(raw, frames, position, speech)


class Cutter:
    """Follows the steps and says when an utterance is open, and what it holds."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Drop the utterance and all audio kept."""
        self.steps: list[Step] = []
        self.open = False
        #: Steps of speech in the utterance, or so far in a row while none is open.
        self.speech = 0
        #: Steps since the last speech.
        self.pause = 0
        self._energy = 0.0
        self._utterance: Utterance | None = None

    def ends_with(self, step: Step) -> bool:
        """Take a step. True if it ends the open utterance, which the caller then reads and clears."""
        self.steps.append(step)
        if not self.open:
            self.speech = self.speech + 1 if step.speech > BEGIN else 0
            self.open = self.speech >= ONSET
            del self.steps[: -LEAD - ONSET]
            return False
        if step.speech > LAST:
            self.speech, self.pause = self.speech + 1, 0
        else:
            self.pause += 1
        energy = float(step.frames.energy[step.position * STEP_FRAMES])
        self._energy += energy
        length = len(self.steps)
        dip = self.pause > 0 or energy * length < DIP * self._energy
        return self.pause >= PAUSE or (length >= LONG and dip) or length >= LONGEST

    @property
    def long_enough(self) -> bool:
        return self.open and self.speech >= MIN_SPEECH

    @property
    def length(self) -> int:
        """Steps in the utterance, which leaves out most of a pause that has begun."""
        return len(self.steps) - max(0, self.pause - TAIL)

    def utterance(self) -> Utterance:
        """The open utterance so far: the same object each time, grown."""
        frames = join(self.steps[: self.length])
        if self._utterance is None:
            self._utterance = Utterance(*frames)
        else:
            self._utterance.grow(*frames)
        return self._utterance


def _runs(steps: list[Step]) -> Iterator[tuple[Step, int, int]]:
    """Consecutive steps, as (a step, first position, end position) for each piece that they lie in."""
    index = 0
    while index < len(steps):
        step = steps[index]
        count = min(len(steps) - index, len(step.raw) // STEP - step.position)
        yield step, step.position, step.position + count
        index += count


def join(steps: list[Step]) -> Frames:
    """The frames of consecutive steps."""
    runs = list(_runs(steps))
    return Frames(
        np.concatenate([step.frames.samples[first * STEP : end * STEP] for step, first, end in runs]),
        np.concatenate([step.frames.mel[first * STEP_FRAMES : end * STEP_FRAMES] for step, first, end in runs]),
        np.concatenate([step.frames.energy[first * STEP_FRAMES : end * STEP_FRAMES] for step, first, end in runs]),
    )


def join_raw(steps: list[Step]) -> np.ndarray:
    """The unfiltered samples of consecutive steps."""
    return np.concatenate([step.raw[first * STEP : end * STEP] for step, first, end in _runs(steps)])


def seconds(steps: int) -> float:
    return steps * STEP / RATE


def cut(detector: Part, samples: np.ndarray) -> Iterator[Utterance]:
    """The utterances that the monitor finds in a whole clip."""
    cutter = Cutter()
    for step in Stepper(detector)(samples):
        if cutter.ends_with(step):
            if cutter.long_enough:
                yield cutter.utterance()
            cutter.clear()
    if cutter.long_enough:
        yield cutter.utterance()
