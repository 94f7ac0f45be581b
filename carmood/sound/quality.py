"""How noisy and how clipped an utterance is."""

import numpy as np

from carmood.sound.frames import mel_edges

_EDGES = mel_edges()
#: Hertz that each mel band stands for, from 200 Hz up: rumble below that hardly masks speech.
_WIDTHS = np.where(_EDGES[1:-1] > 200, (_EDGES[2:] - _EDGES[:-2]) / 2, 0).astype(np.float32)
SNR_RANGE_DB = (-20.0, 60.0)


def levels_db(mel: np.ndarray) -> tuple[float, float]:
    """The quietest 50 ms and the mean, from 200 Hz to 7 kHz, at the input's own gain."""
    power = np.convolve(mel @ _WIDTHS, np.ones(5), "valid") + 1e-20
    return float(10 * np.log10(power.min())), float(10 * np.log10(power.mean()))


def snr_db(mel: np.ndarray) -> float:
    """Speech over noise from 200 Hz to 7 kHz. The noise is the quietest sixth of the frames, pauses included."""
    power = np.convolve(mel @ _WIDTHS, np.ones(5), "valid")
    quiet = len(power) // 6 + 1
    noise = np.partition(power, quiet - 1)[:quiet].mean() + 1e-20
    return float(np.clip(10 * np.log10(max(power.mean() / noise - 1, 1e-9)), *SNR_RANGE_DB))


def clipped_share(raw: np.ndarray) -> float:
    """The share of samples at the utterance's own ceiling, so that clipping counts even if it was turned down later."""
    size = np.abs(raw)
    return np.count_nonzero(size > 0.9 * size.max()) / len(size)
