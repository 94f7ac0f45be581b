"""What every voice expert is."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from carmood.bundle import Part
from carmood.sound.utterance import Extractor

Scorer = Callable[[np.ndarray], np.ndarray | None]


class Expert:
    """Scores the features of an utterance. Raises ImportError on creation if it needs a library that is absent."""

    #: The class of the extractor whose features it reads.
    extractor: ClassVar[Callable[[], Extractor]]
    #: Whether a score of None means that the sound is no speech, so that it gets no estimate.
    knows_speech: ClassVar[bool] = False

    def __init__(self, part: Part) -> None:
        raise NotImplementedError

    def score(self, features: np.ndarray) -> np.ndarray | None:
        """One log-domain score for each class, higher being likelier; None where there is nothing to judge."""
        raise NotImplementedError

    def begin(self) -> Scorer:
        """A `score` for one growing utterance. An expert overrides this to reuse work between its calls."""
        return self.score
