"""Samples of any rate, channel count and type, as 16 kHz float32."""

import numpy as np
import soxr

from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.sound.samples import MAX_CHANNELS, as_float

MIN_RATE, MAX_RATE = 4000, 384_000


class Converter:
    """Converts a stream block by block. The result does not depend on where the blocks are cut."""

    def __init__(self, rate: float, channels: int, channel: int | None = None, *, mix: bool = True) -> None:
        """`channel` is the one to keep, counted from 1. Without `mix` the result is (samples, channels), not mono."""
        if not MIN_RATE <= rate <= MAX_RATE:
            raise CarmoodError(f"the sample rate is {rate:g} Hz; carmood takes {MIN_RATE} to {MAX_RATE} Hz")
        if not 1 <= channels <= MAX_CHANNELS:
            raise CarmoodError(f"the audio has {channels} channels; carmood takes 1 to {MAX_CHANNELS}")
        if channel is not None and not 1 <= channel <= channels:
            raise CarmoodError(f"there is no channel {channel}: the audio has {channels}, counted from 1")
        self._channels, self._channel, self._mix = channels, channel, mix
        self._kept = 1 if channel else channels
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, self._kept, "float32")
        self._mono = None
        if mix and self._kept > 1:
            from carmood.channels.inspector import Mono  # It loads Numba, which most callers can do without.

            self._mono = Mono(channels)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The next samples, given a (frames, channels) block. They never share the block's memory."""
        if block.ndim == 1 and self._channels == 1:
            block = block[:, None]
        if block.ndim != 2 or block.shape[1] != self._channels:
            raise CarmoodError(f"expected a block of shape (frames, {self._channels}), not {block.shape}")
        samples = as_float(block[:, self._channel - 1 : self._channel] if self._channel else block)
        return self._convert(samples.copy() if np.may_share_memory(samples, block) else samples, last=False)

    def flush(self) -> np.ndarray:
        """The samples that are still held at the end of the stream."""
        rest = self._convert(np.zeros((0, self._kept), np.float32), last=True)
        if self._resampler:
            self._resampler.clear()
        return rest

    def _convert(self, samples: np.ndarray, *, last: bool) -> np.ndarray:
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=last)
        if self._mono:
            return self._mono(samples, last=last)
        return samples[:, 0] if self._mix else samples
