"""The encoder expert: the first layers of Whisper's encoder, fine-tuned for emotion and run by onnxruntime."""

import os
from types import ModuleType

import numpy as np

from carmood.bundle import Part
from carmood.sound.utterance import Utterance
from carmood.voice.expert import Expert, NoSpeech, Opinion, Vote

#: Bands below about 200 Hz hold mostly cabin noise, so they do not set the level.
FIRST_LEVEL_BAND = 5
#: Mean band power after scaling: that of speech at about -26 dBFS, as Whisper knows it.
LEVEL = 0.02
#: 50 dB under that. Lower down, a recording shows its room and codec, and not its speaker.
FLOOR = 2e-7
#: The log-odds of speech that the encoder learns as a prior, 93 to 7. Only what exceeds them is evidence.
SPEECH_PRIOR = 2.6


def log_mel(mel: np.ndarray) -> np.ndarray:
    """(frames, bands) power -> Whisper's input scale, whatever the gain."""
    level = mel[:, FIRST_LEVEL_BAND:].mean() + np.float32(1e-20)
    return np.log10(mel * (LEVEL / level) + FLOOR) / 4 + 1


def import_onnxruntime() -> ModuleType:
    # Official builds send telemetry unless this is set when they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


class LogMel:
    def __call__(self, utterance: Utterance) -> np.ndarray:
        return log_mel(utterance.mel)


class EncoderExpert(Expert):
    """The last layer is kept outside the ONNX model, so that users can fit their own without torch."""

    extractor = LogMel

    def __init__(self, part: Part) -> None:
        onnxruntime = import_onnxruntime()
        self._part = part
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # Memory plans are kept for each input length, and lengths keep changing.
        options.enable_mem_pattern = False
        model = part["onnx"].filename if isinstance(part["onnx"], np.memmap) else part["onnx"].tobytes()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def embed(self, features: np.ndarray) -> tuple[np.ndarray, float]:
        """The utterance as one vector, and the log-odds that it is speech at all."""
        embedding, speech = self._session.run(None, {"log_mel": features})
        return embedding, speech.item()

    def score(self, features: np.ndarray) -> Opinion:
        embedding, speech = self.embed(features)
        return Vote(head_scores(self._part, embedding), embedding) if speech > SPEECH_PRIOR else NoSpeech()


def head_scores(part: Part, embeddings: np.ndarray) -> np.ndarray:
    """(..., width) -> (..., classes)."""
    return (embeddings @ part["weights"] + part["bias"]).astype(np.float64)
