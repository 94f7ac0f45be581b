"""One stretch of speech, which grows until it ends."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from carmood.sound import HOP, RATE

#: Turns an utterance into rows of features. It is called again as the utterance grows and may keep state to reuse
#: its work, but its result must not depend on how often it was called before.
Extractor = Callable[["Utterance"], np.ndarray]


@dataclass
class Utterance:
    """Frame `i` is the 25 ms that end with sample `(i + 1) * HOP`."""

    #: (frames * HOP,) float32, high-passed, at the input's own gain.
    samples: np.ndarray
    #: (frames, MEL_BANDS) float32 power, after a Hamming window.
    mel: np.ndarray
    #: (frames,) float32 mean square.
    energy: np.ndarray
    _extractors: dict[Callable[[], Extractor], Extractor] = field(default_factory=dict)
    _features: dict[Callable[[], Extractor], np.ndarray] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return len(self.energy) * HOP / RATE

    def grow(self, samples: np.ndarray, mel: np.ndarray, energy: np.ndarray) -> None:
        """Take longer arrays that begin with the present ones."""
        self.samples, self.mel, self.energy = samples, mel, energy
        self._features.clear()

    def features(self, kind: Callable[[], Extractor]) -> np.ndarray:
        """The features of the utterance so far. Experts that ask for the same kind share one extractor."""
        if kind not in self._features:
            if kind not in self._extractors:
                self._extractors[kind] = kind()
            self._features[kind] = self._extractors[kind](self)
        return self._features[kind]
