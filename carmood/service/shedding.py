"""What the daemon gives up, and when, on a processor that is too slow."""

from carmood.messages import Shed

#: The work that can go, in order, and the lag in seconds at which it does. Audio goes last, when the ring is full.
STEPS: tuple[tuple[Shed, float], ...] = (("early_estimates", 0.6), ("words", 1.5))
#: The recogniser has its own process, so its slowness shows as late words, not as lag.
LATE_IN_A_ROW = 5
#: One step is taken back after this long without strain.
CALM_S = 30.0
CALM_LAG_S = 0.3


class Shedder:
    """Sheds at once and restores slowly, one step at a time."""

    def __init__(self) -> None:
        self._steps = 0
        self._late = 0
        self._strained = 0.0

    @property
    def shed(self) -> list[Shed]:
        order: list[Shed] = [*(work for work, _ in STEPS), "audio"]
        return order[: self._steps]

    def note_lag(self, now: float, lag_s: float, *, dropped: bool = False) -> None:
        """Take the audio that waits after a step of the loop, and whether the ring has overflowed."""
        needed = len(STEPS) + 1 if dropped else sum(lag_s > limit for _, limit in STEPS)
        self._steps = max(self._steps, needed)
        if dropped or lag_s > CALM_LAG_S:
            self._strained = now
        elif self._steps and now - self._strained > CALM_S:
            self._steps -= 1
            self._strained = now

    def note_words(self, now: float, *, late: bool) -> None:
        """Take whether a working recogniser was late for an utterance."""
        self._late = self._late + 1 if late else 0
        if self._late == LATE_IN_A_ROW:
            self._steps += self._steps < len(STEPS)
            self._late, self._strained = 0, now
