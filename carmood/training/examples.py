"""What every expert is fitted on."""

from dataclasses import dataclass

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

    def select(self, mask: np.ndarray) -> "Examples":
        kept = [self.features[index] for index in np.flatnonzero(mask)]
        return Examples(kept, self.labels[mask], self.speakers[mask], self.classes)
