"""The encoder expert of bundles of format 1: Whisper's first layers, fine-tuned whole, in one ONNX model."""

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.onnx import open_model
from carmood.sound.utterance import Utterance
from carmood.voice.expert import Expert, NoSpeech, Opinion, Vote
from carmood.voice.trunk import log_mel

#: The log-odds of speech that the encoder learnt as a prior, 93 to 7. Only what exceeds them is evidence.
SPEECH_PRIOR = 2.6


class LogMel:
    def __call__(self, utterance: Utterance) -> np.ndarray:
        return log_mel(utterance.mel)


class FinetunedEncoder(Expert):
    extractor = LogMel

    def __init__(self, part: Part) -> None:
        self._part, self._model = part, open_model(part)

    def score(self, features: np.ndarray) -> Opinion:
        embedding, speech = self._model.run(None, {"log_mel": features})
        scores = (embedding @ self._part["weights"] + self._part["bias"]).astype(np.float64)
        return Vote(scores, embedding) if speech.item() > SPEECH_PRIOR else NoSpeech()
