"""What every expert is fitted on."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Examples:
    """Utterances, as the features of one extractor."""

    features: list[np.ndarray]
    #: (utterances,) index into `classes`.
    labels: np.ndarray
    #: (utterances,) speaker names. Any validation inside a fit keeps speakers apart.
    speakers: np.ndarray
    classes: tuple[str, ...]
    #: (utterances,) the corpus, the number of the drive, and how much it counts. The papers' experts need none.
    corpora: np.ndarray = field(default_factory=lambda: np.empty(0))
    drives: np.ndarray = field(default_factory=lambda: np.empty(0))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def shares(self) -> np.ndarray:
        """The weights, summing to 1."""
        weights = self.weights if len(self.weights) else np.ones(len(self.labels))
        return (weights / weights.sum()).astype(np.float32)

    def select(self, mask: np.ndarray) -> "Examples":
        columns = {name: each[mask] for name, each in vars(self).items() if isinstance(each, np.ndarray) and len(each)}
        return replace(self, features=[self.features[index] for index in np.flatnonzero(mask)], **columns)
