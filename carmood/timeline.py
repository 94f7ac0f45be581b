"""Stream time, and the stretches of it in which the monitor cannot listen."""

import msgspec
import numpy as np

from carmood.errors import CarmoodError
from carmood.events import OFF
from carmood.messages import Status
from carmood.sound import RATE
from carmood.sound.detector import STEP

#: Samples between states.
STATE_PERIOD = RATE // 2
#: After this long without audio, somebody else may be driving.
LONG_GAP_S = 120
#: Digital silence for this long is a muted microphone. A gate or an echo canceller gives shorter stretches all day.
MUTED_S = 60
#: A step's mean square in digital silence: far below one bit of 24.
SILENCE = 1e-18
MAX_HOLDS = 64


class Timeline(msgspec.Struct):
    """All times are in samples."""

    now: int = 0
    state_due: int = STATE_PERIOD
    #: Each hold's end, by its name.
    holds: dict[str, int] = {}
    held_until: int = 0
    #: How long there has been no audio, and how long only digital silence.
    missing: int = 0
    silent: int = 0
    deaf: bool = False

    @property
    def t(self) -> float:
        return self.now / RATE

    @property
    def muted(self) -> bool:
        return self.silent >= MUTED_S * RATE

    @property
    def blocked(self) -> Status | None:
        """Why the monitor cannot listen, if it cannot."""
        if self.deaf and OFF not in self.holds:
            return "no_microphone"
        return "held" if self.now < self.held_until else "no_microphone" if self.muted else None

    def step(self, energy: float) -> bool:
        """A step with this mean square has passed. True if it is to be heard."""
        heard = self.now >= self.held_until
        self.now += STEP
        self.missing, self.deaf = 0, False
        if heard:
            self.silent = self.silent + STEP if energy < SILENCE else 0
        return heard

    def skip(self, samples: int, *, deaf: bool) -> bool:
        """Time has passed without audio. True if it has just become a long gap."""
        self.now += samples
        self.missing += samples
        self.deaf = deaf
        return self.missing - samples < LONG_GAP_S * RATE <= self.missing

    def hold(self, name: str, seconds: float) -> None:
        holds = {each: until for each, until in self.holds.items() if until > self.now}
        if name not in (*holds, OFF) and len(holds) >= MAX_HOLDS:
            raise CarmoodError(f"{MAX_HOLDS} holds are on, which is the limit; use the same name for the same purpose")
        self._set_holds(holds | {name: max(holds.get(name, 0), self.now + round(seconds * RATE))})

    def release(self, name: str) -> None:
        self._set_holds({each: until for each, until in self.holds.items() if each != name})

    def blank(self, block: np.ndarray, waiting: int) -> np.ndarray:
        """The block with its held samples zeroed. `waiting` samples lie between now and its first."""
        if (held := self.held_until - self.now - waiting) <= 0:
            return block
        block = block.copy()
        block[:held] = 0
        return block

    def _set_holds(self, holds: dict[str, int]) -> None:
        self.holds, self.held_until = holds, max(holds.values(), default=0)
