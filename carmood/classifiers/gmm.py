"""Gaussian mixtures with diagonal covariances: likelihoods, sufficient statistics and MAP adaptation.

log(w N(x)) is linear in (1, x, x^2), so the Gaussians of all mixtures are scored by one matrix product.
"""

from collections.abc import Iterator

import numpy as np

from carmood.bundle import Part
from carmood.sound.jit import kernel

#: The product is made in tiles of this many frames and Gaussians. They are too small for BLAS to wake its threads.
_FRAMES = 24
_LANES = 128
#: A Gaussian with a smaller share of a frame is left out of the statistics.
_LEAST_SHARE = 1e-4


@kernel
def _terms(frames: np.ndarray, centre: np.ndarray, first_row: int) -> np.ndarray:
    """(frames, d) -> (_FRAMES, 1 + 2 d): one, x and x^2 about `centre`, from `first_row` on. Other rows are zero."""
    count, size = frames.shape
    terms = np.zeros((_FRAMES, 1 + 2 * size), np.float32)
    for frame in range(count):
        row = terms[first_row + frame]
        row[0] = 1
        for i in range(size):
            x = frames[frame, i] - centre[i]
            row[1 + i], row[1 + size + i] = x, x * x
    return terms


@kernel
def _exponentiate(logs: np.ndarray) -> tuple[np.float32, np.float32]:
    """Replace `logs` by exp(logs - peak), and return the peak and their sum. libm's exp would not vectorise."""
    bits = logs.view(np.int32)
    # Floats are compared as integers of the same order, because a maximum that minds NaN does not vectorise either.
    highest = np.int32(-(2**31))
    for i in range(len(bits)):
        highest = max(highest, np.int32(bits[i] ^ ((bits[i] >> 31) & 0x7FFFFFFF)))
    peak = np.int32(highest ^ ((highest >> 31) & 0x7FFFFFFF)).view(np.float32)
    total = np.float32(0)
    for i in range(len(logs)):
        power = (logs[i] - peak) * np.float32(1.442695041)
        power = power if power > np.float32(-60) else np.float32(-60)
        whole = np.floor(power)
        f = power - whole
        # 2^f on [0, 1), to 4e-6 of its value.
        fraction = np.float32(0.0520114606) + f * np.float32(0.0135341679)
        fraction = np.float32(0.693003834) + f * (np.float32(0.241442757) + f * fraction)
        fraction = np.float32(1.00000259) + f * fraction
        logs[i] = fraction * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
        total += logs[i]
    return peak, total


@kernel
def _log_sums(logs: np.ndarray, result: np.ndarray) -> None:
    """result[frame, mixture] = log sum exp logs[frame, mixture]."""
    for frame in range(logs.shape[0]):
        for mixture in range(logs.shape[1]):
            peak, total = _exponentiate(logs[frame, mixture])
            result[frame, mixture] = peak + np.log(total)


@kernel
def _add_statistics(terms: np.ndarray, logs: np.ndarray, sums: np.ndarray) -> None:
    """Add each frame's terms to the `sums` (Gaussians, 1 + 2 d) of one mixture, by each Gaussian's share of it."""
    sharing = np.empty(len(sums) + 1, np.uint32)
    for frame in range(len(logs)):
        shares, term = logs[frame, 0], terms[frame]
        total = _exponentiate(shares)[1]
        least, count = np.float32(_LEAST_SHARE) * total, np.uint64(0)
        for gaussian in range(len(sums)):
            sharing[count] = gaussian
            count += np.uint64(shares[gaussian] > least)
        for gaussian in sharing[:count]:
            share = shares[gaussian] / total
            for i in range(len(term)):
                sums[gaussian, i] += share * term[i]


class Mixtures:
    """A part's `weights` (mixtures, Gaussians), `means` and `variances` (mixtures, Gaussians, d), laid out to score.

    A mixture with fewer Gaussians than the others is padded with zero weights.
    """

    def __init__(self, part: Part) -> None:
        self.weights, self.means, self.variances = (
            part[key].astype(float) for key in ("weights", "means", "variances")
        )
        count, gaussians, size = self.means.shape
        # About the data's own mean, the squares lose nothing in float32.
        self._centre = (np.einsum("mg,mgd->d", self.weights, self.means) / count).astype(np.float32)
        offsets = self.means - self._centre
        constants = -0.5 * (offsets**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=2)
        constants += np.log(self.weights, out=np.full_like(self.weights, -1e30), where=self.weights > 0)
        rows = np.zeros((count, -(-gaussians // _LANES) * _LANES, 1 + 2 * size), np.float32)
        rows[:, gaussians:, 0] = -1e30
        rows[:, :gaussians] = np.dstack([constants, offsets / self.variances, -0.5 / self.variances])
        self._tiles = np.ascontiguousarray(rows.reshape(count, -1, _LANES, 1 + 2 * size).swapaxes(2, 3))

    def _products(
        self, frames: np.ndarray, tiles: np.ndarray, first: int
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each group of frames: where it starts, its terms, and log(w N(x)) as (frames, mixtures, Gaussians)."""
        frames = np.ascontiguousarray(frames, np.float32)
        logs = np.empty((_FRAMES, *tiles.shape[:2], _LANES), np.float32)
        by_tile, by_frame = logs.transpose(1, 2, 0, 3), logs.reshape(_FRAMES, len(tiles), -1)
        # BLAS rounds by a product's shape and a row's place in it, so each frame of a stream has its fixed place.
        for top in range(-(first % _FRAMES), len(frames), _FRAMES):
            start = max(top, 0)
            group = frames[start : top + _FRAMES]
            terms = _terms(group, self._centre, start - top)
            np.matmul(terms, tiles, out=by_tile)
            used = slice(start - top, start - top + len(group))
            yield start, terms[used], by_frame[used]

    def log_likelihoods(self, frames: np.ndarray, first: int = 0) -> np.ndarray:
        """(frames, d) -> (frames, mixtures): Dumouchel's equation 1.

        Where a stream is scored in blocks, `first` counts its earlier frames. Any blocks then give the same bits.
        """
        result = np.empty((len(frames), len(self._tiles)), np.float32)
        for start, _, logs in self._products(frames, self._tiles, first):
            _log_sums(logs, result[start:])
        return result

    def statistics(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each Gaussian of the first mixture, the number, mean and variance of the frames that it accounts for."""
        size = frames.shape[1]
        sums = np.zeros((self.weights.shape[1], 1 + 2 * size), np.float32)
        for _, terms, logs in self._products(frames, self._tiles[:1], 0):
            _add_statistics(terms, logs, sums)
        moments = sums[:, 1:] / np.maximum(sums[:, :1], 1e-10)
        return sums[:, 0], moments[:, :size] + self._centre, moments[:, size:] - moments[:, :size] ** 2

    def adapt(self, frames: np.ndarray, relevance: float) -> tuple[np.ndarray, np.ndarray]:
        """The first mixture's means and variances after MAP adaptation, in which it counts as `relevance` frames."""
        counts, means, variances = self.statistics(frames)
        share = (counts / (counts + relevance))[:, None]
        shifts = means - self.means[0]
        mixed = self.variances[0] + share * (variances - self.variances[0] + (1 - share) * shifts**2)
        return self.means[0] + share * shifts, mixed
