"""All that depends on how the microphones are wired: from blocks of channels to steps, and to places."""

from collections.abc import Iterator

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.channels.microphones import Microphones, MicrophonesState
from carmood.errors import CarmoodError
from carmood.events import Role
from carmood.plumbing.display import counted
from carmood.sound.steps import Step, Stepper, StepperState
from carmood.speakers.place import Place, PlaceState


class EarsState(msgspec.Struct):
    roles: tuple[Role, ...]
    channels: int
    microphones: MicrophonesState | None = None
    stepper: StepperState | None = None
    place: PlaceState | None = None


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
        self._detector, self._roles, self.channels = detector, roles_for(state.roles, state.channels), state.channels
        self._microphones = Microphones(self._roles, self.channels, state.microphones)
        self._stepper = Stepper(detector, self._microphones, state.stepper)
        self.place = Place(self._roles, self.channels, state.place)

    @property
    def state(self) -> EarsState:
        return EarsState(self._roles, self.channels, self._microphones.state, self._stepper.state, self.place.state)

    @property
    def waiting(self) -> int:
        """The samples that are short of a step."""
        return self._stepper.waiting

    def __call__(self, block: np.ndarray) -> Iterator[Step]:
        return self._stepper(block)

    def interrupt(self) -> int:
        """Audio is missing here. What is learnt of the cabin stays. Returns the samples that are dropped with it."""
        waiting, self._stepper = self.waiting, Stepper(self._detector, self._microphones)
        return waiting
