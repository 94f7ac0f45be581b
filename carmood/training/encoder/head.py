"""A new last layer for a finished encoder."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from carmood.bundle import Part
from carmood.fusion.voice import UNSEEN
from carmood.plumbing.progress import track
from carmood.voice.encoder import EncoderExpert


def embed(encoder: Part, features: Sequence[np.ndarray]) -> Part:
    expert = EncoderExpert(encoder)
    return {"embeddings": np.array([expert.embed(each)[0] for each in track(features, "encoder: listening")])}


def fit_head(embeddings: np.ndarray, labels: np.ndarray, classes: int) -> Part:
    """Logistic regression, as the arrays that `head_scores` reads."""
    weights, bias = np.zeros((embeddings.shape[1], classes)), np.full(classes, UNSEEN)
    seen = np.unique(labels)
    bias[seen] = 0
    if len(seen) > 1:
        mean, spread = embeddings.mean(axis=0), embeddings.std() + 1e-9
        model = LogisticRegression(C=0.05, class_weight="balanced", max_iter=500).fit(
            (embeddings - mean) / spread, labels
        )
        # With two classes there is one row, which scores the second against the first.
        scored = seen[-len(model.coef_) :]
        weights[:, scored] = model.coef_.T / spread
        bias[scored] = model.intercept_ - mean @ weights[:, scored]
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}
