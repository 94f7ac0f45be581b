"""All that depends on how the microphones are wired: from blocks of channels to steps."""

from collections.abc import Iterator

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.channels.microphones import Microphones, MicrophonesState, Seating
from carmood.errors import CarmoodError
from carmood.events import Role
from carmood.plumbing.display import counted
from carmood.sound.steps import Step, Stepper, StepperState


class EarsState(msgspec.Struct):
    roles: tuple[Role, ...]
    channels: int
    microphones: MicrophonesState | None = None
    stepper: StepperState | None = None


def roles_for(roles: tuple[Role, ...], channels: int, channel: int | None = None) -> tuple[Role, ...]:
    """The roles, checked, or those that a chosen channel stands for. A source that has picked it gives one channel."""
    if roles and len(roles) != channels:
        found = counted(channels, "channel")
        raise CarmoodError(f"the audio has {found}, and the roles {','.join(roles)} are for {len(roles)}")
    if roles or channel is None or channels == 1:
        return roles
    if not 1 <= channel <= channels:
        raise CarmoodError(f"there is no channel {channel}: the audio has {channels}, counted from 1")
    return tuple("driver" if each == channel else "ignore" for each in range(1, channels + 1))


class Ears:
    def __init__(
        self, detector: Part, roles: tuple[Role, ...], channels: int | None = None, state: EarsState | None = None
    ) -> None:
        state = state or EarsState(roles, channels or len(roles) or 1)
        self._detector, self.roles, self.channels = detector, roles_for(state.roles, state.channels), state.channels
        self.microphones = Microphones(self.roles, self.channels, state.microphones)
        self._stepper = Stepper(detector, self._combine, state.stepper)

    @property
    def state(self) -> EarsState:
        return EarsState(self.roles, self.channels, self.microphones.state, self._stepper.state)

    @property
    def waiting(self) -> int:
        """The samples that are short of a step."""
        return self._stepper.waiting

    def __call__(self, block: np.ndarray) -> Iterator[Step]:
        return self._stepper(block)

    def interrupt(self) -> int:
        """Audio is missing here. What is learnt of the cabin stays. Returns the samples that are dropped with it."""
        waiting, self._stepper = self.waiting, Stepper(self._detector, self._combine)
        return waiting

    def seat(self, seating: Seating) -> None:
        """Go on with the roles and the skews that an enrolment has found."""
        if seating.found != self.roles:
            self.roles, self.microphones = seating.found, Microphones(seating.found, self.channels)
        for skew, samples in zip(self.microphones.state.skews, seating.skews, strict=True):
            skew.samples = skew.samples if skew.measured else samples

    def _combine(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.microphones(block)
