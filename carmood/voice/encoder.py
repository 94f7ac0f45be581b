"""The encoder expert: the mean and deviation of the trunk's tokens and what tuned layers make of them, in one vector.

The heads over that vector are linear and lie outside the ONNX model, so that users can fit their own without torch.
"""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.onnx import open_model
from carmood.voice.expert import Abstention, Expert, Opinion, Vote
from carmood.voice.trunk import Tokens

#: The prefixes of the heads' `weights` (width, seen classes) and `bias`: for the scores, and for the contrast.
HEADS = ("", "contrast_")
#: How far a class without examples comes behind the last of the others.
UNSEEN_MARGIN = 12.0


class EncoderExpert(Expert):
    """Its part's `seen` (classes,) marks the classes that it knows. With fewer than two it has nothing to say."""

    extractor = Tokens

    def __init__(self, part: Part) -> None:
        self._part = part
        self._model = open_model(part) if "onnx" in part else None

    def embed(self, tokens: np.ndarray) -> np.ndarray:
        """Two tokens or more -> (width,)."""
        assert self._model
        return self._model.run(None, {"tokens": tokens.astype(np.float32, copy=False)})[0]

    def score(self, features: np.ndarray) -> Opinion:
        part = self._part
        if len(features) < 2 or self._model is None:
            return Abstention()
        embedding = self.embed(features)
        plain, contrast = (embedding @ part[f"{head}weights"] + part[f"{head}bias"] for head in HEADS)
        if "everyday" in part:
            # Reading aloud and giving commands sound unlike an actor's neutral, and are neutral too.
            everyday = _line(part["everyday"], embedding)
            everyday += float(part.get("steepness", 0)) * max(everyday - plain.max(), 0)
            plain[part["neutral"]] = np.logaddexp(plain[part["neutral"]], everyday)
        if "correction" in part:
            change = embedding @ part["correction"][:-1] + part["correction"][-1]
            plain, contrast = plain + change, contrast + change
        arousal = min(max(_line(part["arousal"], embedding), 0.0), 1.0)
        scores, contrast = self._for_all_classes(plain), self._for_all_classes(contrast)
        return Vote(scores, embedding, contrast, arousal)

    def _for_all_classes(self, scores: np.ndarray) -> np.ndarray:
        result = np.full(len(self._part["seen"]), float(scores.min()) - UNSEEN_MARGIN)
        result[self._part["seen"]] = scores
        return result


def _line(coefficients: np.ndarray, embedding: np.ndarray) -> float:
    """The last coefficient is the bias."""
    return float(embedding @ coefficients[:-1] + coefficients[-1])


def corrected(part: Part, weights: np.ndarray, bias: np.ndarray) -> Part:
    """The part with `embedding @ weights + bias`, for all the bundle's classes, added to each of its heads."""
    correction = np.vstack((weights, bias))[:, part["seen"]] + part.get("correction", 0)
    return part | {"correction": correction.astype(np.float32)}
