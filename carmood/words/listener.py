"""How the monitor asks for an utterance's words."""

from typing import Protocol

import numpy as np

from carmood.events import Words


class Listener(Protocol):
    """Hears speech only. Each utterance gets `hear` calls, one `end`, and `words` unless it was no speech after all."""

    def hear(self, utterance: int, samples: np.ndarray) -> None:
        """Take the next float32 samples of the utterance, without waiting."""

    def end(self, utterance: int) -> None:
        """The utterance is over. The voice experts run between this call and `words`."""

    def words(self, utterance: int) -> Words:
        """The utterance's words event. Live, this waits only briefly and answers `late`."""
