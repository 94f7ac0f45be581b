"""Samples to frames. Each spectrum is computed here, once, for the detector and all experts."""

from typing import NamedTuple

import msgspec
import numpy as np

from carmood.sound import HOP, MEL_BANDS, RATE, WINDOW
from carmood.sound.jit import kernel

FFT_SIZE = 512
#: Most of a cabin's noise power lies below this, and hardly any speech does.
HIGH_PASS_HZ = 70.0
#: Applied before the window and undone in the mel weights, so that rumble does not leak through Hamming's side lobes.
PRE_EMPHASIS = 0.97
_HALF = FFT_SIZE // 2
#: Longer input is framed in pieces of this many samples, whose spectra fit the processor's cache.
_PIECE = 64 * HOP


class Frames(NamedTuple):
    """Frame `i` is the 25 ms that end with sample `(i + 1) * HOP`."""

    #: (frames * HOP,) high-passed.
    samples: np.ndarray
    #: (frames, MEL_BANDS) power.
    mel: np.ndarray
    #: (frames,) mean square.
    energy: np.ndarray


def mel_edges() -> np.ndarray:
    """(MEL_BANDS + 2,) hertz, evenly spaced on Slaney's scale and placed as Whisper's are."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / per_mel, 82)[: MEL_BANDS + 2]
    return np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * per_mel))


def mel_weights() -> np.ndarray:
    """(MEL_BANDS, FFT_SIZE // 2) triangles of equal area."""
    edges = mel_edges()
    hertz = np.arange(_HALF) * RATE / FFT_SIZE
    triangles = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(MEL_BANDS)])
    emphasis = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / RATE)) ** 2
    return triangles * (2 / (edges[2:] - edges[:-2]))[:, None] / emphasis


def _butterworth_section(q: float) -> tuple[float, float, float]:
    """(b0, a1, a2) of a high-pass biquad, whose numerator is b0 * (1, -2, 1)."""
    k = np.tan(np.pi * HIGH_PASS_HZ / RATE)
    b0 = 1 / (1 + k / q + k * k)
    return b0, 2 * (k * k - 1) * b0, (1 - k / q + k * k) * b0


_SECTIONS = np.array([_butterworth_section(0.5 / np.cos(angle)) for angle in (np.pi / 8, 3 * np.pi / 8)])
_HAMMING = np.hamming(WINDOW).astype(np.float32)
_WEIGHTS = mel_weights().astype(np.float32)
_SPANS = np.array([(used[0], used[-1] + 1) for used in map(np.flatnonzero, _WEIGHTS)], np.uint64)


@kernel
def _window(samples: np.ndarray, waiting: int, recent: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, ...]:
    """The high-passed samples, and each frame's padded window and energy. The other arguments are a `FramerState`'s."""
    count = (waiting + len(samples)) // HOP
    filtered = np.empty(count * HOP, np.float32)
    # The FFT takes another path for a lone row than for many. In float64 the two differ by less than a float32 holds.
    windows = np.zeros((count, FFT_SIZE), np.float64)
    energy = np.empty(count, np.float32)
    hop = recent[WINDOW + 1 - HOP :]
    (b0, a1, a2), (d0, c1, c2) = _SECTIONS[0], _SECTIONS[1]
    s1, s2, t1, t2 = memory
    frame = 0
    for x in samples:
        y = b0 * x + s1
        s1, s2 = s2 - 2 * b0 * x - a1 * y, b0 * x - a2 * y
        z = d0 * y + t1
        t1, t2 = t2 - 2 * d0 * y - c1 * z, d0 * y - c2 * z
        hop[waiting] = z
        waiting += 1
        if waiting == HOP:
            if abs(s1) + abs(s2) + abs(t1) + abs(t2) < 1e-12:  # Digital silence would decay into slow subnormals.
                s1 = s2 = t1 = t2 = 0.0
            window, kept, later = windows[frame], filtered[frame * HOP :], recent[HOP:]
            for i in range(WINDOW):
                window[i] = (recent[i + 1] - np.float32(PRE_EMPHASIS) * recent[i]) * _HAMMING[i]
            total = np.float32(0)
            for i in range(1, WINDOW + 1):
                total += recent[i] * recent[i]
            energy[frame] = total / WINDOW
            for i in range(HOP):
                kept[i] = hop[i]
            for i in range(WINDOW + 1 - HOP):
                recent[i] = later[i]
            waiting = 0
            frame += 1
    memory[0], memory[1], memory[2], memory[3] = s1, s2, t1, t2
    return filtered, windows, energy


@kernel
def _mel_power(spectra: np.ndarray) -> np.ndarray:
    """(frames, FFT_SIZE // 2 + 1) complex -> (frames, MEL_BANDS)."""
    mel = np.empty((len(spectra), MEL_BANDS), np.float32)
    power = np.empty(_HALF, np.float32)
    for frame, spectrum in enumerate(spectra):
        for line in range(_HALF):
            power[line] = spectrum[line].real ** 2 + spectrum[line].imag ** 2
        for band in range(MEL_BANDS):
            total = np.float32(0)
            for used in range(_SPANS[band, 0], _SPANS[band, 1]):
                total += _WEIGHTS[band, used] * power[used]
            mel[frame, band] = total
    return mel


class FramerState(msgspec.Struct):
    #: (WINDOW + 1,) the latest high-passed samples. Of the last HOP, only the first `waiting` have come.
    recent: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(WINDOW + 1, np.float32))
    #: (4,) the high-pass filter's delay line.
    memory: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(4))
    waiting: int = 0


class Framer:
    """Turns float32 samples into the frames that they complete, whatever the chunking."""

    def __init__(self, state: FramerState | None = None) -> None:
        self.state = state or FramerState()

    def __call__(self, samples: np.ndarray) -> Frames:
        if len(samples) > _PIECE:
            pieces = [self(samples[start : start + _PIECE]) for start in range(0, len(samples), _PIECE)]
            return Frames(*map(np.concatenate, zip(*pieces, strict=True)))
        state = self.state
        filtered, windows, energy = _window(samples, state.waiting, state.recent, state.memory)
        state.waiting = (state.waiting + len(samples)) % HOP
        return Frames(filtered, _mel_power(np.fft.rfft(windows)), energy)
