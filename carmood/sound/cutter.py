"""Steps to utterances."""

from collections.abc import Iterator

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.sound import RATE
from carmood.sound.detector import STEP, STEP_FRAMES
from carmood.sound.steps import Step, Stepper, join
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


class CutterState(msgspec.Struct):
    steps: list[Step] = []
    open: bool = False
    #: Steps of speech in the utterance, or so far in a row while none is open.
    speech: int = 0
    #: Steps since the last speech.
    pause: int = 0
    energy: float = 0.0


class Cutter:
    """Follows the steps and says when an utterance is open, and what it holds."""

    def __init__(self, state: CutterState | None = None) -> None:
        self.state = state or CutterState()
        self._utterance: Utterance | None = None

    def clear(self) -> None:
        """Drop the utterance and all audio kept."""
        self.state, self._utterance = CutterState(), None

    def ends_with(self, step: Step) -> bool:
        """Take a step. True if it ends the open utterance, which the caller then reads and clears."""
        state = self.state
        state.steps.append(step)
        if not state.open:
            state.speech = state.speech + 1 if step.speech > BEGIN else 0
            state.open = state.speech >= ONSET
            del state.steps[: -LEAD - ONSET]
            return False
        if step.speech > LAST:
            state.speech, state.pause = state.speech + 1, 0
        else:
            state.pause += 1
        energy = step.energy
        state.energy += energy
        length = len(state.steps)
        dip = state.pause > 0 or energy * length < DIP * state.energy
        return state.pause >= PAUSE or (length >= LONG and dip) or length >= LONGEST

    def split(self, at: int) -> list[Step]:
        """End the utterance before this step, and give back the steps from there on."""
        state = self.state
        state.steps, rest = state.steps[:at], state.steps[at:]
        state.pause = next((count for count, step in enumerate(reversed(state.steps)) if step.speech > LAST), 0)
        self._utterance = None
        return rest

    @property
    def long_enough(self) -> bool:
        return self.state.open and self.state.speech >= MIN_SPEECH

    @property
    def length(self) -> int:
        """Steps in the utterance, which leaves out most of a pause that has begun."""
        return len(self.state.steps) - max(0, self.state.pause - TAIL)

    def utterance(self) -> Utterance:
        """The open utterance so far: the same object each time, grown."""
        frames = join(self.state.steps[: self.length])
        if self._utterance is None:
            self._utterance = Utterance(*frames)
        else:
            self._utterance.grow(*frames)
        return self._utterance


def seconds(steps: int) -> float:
    return steps * STEP / RATE


def cut(detector: Part, samples: np.ndarray) -> Iterator[tuple[int, Utterance]]:
    """The utterances that the monitor finds in a whole mono clip, each with the frame at which it begins."""
    cutter = Cutter()
    for count, step in enumerate(Stepper(detector)(samples), 1):
        if cutter.ends_with(step) or count == len(samples) // STEP:
            if cutter.long_enough:
                yield (count - len(cutter.state.steps)) * STEP_FRAMES, cutter.utterance()
            cutter.clear()
