"""Samples of any rate, channel count and type, as 16 kHz mono float32."""

import numpy as np
import soxr

from carmood.errors import CarmoodError
from carmood.sound import RATE

MIN_RATE, MAX_RATE = 4000, 384_000
MAX_CHANNELS = 64
#: Full scale is 1. A sample beyond this is corrupt, and would overflow float32 once it is squared and summed.
_STRAY = 1e5
#: A channel whose peak so far is 30 dB under the loudest one's has no microphone on it.
_SILENT = 10 ** (-30 / 20)


def as_float(samples: np.ndarray) -> np.ndarray:
    """Mono samples as float32 with full scale at 1, NaN and infinities zeroed. Clean float32 is not copied."""
    samples = np.asarray(samples)
    if samples.ndim == 2 and samples.shape[1] == 1:
        samples = samples[:, 0]
    if samples.ndim != 1:
        raise CarmoodError(
            f"expected mono samples in a 1-D array, not shape {samples.shape}; "
            "carmood.sources.convert.Converter mixes channels and resamples"
        )
    return _scale(samples)


def _scale(samples: np.ndarray) -> np.ndarray:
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


class Converter:
    """Converts a stream block by block. The result does not depend on where the blocks are cut."""

    def __init__(self, rate: float, channels: int, channel: int | None = None) -> None:
        """`channel` is the one to keep, counted from 1; None mixes those that carry sound."""
        if not MIN_RATE <= rate <= MAX_RATE:
            raise CarmoodError(f"the sample rate is {rate:g} Hz; carmood takes {MIN_RATE} to {MAX_RATE} Hz")
        if not 1 <= channels <= MAX_CHANNELS:
            raise CarmoodError(f"the audio has {channels} channels; carmood takes 1 to {MAX_CHANNELS}")
        if channel is not None and not 1 <= channel <= channels:
            raise CarmoodError(f"there is no channel {channel}: the audio has {channels}, counted from 1")
        self._channels = channels
        self._channel = 1 if channels == 1 else channel
        self._peaks = np.zeros((channels, 1), np.float32)
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1, dtype="float32")

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The next samples, given a (frames, channels) block. They never share the block's memory."""
        if block.ndim == 1 and self._channels == 1:
            block = block[:, None]
        if block.ndim != 2 or block.shape[1] != self._channels:
            raise CarmoodError(f"expected a block of shape (frames, {self._channels}), not {block.shape}")
        if not len(block):
            return np.zeros(0, np.float32)
        mono = _scale(block[:, self._channel - 1]) if self._channel else self._mix(_scale(block.T))
        if self._resampler:
            return self._resampler.resample_chunk(mono)
        return mono.copy() if np.may_share_memory(mono, block) else mono

    def flush(self) -> np.ndarray:
        """The samples that the resampler still holds at the end of the stream."""
        nothing = np.zeros(0, np.float32)
        if not self._resampler:
            return nothing
        rest = self._resampler.resample_chunk(nothing, last=True)
        self._resampler.clear()
        return rest

    def _mix(self, channels: np.ndarray) -> np.ndarray:
        """(channels, frames) -> their sum over the number that are not silent, so that silent ones cost no level."""
        peaks = np.maximum(np.maximum.accumulate(np.abs(channels), axis=1), self._peaks).clip(max=1)
        self._peaks = peaks[:, -1:]
        sounding = (peaks >= _SILENT * peaks.max(axis=0)).sum(axis=0, dtype=np.float32)
        # Row by row: NumPy's own sum changes its order of adding with the block's length.
        return sum(channels[1:], start=channels[0]) / sounding
