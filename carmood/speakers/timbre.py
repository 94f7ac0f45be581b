"""Two descriptions of how a voice sounds. Neither knows the gain, and they err differently."""

from typing import TYPE_CHECKING

import numpy as np

from carmood.bundle import Part
from carmood.sound import MEL_BANDS
from carmood.sound.utterance import Utterance

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

#: The lowest bands hold mostly cabin noise: two are left out of the cepstra, and five out of the level.
FIRST_BAND, FIRST_LEVEL_BAND = 2, 5
#: Cepstra that describe a frame, and those of them and of their slopes that tell which sound of speech it is.
CEPSTRA, SHAPES, SLOPES = 32, 10, 8
#: As shares of the mean power: the floor under each band, and the level below which a frame is left out.
FLOOR, QUIET = 1e-5, 0.03
#: The frames that a sound needs before its mean counts half.
RELEVANCE = 6
TINY = np.float32(1e-20)

#: The network hears the first two chunks of 0.96 s, in steps of two frames. All of it would cost twice as much.
CHUNK, HEARD = 96, 192
#: The mean band power that it is given, and the exponent that evens out loud and quiet frames first.
LEVEL, EVENING = 0.08, 0.7

_BANDS = MEL_BANDS - FIRST_BAND
_DCT = (np.cos(np.pi * np.outer(np.arange(_BANDS) + 0.5, np.arange(CEPSTRA)) / _BANDS) / 6).astype(np.float32)


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + TINY)


def loud_frames(mel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(frames, MEL_BANDS) power -> for each frame that is not quiet, the key to its sound and its cepstra."""
    power = mel[:, FIRST_LEVEL_BAND:].mean(axis=1)
    cepstra = np.log(mel[:, FIRST_BAND:] / (power.mean() + TINY) + FLOOR) @ _DCT
    loud = np.flatnonzero(power >= QUIET * power.mean())
    slopes = cepstra[np.minimum(loud + 2, len(mel) - 1), :SLOPES] - cepstra[np.maximum(loud - 2, 0), :SLOPES]
    # Without the utterance's mean, neither the cabin nor a raised voice moves a frame to another sound.
    shapes = cepstra[loud, :SHAPES]
    return np.hstack((shapes - shapes.mean(axis=0), slopes)), cepstra[loud]


def sound_shares(part: Part, keys: np.ndarray) -> np.ndarray:
    """(frames, sounds): how far each frame belongs to each Gaussian of a diagonal mixture."""
    scores = np.hstack((keys, keys * keys)) @ part["sound_weights"] + part["sound_bias"]
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def supervector(part: Part, mel: np.ndarray) -> np.ndarray:
    """(sounds * CEPSTRA,): how this voice's version of each sound of speech differs from the usual one."""
    keys, cepstra = loud_frames(mel)
    shares = sound_shares(part, keys)
    counts = shares.sum(axis=0)[:, None]
    return ((shares.T @ cepstra - counts * part["sound_means"]) / (counts + RELEVANCE)).ravel()


class Recurrent:
    """Resemblyzer's embedding of one growing utterance, averaged over time. A whole chunk is heard only once."""

    def __init__(self, model: "InferenceSession", bands: np.ndarray) -> None:
        self._model, self._bands = model, bands
        self._memory = {each.name: np.zeros(each.shape, np.float32) for each in model.get_inputs()[1:]}
        self._total = np.zeros(model.get_outputs()[0].shape[-1], np.float32)
        self._done = 0

    def __call__(self, utterance: Utterance) -> np.ndarray:
        total, frames = self._total, min(len(utterance.mel) // 2 * 2, HEARD)
        for start in range(self._done, frames, CHUNK):
            stop = min(start + CHUNK, frames)
            power = _levelled(utterance.mel[:stop] @ self._bands)[start:]
            steps = (power[0::2, None] + power[1::2, None]) / 2
            embeddings, *memory = self._model.run(None, {"power": steps} | self._memory)
            # A later step has heard more, so it counts more.
            total = total + np.arange(start + 2, stop + 2, 2, dtype=np.float32) @ unit(embeddings[:, 0])
            if stop - start == CHUNK:
                self._total, self._done, self._memory = total, stop, dict(zip(self._memory, memory, strict=True))
        return unit(total)


def _levelled(power: np.ndarray) -> np.ndarray:
    evened = power * (power.sum(axis=1, keepdims=True) + TINY) ** (EVENING - 1)
    return evened * (LEVEL / (evened[:, FIRST_BAND:].mean() + TINY))
