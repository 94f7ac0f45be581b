"""All that depends on how the microphones are wired: from blocks of channels to steps, and to places."""

from collections.abc import Iterator

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.errors import CarmoodError
from carmood.events import Role
from carmood.sound.steps import Step, Stepper, StepperState
from carmood.speakers.microphones import Microphones, MicrophonesState
from carmood.speakers.place import Place, PlaceState


class EarsState(msgspec.Struct):
    roles: tuple[Role, ...]
    channels: int
    microphones: MicrophonesState | None = None
    stepper: StepperState | None = None
    place: PlaceState | None = None


class Ears:
    def __init__(
        self, detector: Part, roles: tuple[Role, ...], channels: int | None = None, state: EarsState | None = None
    ) -> None:
        state = state or EarsState(roles, channels or len(roles) or 1)
        self._detector, self._roles, self.channels = detector, state.roles, state.channels
        if self._roles and len(self._roles) != self.channels:
            raise CarmoodError(
                f"the audio has {self.channels} channel{'s' * (self.channels > 1)}, "
                f"and the roles {','.join(self._roles)} are for {len(self._roles)}"
            )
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
