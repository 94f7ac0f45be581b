"""The fusion of voice and words: Schuller's MLP (section 6).

Besides one output for each class it has one for "the words add nothing", whose probability is shared out as the voice
has it. Neutral wording therefore keeps the voice's calibration, which a plain softmax could only imitate.
"""

from collections.abc import Sequence

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.mlp import mlp_log_probabilities
from carmood.emotions import EMOTIONS, NEUTRAL

#: The word scores that stand for an utterance without words.
NO_WORDS = np.eye(len(EMOTIONS))[EMOTIONS.index(NEUTRAL)]


def fusion_inputs(voice: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Plain probabilities. Given logarithms, the net tells the training texts apart by their unlikely emotions."""
    return np.concatenate([np.exp(voice), words], axis=-1)


def fuse(part: Part, voice: np.ndarray, words: Sequence[float] | np.ndarray | None) -> np.ndarray:
    """The voice's log-probabilities (..., classes) and the words' scores (..., 7) -> log-probabilities."""
    outputs = _outputs(part, voice, words)
    return np.logaddexp(outputs[..., :-1], outputs[..., -1:] + voice)


def words_evidence(part: Part, voice: np.ndarray, words: Sequence[float] | None) -> np.ndarray:
    """(classes,) log-likelihood ratios: what the words would make of each class's even chance."""
    if words is None:
        return np.zeros(len(voice))
    outputs = _outputs(part, voice, words)
    return np.logaddexp(0, outputs[:-1] - outputs[-1] + np.log(len(voice)))


def _outputs(part: Part, voice: np.ndarray, words: Sequence[float] | np.ndarray | None) -> np.ndarray:
    scores = np.broadcast_to(NO_WORDS, (*voice.shape[:-1], len(EMOTIONS))) if words is None else np.asarray(words)
    return mlp_log_probabilities(part, fusion_inputs(voice, scores))
