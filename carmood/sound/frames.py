"""Samples to frames. Each spectrum is computed here, once, for the detector and all experts."""

from typing import NamedTuple

import numpy as np

from carmood.sound import HOP, MEL_BANDS, RATE, WINDOW
from carmood.sound.jit import kernel

FFT_SIZE = 512
#: Most of a cabin's noise power lies below this, and hardly any speech does.
HIGH_PASS_HZ = 70.0
#: Applied before the window and undone in the mel weights, so that rumble does not leak through Hamming's side lobes.
PRE_EMPHASIS = 0.97
_HALF = FFT_SIZE // 2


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
_REVERSED = np.array([int(f"{index:08b}"[::-1], 2) for index in range(_HALF)], np.uint64)
_COS = np.cos(np.pi * np.arange(_HALF) / _HALF).astype(np.float32)
_SIN = -np.sin(np.pi * np.arange(_HALF) / _HALF).astype(np.float32)
# Row s holds the twiddles of stage s of a constant-geometry (Pease) transform.
_STAGE_INDEX = np.array([(np.arange(_HALF // 2) >> stage << stage) * 2 for stage in range(8)])
_STAGE_COS, _STAGE_SIN = _COS[_STAGE_INDEX], _SIN[_STAGE_INDEX]


@kernel
def _butterflies(stage: int, real: np.ndarray, imag: np.ndarray, new_real: np.ndarray, new_imag: np.ndarray) -> None:
    """One radix-2 stage. Every stage has this same long loop, which is why it vectorises."""
    for i in range(_HALF // 2):
        j = i + _HALF // 2
        a, b, c, d = real[i], imag[i], real[j], imag[j]
        cos, sin = _STAGE_COS[stage, i], _STAGE_SIN[stage, i]
        new_real[2 * i], new_real[2 * i + 1] = a + c, (a - c) * cos - (b - d) * sin
        new_imag[2 * i], new_imag[2 * i + 1] = b + d, (a - c) * sin + (b - d) * cos


@kernel
def _mel_power(recent: np.ndarray, work: np.ndarray, mel: np.ndarray) -> None:
    """recent (WINDOW + 1,) -> mel (MEL_BANDS,), by a half-size complex FFT of even + i * odd samples."""
    real, imag, other_real, other_imag = work[0], work[1], work[2], work[3]
    emphasis = np.float32(PRE_EMPHASIS)
    for i in range(WINDOW // 2):
        real[i] = (recent[2 * i + 1] - emphasis * recent[2 * i]) * _HAMMING[2 * i]
        imag[i] = (recent[2 * i + 2] - emphasis * recent[2 * i + 1]) * _HAMMING[2 * i + 1]
    real[WINDOW // 2 :] = 0
    imag[WINDOW // 2 :] = 0
    for stage in range(0, 8, 2):
        _butterflies(stage, real, imag, other_real, other_imag)
        _butterflies(stage + 1, other_real, other_imag, real, imag)
    power = other_real
    for k in range(1, _HALF):
        here, mirror = _REVERSED[k], _REVERSED[_HALF - k]
        # 2 X[k] = (Z[k] + conj Z[N-k]) - i W^k (Z[k] - conj Z[N-k])
        odd_real, odd_imag = imag[here] + imag[mirror], real[mirror] - real[here]
        x = real[here] + real[mirror] + odd_real * _COS[k] - odd_imag * _SIN[k]
        y = imag[here] - imag[mirror] + odd_real * _SIN[k] + odd_imag * _COS[k]
        power[k] = np.float32(0.25) * (x * x + y * y)
    for band in range(MEL_BANDS):
        total = np.float32(0)
        for line in range(_SPANS[band, 0], _SPANS[band, 1]):
            total += _WEIGHTS[band, line] * power[line]
        mel[band] = total


@kernel
def _frame(samples: np.ndarray, waiting: int, recent: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, ...]:
    """`recent` holds the last WINDOW + 1 filtered samples, its last hop filled up to `waiting`."""
    count = (waiting + len(samples)) // HOP
    filtered = np.empty(count * HOP, np.float32)
    mel = np.empty((count, MEL_BANDS), np.float32)
    energy = np.empty(count, np.float32)
    work = np.empty((4, _HALF), np.float32)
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
            _mel_power(recent, work, mel[frame])
            total = np.float32(0)
            for i in range(1, WINDOW + 1):
                total += recent[i] * recent[i]
            energy[frame] = total / WINDOW
            kept, later = filtered[frame * HOP :], recent[HOP:]
            for i in range(HOP):
                kept[i] = hop[i]
            for i in range(WINDOW + 1 - HOP):
                recent[i] = later[i]
            waiting = 0
            frame += 1
    memory[0], memory[1], memory[2], memory[3] = s1, s2, t1, t2
    return filtered, mel, energy


class Framer:
    """Turns float32 samples into the frames that they complete, whatever the chunking."""

    def __init__(self) -> None:
        self._recent = np.zeros(WINDOW + 1, np.float32)
        self._memory = np.zeros(4)
        self._waiting = 0

    def __call__(self, samples: np.ndarray) -> Frames:
        frames = Frames(*_frame(samples, self._waiting, self._recent, self._memory))
        self._waiting = (self._waiting + len(samples)) % HOP
        return frames
