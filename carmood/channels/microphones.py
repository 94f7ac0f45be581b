"""From all channels to the one signal that is analysed, with each step's cues of place and echo."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from carmood.channels.cues import BANDS, PAIRED, TIMED, Cues, CueState
from carmood.channels.echo import Canceller, EchoState
from carmood.channels.inspector import EVERY, Inspector, InspectorState, microphones_of
from carmood.channels.skew import NOISE_STEPS, STRAY, Skew
from carmood.events import Role
from carmood.messages import Channel
from carmood.sound import RATE
from carmood.sound.detector import STEP

#: The canceller takes an echo between the first two numbers of samples after the reference. Any other is moved to the
#: third, by holding back the reference or, where that comes late, the microphones.
SOONEST, LATEST, MOVED_TO = (RATE * ms // 1000 for ms in (4, 230, 30))
#: The microphones are never held back for longer.
MAX_WAIT = RATE * 140 // 1000


class Seating(msgspec.Struct, frozen=True):
    """What an enrolment has found of where the driver sits. It holds for these roles only."""

    given: tuple[Role, ...]
    #: The same, with `driver` on the microphone that is nearest the driver.
    found: tuple[Role, ...]
    #: The samples by which each other microphone comes late. They serve until the road's noise tells better.
    skews: tuple[float, ...]
    #: At a lone close pair, the real and then the imaginary parts of the seat's phases in each band.
    phases: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        fits = sorted(self.found) == sorted(self.given) and self.found.count("driver") == 1
        fits &= len(self.skews) == self.found.count("cabin") and len(self.phases) in (0, 2 * BANDS)
        if not (fits and all(abs(each) < STEP for each in self.skews + self.phases)):
            raise ValueError("the seating does not fit its roles")


class MicrophonesState(msgspec.Struct):
    inspector: InspectorState | None = None
    echo: EchoState | None = None
    cues: CueState | None = None
    #: Of each microphone after the driver's.
    skews: list[Skew] = []
    #: The channels that are in use, the analysed one first. -1 stands in for a microphone that is not.
    route: list[int] = []
    #: The samples by which the reference is held back; if negative, the microphones are.
    shift: int = 0


class Microphones:
    """Gives the driver's microphone, or another while that fails, without the loudspeakers' echo.

    One microphone alone passes untouched.
    """

    def __init__(self, roles: Sequence[str], channels: int, state: MicrophonesState | None = None) -> None:
        """Without `roles`, one channel is chosen, and those that turn out to hold playback serve as the reference."""
        self._roles, self._microphones = roles, microphones_of(roles) or [0]
        self._references = roles.count("reference") if roles else min(channels - 1, 2)
        count = len(self._microphones)
        self.state = state = state or MicrophonesState(skews=[Skew() for _ in range(count - 1)])
        self._inspector = None
        if count + self._references > 1:
            self._inspector = Inspector(roles, channels, state.inspector)
            self._cancel, self._measure = Canceller(count, self._references, state.echo), Cues(count, state.cues)
            state.inspector, state.echo, state.cues = self._inspector.state, self._cancel.state, self._measure.state

    @property
    def channels(self) -> list[Channel]:
        """Each channel's role, as given or as found, and whether it works."""
        if not (inspector := self._inspector):
            return [Channel(role=role, status="ok") for role in self._roles or ["driver"]]
        statuses = list(inspector.statuses)
        for channel, skew in zip(self._microphones[1:], self.state.skews, strict=True):
            if skew.moved is not None and statuses[channel] == "ok":
                statuses[channel] = "drifting"
        found = {inspector.main: "driver"} | dict.fromkeys(inspector.references[: self._references], "reference")
        roles = self._roles or [found.get(channel, "ignore") for channel in range(len(statuses))]
        return [
            Channel(role=role, status="ok" if role == "ignore" else status)
            for role, status in zip(roles, statuses, strict=True)
        ]

    def __call__(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(steps * STEP, channels) -> samples (steps * STEP,) and cues (steps, K)."""
        if not (inspector := self._inspector):
            samples = np.ascontiguousarray(block[:, self._microphones[0]])
            return samples, np.empty((len(block) // STEP, 0), np.float32)
        stretches = [self._stretch(inspector, length) for length in (inspector(block) if len(block) else [0])]
        samples, cues = stretches[0] if len(stretches) == 1 else map(np.concatenate, zip(*stretches, strict=True))
        return samples, cues

    def _stretch(self, inspector: Inspector, length: int) -> tuple[np.ndarray, np.ndarray]:
        state = self.state
        self._route(inspector)
        heard = inspector.last(state.route, length, max(-state.shift, 0))
        references = (inspector.references + [-1] * self._references)[: self._references]
        cleaned, doubt = self._cancel(heard, inspector.last(references, length, max(state.shift, 0)))
        pairs = zip(state.route[1:], state.skews, strict=True)
        skews = [skew.correction if channel >= 0 and skew.moved is None else np.nan for channel, skew in pairs]
        cues = self._measure(heard, cleaned, doubt, np.array([0, *skews], np.float32))
        if skews:
            cues[:, PAIRED] = sum(map(math.isfinite, skews)) / len(skews)
            cues[:, TIMED] = all(skew.measured for skew in state.skews)
        if inspector.state.steps % EVERY == 0:
            # Held chords have no delay that a correlation could find, but the canceller takes them out.
            if 4 * cleaned[0, -STEP:].var() < heard[0, -STEP:].var():
                inspector.echo_found()
            for index, skew in enumerate(state.skews, 1):
                if (sums := self._measure.take_noise(index, NOISE_STEPS)) is not None:
                    before = skew.samples
                    skew.follow(sums, inspector.state.steps)
                    if abs(skew.samples - before) > STRAY:
                        self._measure.state.coherences[index] = 0
        return cleaned[0], cues

    def _route(self, inspector: Inspector) -> None:
        """Use what works. The canceller and the cues start afresh for whatever has changed."""
        state, main, delay = self.state, inspector.main, inspector.state.delay
        driver, *others = self._microphones
        route = [main] + [each if main == driver and inspector.statuses[each] == "ok" else -1 for each in others]
        if delay is not None and not SOONEST <= delay - state.shift <= LATEST and delay - MOVED_TO >= -MAX_WAIT:
            state.shift = delay - MOVED_TO
            self._cancel.restart(slice(None))
        if route != state.route:
            for index, (before, now) in enumerate(zip(state.route or route, route, strict=True)):
                if before != now:
                    self._cancel.restart(index)
                    self._measure.restart(index)
            state.route = route


def inspect(samples: np.ndarray, roles: Sequence[str]) -> list[Channel]:
    """Whether each channel of these (samples, channels) works, as the monitor would say at their end."""
    microphones = Microphones(roles, samples.shape[1])
    microphones(samples[: len(samples) // STEP * STEP])
    return microphones.channels
