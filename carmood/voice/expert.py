"""What every voice expert is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from carmood.bundle import Part
from carmood.sound.utterance import Extractor


@dataclass(frozen=True)
class Vote:
    #: (classes,) in the log domain, higher being likelier.
    scores: np.ndarray
    #: The utterance as one vector, from an expert that has one.
    embedding: np.ndarray | None = None
    #: Scores that are made to be compared with those of the speaker's calm talk. By default, `scores` serve.
    contrast: np.ndarray | None = None
    #: From 0 (flat) to 1 (agitated).
    arousal: float | None = None

    @property
    def compared(self) -> np.ndarray:
        return self.scores if self.contrast is None else self.contrast


@dataclass(frozen=True)
class NoSpeech:
    """The sound is no speech, so nobody is to judge it."""


@dataclass(frozen=True)
class Abstention:
    """This expert finds nothing to judge, as in a whisper without pitch. Others may."""


Opinion = Vote | NoSpeech | Abstention
Scorer = Callable[[np.ndarray], Opinion]
#: Expert's name -> its vote. Those that abstain or cannot run are left out.
Votes = dict[str, Vote]


class Expert:
    """Scores the features of an utterance. Raises ImportError on creation if it needs a library that is absent."""

    #: The class of the extractor whose features it reads. `Tokens` stands for the bundle's trunk.
    extractor: ClassVar[Callable[..., Extractor]]

    def __init__(self, part: Part) -> None:
        raise NotImplementedError

    def score(self, features: np.ndarray) -> Opinion:
        raise NotImplementedError

    def begin(self) -> Scorer:
        """A `score` for one growing utterance. An expert overrides this to reuse work between its calls."""
        return self.score
