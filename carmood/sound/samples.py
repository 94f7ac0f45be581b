"""Samples of any type, as float32."""

import numpy as np

from carmood.errors import CarmoodError

MAX_CHANNELS = 64
#: Full scale is 1. A sample beyond this is corrupt, and would overflow float32 once it is squared and summed.
_STRAY = 1e5


def as_block(samples: np.ndarray) -> np.ndarray:
    """Mono samples, or (samples, channels), as a float32 block of the second shape."""
    samples = np.asarray(samples)
    block = samples[:, None] if samples.ndim == 1 else samples
    if block.ndim != 2 or not 1 <= block.shape[1] <= MAX_CHANNELS:
        raise CarmoodError(
            f"expected mono samples, or (samples, channels) with at most {MAX_CHANNELS} channels, "
            f"not shape {samples.shape}"
        )
    return as_float(block)


def as_float(samples: np.ndarray) -> np.ndarray:
    """As float32 with full scale at 1, NaN and infinities zeroed. Clean float32 is not copied."""
    kind, bits = samples.dtype.kind, 8 * samples.dtype.itemsize
    if kind == "f":
        if bits == 16:
            samples = samples.astype(np.float32)
        # One sum finds NaN, infinities and strays alike.
        if not np.vdot(samples, samples) < _STRAY**2:
            samples = np.where(np.abs(samples) < _STRAY, samples, 0)
        return np.ascontiguousarray(samples, np.float32)
    if kind not in "iu" or bits > 32:
        raise CarmoodError(f"expected int16 samples, or floats from -1 to 1, not {samples.dtype}")
    scaled = np.multiply(samples, 2.0 ** (1 - bits), dtype=np.float32, order="C")
    return scaled - 1 if kind == "u" else scaled
