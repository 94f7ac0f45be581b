"""From all channels to the one signal that is analysed, with each step's cues of place and echo."""

from collections.abc import Sequence

import msgspec
import numpy as np

from carmood.channels.choice import Choice, ChoiceState
from carmood.channels.cues import Cues, CueState
from carmood.channels.echo import Canceller, EchoState
from carmood.sound.detector import STEP


def microphones_of(roles: Sequence[str]) -> list[int]:
    """The channels that are microphones, the driver's first."""
    return [channel for wanted in ("driver", "cabin") for channel, role in enumerate(roles) if role == wanted]


class MicrophonesState(msgspec.Struct):
    choice: ChoiceState | None = None
    echo: EchoState | None = None
    cues: CueState | None = None


class Microphones:
    """Gives the driver's microphone without the loudspeakers' echo. One microphone alone passes untouched."""

    def __init__(self, roles: Sequence[str], channels: int, state: MicrophonesState | None = None) -> None:
        """Without `roles`, one channel is chosen, and those that turn out to hold playback serve as the reference."""
        self.state = state = state or MicrophonesState()
        self._choice = self._stages = None
        if not roles and channels > 1:
            self._choice = Choice(channels, state.choice)
            state.choice, roles = self._choice.state, ("driver", "reference", "reference")
        self._microphones = microphones_of(roles) or [0]
        references = [channel for channel, role in enumerate(roles) if role == "reference"]
        self._order = np.array(self._microphones + references)
        if len(self._order) > 1:
            count = len(self._microphones)
            self._stages = Canceller(count, len(references), state.echo), Cues(count, state.cues)
            state.echo, state.cues = self._stages[0].state, self._stages[1].state

    def __call__(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(steps * STEP, channels) -> samples (steps * STEP,) and cues (steps, K)."""
        if self._stages is None:
            return np.ascontiguousarray(block[:, self._order[0]]), np.empty((len(block) // STEP, 0), np.float32)
        cancel, measure = self._stages
        channels = self._choice(block) if self._choice else block.T.take(self._order, axis=0)
        heard = channels[: len(self._microphones)]
        cleaned, doubt = cancel(heard, channels[len(heard) :])
        return cleaned[0], measure(heard, cleaned, doubt)
