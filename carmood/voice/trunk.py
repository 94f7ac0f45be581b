"""The trunk: the first layers of Whisper's encoder, frozen, and run once for all the heads that read its tokens."""

from typing import TYPE_CHECKING

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.onnx import open_model
from carmood.sound.utterance import Utterance

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

#: Frames in a token (40 ms), and in a chunk (0.96 s). A chunk sees only itself and those before it, so its tokens
#: are final, and an utterance that is asked about as it grows is still encoded about once.
TOKEN, CHUNK = 4, 96
#: Bands below about 200 Hz hold mostly cabin noise, so they do not set the level.
FIRST_LEVEL_BAND = 5
#: Mean band power after scaling: that of speech at about -26 dBFS, as Whisper knows it.
LEVEL = 0.02
#: 50 dB under that. Lower down, a recording shows its room and codec, and not its speaker.
FLOOR = 2e-7


def log_mel(mel: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(frames, bands) power -> those `rows` on Whisper's input scale, whatever the gain."""
    level = mel[:, FIRST_LEVEL_BAND:].mean() + np.float32(1e-20)
    return np.log10(mel[rows] * (LEVEL / level) + FLOOR) / 4 + 1


class Trunk:
    """Utterance of at most 8 s -> tokens (frames // TOKEN, width), each of zero mean and unit variance."""

    def __init__(self, part: Part) -> None:
        self._model = open_model(part)

    def __call__(self, utterance: Utterance) -> np.ndarray:
        return utterance.features(self.extractor)

    def extractor(self) -> "Tokens":
        return Tokens(self._model)


class Tokens:
    """Follows one growing utterance, and keeps what its whole chunks gave."""

    def __init__(self, model: "InferenceSession") -> None:
        self._model = model
        #: Each layer's keys and values: (2, heads, tokens so far, width of a head).
        self._past = {
            each.name: np.empty((*each.shape[:2], 0, each.shape[3]), np.float32) for each in model.get_inputs()[2:]
        }
        self._final = np.empty((0, model.get_outputs()[0].shape[1]), np.float32)

    def __call__(self, utterance: Utterance) -> np.ndarray:
        tokens, frames = self._final, len(utterance.mel) // TOKEN * TOKEN
        for start in range(len(tokens) * TOKEN, frames, CHUNK):
            stop = min(start + CHUNK, frames)
            # The convolutions read two frames before the chunk and one after it.
            rows = np.arange(start - 2, stop + 1).clip(0, stop - 1)
            inputs = {"log_mel": log_mel(utterance.mel[:stop], rows), "places": np.arange(start // 2, stop // 2)}
            new, *past = self._model.run(None, inputs | self._past)
            tokens = np.concatenate((tokens, new))
            if stop - start == CHUNK:
                self._final, self._past = tokens, dict(zip(self._past, past, strict=True))
        return tokens
