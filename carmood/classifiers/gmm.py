"""Gaussian mixtures with diagonal covariances: likelihoods, sufficient statistics and MAP adaptation.

log(w N(x)) is linear in (1, x, x^2), so the Gaussians of all mixtures are scored by one matrix product.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from carmood.bundle import Part
from carmood.sound.jit import kernel

#: The product is made in tiles of this many frames and Gaussians, whose sums stay in vector registers.
_FRAMES = 6
_LANES = 32
#: A Gaussian with a smaller share of a frame is left out of the statistics.
_LEAST_SHARE = 1e-4


@intrinsic
def _multiply_tile(_: Any, terms: Any, tile: Any, out: Any, column: Any) -> Any:
    """out[:, column : column + _LANES] = terms (_FRAMES, n) @ tile (n, _LANES), all contiguous float32.

    LLVM will not keep a tile in registers for a plain loop, and BLAS repacks the weights at every call. The vectors
    here are LLVM's own, which it maps to AVX or NEON.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, result = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3))
        width = _LANES if "+avx512f" in context.codegen().magic_tuple()[2] else _LANES // 2
        vector = ir.VectorType(ir.FloatType(), width)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
        depth, stride = builder.extract_value(left.shape, 1), builder.extract_value(result.shape, 1)
        integer = depth.type

        def address(array: Any, row: Any, row_length: Any, offset: Any, kind: Any) -> Any:
            element = builder.gep(array.data, [builder.add(builder.mul(row, row_length), offset)])
            return builder.bitcast(element, kind.as_pointer())

        for lane in map(integer, range(0, _LANES, width)):
            sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in range(_FRAMES)]
            with cgutils.for_range(builder, depth) as loop:
                weights = builder.load(address(right, loop.index, integer(_LANES), lane, vector), align=4)
                for frame, total in enumerate(sums):
                    term = builder.load(address(left, integer(frame), depth, loop.index, ir.FloatType()))
                    spread = builder.insert_element(ir.Constant(vector, None), term, ir.IntType(32)(0))
                    spread = builder.shuffle_vector(spread, spread, first_lane)
                    product = builder.fmul(spread, weights, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            for frame, total in enumerate(sums):
                target = address(result, integer(frame), stride, builder.add(arguments[3], lane), vector)
                builder.store(builder.load(total), target, align=4)

    return types.void(terms, tile, out, types.intp), generate


@kernel
def _terms(frames: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(frames, d) -> (groups, _FRAMES, 1 + 2 d): one, x and x^2 about `centre`, the last group padded with zeros."""
    count, size = frames.shape
    terms = np.zeros(((count + _FRAMES - 1) // _FRAMES, _FRAMES, 1 + 2 * size), np.float32)
    for frame in range(count):
        row = terms[frame // _FRAMES, frame % _FRAMES]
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
def _log_likelihoods(frames: np.ndarray, centre: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    terms = _terms(frames, centre)
    result = np.empty((len(frames), len(tiles)), np.float32)
    logs = np.empty((_FRAMES, tiles.shape[1] * _LANES), np.float32)
    for mixture in range(len(tiles)):
        for group in range(len(terms)):
            for tile in range(tiles.shape[1]):
                _multiply_tile(terms[group], tiles[mixture, tile], logs, tile * _LANES)  # type: ignore[call-arg]
            for row in range(min(_FRAMES, len(frames) - group * _FRAMES)):
                peak, total = _exponentiate(logs[row])
                result[group * _FRAMES + row, mixture] = peak + np.log(total)
    return result


@kernel
def _statistics(frames: np.ndarray, centre: np.ndarray, tiles: np.ndarray, sums: np.ndarray) -> None:
    """Add each frame's terms to the `sums` (Gaussians, 1 + 2 d) of one mixture, by each Gaussian's share of it."""
    terms = _terms(frames, centre)
    logs = np.empty((_FRAMES, len(tiles) * _LANES), np.float32)
    sharing = np.empty(len(sums) + 1, np.uint32)
    for group in range(len(terms)):
        for tile in range(len(tiles)):
            _multiply_tile(terms[group], tiles[tile], logs, tile * _LANES)  # type: ignore[call-arg]
        for row in range(min(_FRAMES, len(frames) - group * _FRAMES)):
            shares, term = logs[row], terms[group, row]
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
        tiles = rows.reshape(count, -1, _LANES, 1 + 2 * size).swapaxes(2, 3)
        # A vector load that straddles two cache lines costs double.
        memory = np.empty(tiles.size + 16, np.float32)
        self._tiles = memory[-memory.ctypes.data % 64 // 4 :][: tiles.size].reshape(tiles.shape)
        self._tiles[:] = tiles

    def log_likelihoods(self, frames: np.ndarray) -> np.ndarray:
        """(frames, d) -> (frames, mixtures): Dumouchel's equation 1."""
        return _log_likelihoods(np.ascontiguousarray(frames, np.float32), self._centre, self._tiles)

    def statistics(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each Gaussian of the first mixture, the number, mean and variance of the frames that it accounts for."""
        size = frames.shape[1]
        sums = np.zeros((self.weights.shape[1], 1 + 2 * size), np.float32)
        _statistics(np.ascontiguousarray(frames, np.float32), self._centre, self._tiles[0], sums)
        moments = sums[:, 1:] / np.maximum(sums[:, :1], 1e-10)
        return sums[:, 0], moments[:, :size] + self._centre, moments[:, size:] - moments[:, :size] ** 2

    def adapt(self, frames: np.ndarray, relevance: float) -> tuple[np.ndarray, np.ndarray]:
        """The first mixture's means and variances after MAP adaptation, in which it counts as `relevance` frames."""
        counts, means, variances = self.statistics(frames)
        share = (counts / (counts + relevance))[:, None]
        shifts = means - self.means[0]
        mixed = self.variances[0] + share * (variances - self.variances[0] + (1 - share) * shifts**2)
        return self.means[0] + share * shifts, mixed
