"""What the papers' experts have in common: they are fitted on those classes that had examples."""

import numpy as np

from carmood.bundle import Part
from carmood.voice.expert import Abstention, Expert, Opinion, Vote


class ClassicalExpert(Expert):
    """Its part's `seen` (classes,) marks the classes that it knows. With fewer than two it has nothing to say."""

    def __init__(self, part: Part) -> None:
        self.extractor()  # type: ignore[misc]  # Raises ImportError now, not in mid-drive.
        self._part = part
        self._seen = part["seen"]
        self._fitted = self._seen.sum() > 1
        if self._fitted:
            self._prepare(part)

    def _prepare(self, part: Part) -> None:
        """Lay the part's arrays out for scoring."""

    def _score_seen(self, features: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def score(self, features: np.ndarray) -> Opinion:
        return self._for_all_classes(self._score_seen(features)) if self._can_judge(features) else Abstention()

    def _can_judge(self, features: np.ndarray) -> bool:
        return bool(self._fitted and len(features))

    def _for_all_classes(self, scores: np.ndarray) -> Vote:
        """An unseen class comes last, by a margin on the expert's own scale."""
        result = np.full(len(self._seen), 2.0 * scores.min() - scores.max() - 1e-3, float)
        result[self._seen] = scores
        return Vote(result - scores.max())
