"""The speech detector: a small recurrent network on the mel bands, blind to the input's gain."""

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.sound import HOP, MEL_BANDS
from carmood.sound.jit import kernel

#: The detector decides once for two frames: every 20 ms.
STEP_FRAMES = 2
STEP = STEP_FRAMES * HOP
INPUTS = 2 * MEL_BANDS + 1
#: Band power under which a step is digital silence: far below the dither of 16-bit audio.
SILENCE = 1e-12
#: Steps of digital silence after which the detector starts afresh.
FORGET_STEPS = 10


@kernel
def detector_inputs(mel: np.ndarray, trackers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """mel (2 * steps, bands) -> inputs (steps, INPUTS), and each step's age: 0 in digital silence, else 1, 2, ...

    The inputs are the spectrum's shape, each band against its recent mean, and the level against its recent peak.
    `trackers` (bands + 3,) carries those means, the peak, the age and the length of the silence.
    """
    steps = len(mel) // STEP_FRAMES
    inputs = np.zeros((steps, INPUTS), np.float32)
    ages = np.zeros(steps, np.int64)
    logs = np.empty(MEL_BANDS, np.float32)
    peak, age, silent = trackers[MEL_BANDS:]
    for step in range(steps):
        total = np.float32(0)
        for band in range(MEL_BANDS):
            logs[band] = mel[2 * step, band] + mel[2 * step + 1, band]
            total += logs[band]
        if total < SILENCE * MEL_BANDS:
            silent += 1
            age = 0.0 if silent >= FORGET_STEPS else age
            continue
        silent, age = 0.0, age + 1
        level = np.float32(0)
        for band in range(MEL_BANDS):
            logs[band] = np.log(logs[band] + np.float32(1e-8) * total)
            level += logs[band] / MEL_BANDS
        rate = max(1 / age, 0.03)
        for band in range(MEL_BANDS):
            trackers[band] += rate * (logs[band] - trackers[band])
            inputs[step, band] = (logs[band] - level) / 3
            inputs[step, MEL_BANDS + band] = (logs[band] - trackers[band]) / 2
        peak = level if age == 1 else max(level, peak - 0.02)
        inputs[step, -1] = max(float(level - peak), -12.0) / 3
        ages[step] = age
    trackers[MEL_BANDS], trackers[MEL_BANDS + 1], trackers[MEL_BANDS + 2] = peak, age, silent
    return inputs, ages


@kernel
def _affine(matrix: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """out = matrix[:-1].T @ x + matrix[-1]"""
    for column in range(len(out)):
        out[column] = matrix[len(x), column]
    for row in range(len(x)):
        value = x[row]
        for column in range(len(out)):
            out[column] += value * matrix[row, column]


@kernel
def _detect(mel: np.ndarray, trackers: np.ndarray, hidden: np.ndarray, weights: tuple[np.ndarray, ...]) -> np.ndarray:
    """A rectified layer, a GRU (reset, update and new gates, in that order) and one logistic output."""
    front, from_input, from_hidden, output = weights
    inputs, ages = detector_inputs(mel, trackers)
    size = len(hidden)
    layer, logit = np.empty(front.shape[1], np.float32), np.empty(1, np.float32)
    a, b = np.empty(3 * size, np.float32), np.empty(3 * size, np.float32)
    probabilities = np.zeros(len(inputs), np.float32)
    one = np.float32(1)
    for step in range(len(inputs)):
        if ages[step] == 0:
            continue
        if ages[step] == 1:
            hidden[:] = 0
        _affine(front, inputs[step], layer)
        for i in range(len(layer)):
            layer[i] = max(layer[i], np.float32(0))
        _affine(from_input, layer, a)
        _affine(from_hidden, hidden, b)
        for i in range(size):
            reset = one / (one + np.exp(-a[i] - b[i]))
            update = one / (one + np.exp(-a[size + i] - b[size + i]))
            new = np.float32(2) / (one + np.exp(np.float32(-2) * (a[2 * size + i] + reset * b[2 * size + i]))) - one
            hidden[i] = new + update * (hidden[i] - new)
        _affine(output, hidden, logit)
        probabilities[step] = one / (one + np.exp(-logit[0]))
    return probabilities


def new_trackers() -> np.ndarray:
    return np.zeros(MEL_BANDS + 3)


class DetectorState(msgspec.Struct):
    trackers: np.ndarray
    hidden: np.ndarray


class Detector:
    """Mel frames, two for each step -> each step's probability of speech."""

    def __init__(self, part: Part, state: DetectorState | None = None) -> None:
        self._weights = tuple(part[name] for name in ("front", "from_input", "from_hidden", "output"))
        self.state = state or DetectorState(new_trackers(), np.zeros(len(part["output"]) - 1, np.float32))

    def __call__(self, mel: np.ndarray) -> np.ndarray:
        return _detect(mel, self.state.trackers, self.state.hidden, self._weights)
