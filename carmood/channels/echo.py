"""A linear echo canceller: a partitioned-block Kalman filter in the frequency domain (overlap-save).

It only subtracts a filtered reference, so it cannot damage a voice. It also says how much echo it may have left.
"""

import msgspec
import numpy as np
import rocket_fft  # noqa: F401 - lets Numba compile np.fft

from carmood.sound.detector import STEP
from carmood.sound.jit import kernel

SIZE, BINS = 2 * STEP, STEP + 1
#: Steps of echo that the filter spans: up to 240 ms of delay, and the cabin's reverberation.
PARTITIONS = 15
#: A reference under this mean square (-80 dBFS) is silent.
SILENCE = 1e-8
#: Whitens speech and rumble, which would leak into all bins through the rectangular window.
EMPHASIS = 0.95
#: The share of the echo path's power that may change in one step.
DRIFT = 1e-4
#: No partition can echo more than the microphone hears. This is the margin on that bound, for uneven spectra.
HEADROOM = 1.0
#: The error's coherence with the reference, in multiples of chance, above which the echo path has changed.
CHANGED = 2.5
#: A filter that predicts so many times the energy that the microphone hears is stale.
STALE = 6.0
#: Where two clocks differ, the echo's delay creeps. The shares of its error that go to the delay and to its speed.
CREEP = 0.15, 0.01
#: The fastest creep, in samples a step: 600 ppm.
MAX_CREEP = 0.2
_UNKNOWN, _TINY = np.float32(1e12), np.float32(1e-20)


class EchoState(msgspec.Struct):
    """A row is one partition of one reference channel. Spectra have their real and imaginary parts on axis -2."""

    #: (references, SIZE) the last two steps, emphasised.
    played: np.ndarray
    #: (rows, 3, BINS) a ring of the reference's spectra, each with its power as the third part.
    spectra: np.ndarray
    #: (rows,) a ring of the reference's smoothed energy, one step older than the spectrum.
    energies: np.ndarray
    #: (microphones, rows, 5, BINS) the filter, its variance, and the error's smoothed correlation with the reference.
    paths: np.ndarray
    #: (microphones, rows) the power that this correlation would have by chance.
    chance: np.ndarray
    #: (microphones, BINS) the error's smoothed power.
    errors: np.ndarray
    #: (microphones + references, 3) the last sample, the smoothed energy, and the last sample of the echo.
    memory: np.ndarray
    #: (microphones, 2) the creep in samples a step, and the samples by which the filter has yet to follow it.
    creep: np.ndarray
    #: Steps filtered, and steps for which the reference has been silent.
    counts: np.ndarray


def new_state(microphones: int, references: int) -> EchoState:
    rows = references * PARTITIONS
    paths = np.zeros((microphones, rows, 5, BINS), np.float32)
    paths[:, :, 2] = _UNKNOWN
    shapes = (references, SIZE), (rows, 3, BINS), (rows,), (microphones, rows), (microphones, BINS)
    played, spectra, energies, chance, errors = (np.zeros(shape, np.float32) for shape in shapes)
    memory = np.zeros((microphones + references, 3), np.float32)
    creep = np.zeros((microphones, 2), np.float32)
    return EchoState(played, spectra, energies, paths, chance, errors, memory, creep, np.array([0, PARTITIONS + 1]))


class Canceller:
    """Takes the loudspeakers' echo out of each microphone. It does no work while the reference is silent."""

    def __init__(self, microphones: int, references: int, state: EchoState | None = None) -> None:
        self.state = state or new_state(microphones, references)

    def restart(self, microphones: int | slice) -> None:
        """Forget the way from the loudspeakers to these microphones."""
        self.state.paths[microphones] = self.state.chance[microphones] = self.state.creep[microphones] = 0
        self.state.paths[microphones, :, 2] = _UNKNOWN

    def __call__(self, heard: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(microphones, steps * STEP) and (references, steps * STEP) -> the microphones without their echo, and doubt.

        Doubt (steps, BINS) is the power of the echo that the filter may have missed at the first microphone, as an
        unwindowed transform of one emphasised step shows it.
        """
        return _cancel(heard, reference, *msgspec.structs.astuple(self.state))


@kernel
def _emphasise(samples: np.ndarray, memory: np.ndarray, out: np.ndarray) -> None:
    out[0] = samples[0] - np.float32(EMPHASIS) * memory[0]
    for i in range(1, STEP):
        out[i] = samples[i] - np.float32(EMPHASIS) * samples[i - 1]
    memory[0], memory[1] = samples[-1], np.float32(0.8) * memory[1] + _energy(out) + _TINY


@kernel
def _energy(samples: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(samples)):
        total += samples[i] * samples[i]
    return total


@kernel
def _split(spectrum: np.ndarray, parts: np.ndarray) -> None:
    for k in range(BINS):
        parts[0, k], parts[1, k] = spectrum[k].real, spectrum[k].imag


@kernel
def _samples(parts: np.ndarray) -> np.ndarray:
    spectrum = np.empty(BINS, np.complex64)
    for k in range(BINS):
        spectrum[k] = complex(parts[0, k], parts[1, k])
    return np.fft.irfft(spectrum)


@kernel
def _predict(path: np.ndarray, x: np.ndarray, bound: np.float32, sums: np.ndarray) -> None:
    """Add W X and P |X|^2 to `sums`, with P held under `bound`."""
    for k in range(BINS):
        real, imag, variance = path[0, k], path[1, k], min(path[2, k], bound)
        path[2, k] = variance
        sums[0, k] += real * x[0, k] - imag * x[1, k]
        sums[1, k] += real * x[1, k] + imag * x[0, k]
        sums[2, k] += variance * x[2, k]


@kernel
def _correct(path: np.ndarray, x: np.ndarray, error: np.ndarray) -> tuple[np.float32, np.float32]:
    """W += G conj(X) E and P *= 1 - G |X|^2 / 2, where G = P error[2]. error[3] whitens conj(X) E.

    Returns the powers of that whitened product, smoothed and as it is now.
    """
    smoothed = now = np.float32(0)
    for k in range(BINS):
        real = x[0, k] * error[0, k] + x[1, k] * error[1, k]
        imag = x[0, k] * error[1, k] - x[1, k] * error[0, k]
        gain = path[2, k] * error[2, k]
        a, b = path[0, k] + gain * real, path[1, k] + gain * imag
        path[0, k], path[1, k] = a, b
        path[2, k] = path[2, k] * (np.float32(1) - np.float32(0.5) * gain * x[2, k]) + (
            np.float32(DRIFT) * (a * a + b * b) + _TINY
        )
        real, imag = real * error[3, k], imag * error[3, k]
        # The offset keeps a long decay out of the slow subnormal numbers.
        c, d = (
            np.float32(0.95) * path[3, k] + real + np.float32(1e-9),
            np.float32(0.95) * path[4, k] + imag + np.float32(1e-9),
        )
        path[3, k], path[4, k] = c, d
        smoothed += c * c + d * d
        now += real * real + imag * imag
    return smoothed, now


@kernel
def _forget(
    paths: np.ndarray, spectra: np.ndarray, slots: np.ndarray, share: np.float32, echo: np.ndarray, sums: np.ndarray
) -> None:
    """Keep a share of a stale filter and of its echo. The filter's power becomes variance."""
    for i in range(STEP):
        echo[i] *= share
    for row in range(len(paths)):
        path, x = paths[row], spectra[slots[row]]
        for k in range(BINS):
            power = path[0, k] * path[0, k] + path[1, k] * path[1, k]
            path[0, k], path[1, k], path[2, k] = share * path[0, k], share * path[1, k], path[2, k] + power
            sums[2, k] += power * x[2, k]


@kernel
def _constrain(path: np.ndarray) -> None:
    """Cut a partition back to STEP taps, so that its convolution is not circular."""
    taps = _samples(path)
    taps[STEP:] = 0
    _split(np.fft.rfft(taps), path)


@kernel
def _follow_creep(paths: np.ndarray, echo: np.ndarray, error: np.ndarray, creep: np.ndarray) -> None:
    """An echo that comes d samples later than predicted leaves the error -j w d Y. Delay the filter to match."""
    along, length = np.float32(0), np.float32(1)
    for k in range(BINS):
        radians = np.float32(2 * np.pi / SIZE * k)
        along += radians * error[2, k] * (error[0, k] * echo[1, k] - error[1, k] * echo[0, k])
        length += radians * radians * error[2, k] * (echo[0, k] ** 2 + echo[1, k] ** 2)
    late = 2 * along / (length + BINS)
    creep[0] = min(max(np.float32(0.9995) * creep[0] + CREEP[1] * late, -MAX_CREEP), MAX_CREEP) + _TINY
    creep[1] += creep[0] + CREEP[0] * late
    if abs(creep[1]) > 0.02:
        turns, turn, further = np.empty((2, BINS), np.float32), 1 + 0j, np.exp(-2j * np.pi / SIZE * creep[1])
        for k in range(BINS):
            turns[0, k], turns[1, k], turn = turn.real, turn.imag, turn * further
        for path in paths:
            for k in range(BINS):
                real, imag, cos, sin = path[0, k], path[1, k], turns[0, k], turns[1, k]
                path[0, k], path[1, k] = real * cos - imag * sin, real * sin + imag * cos
        creep[1] = 0


@kernel
def _cancel(
    heard: np.ndarray,
    reference: np.ndarray,
    played: np.ndarray,
    spectra: np.ndarray,
    energies: np.ndarray,
    paths: np.ndarray,
    chance: np.ndarray,
    errors: np.ndarray,
    memory: np.ndarray,
    creep: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    microphones, rows = paths.shape[:2]
    cleaned, doubt = heard.copy(), np.zeros((heard.shape[1] // STEP, BINS), np.float32)
    sums, error = np.empty((3, BINS), np.float32), np.empty((4, BINS), np.float32)
    block, power, slots = np.zeros(SIZE, np.float32), np.empty(BINS, np.float32), np.empty(rows, np.int64)
    for step in range(len(doubt)):
        first, last = step * STEP, (step + 1) * STEP
        counts[1] += 1
        for channel in range(len(reference)):
            if _energy(reference[channel, first:last]) > SILENCE * STEP:
                counts[1] = 0
        if counts[1] > PARTITIONS:
            continue
        counts[0] += 1
        for row in range(rows):
            slots[row] = row - row % PARTITIONS + (counts[0] - row) % PARTITIONS
        for channel in range(len(reference)):
            slot, recent = slots[channel * PARTITIONS], played[channel]
            energies[slot] = memory[microphones + channel, 1]
            for i in range(STEP):
                recent[i] = recent[STEP + i]
            _emphasise(reference[channel, first:last], memory[microphones + channel], recent[STEP:])
            x = spectra[slot]
            _split(np.fft.rfft(recent), x)
            for k in range(BINS):
                x[2, k] = x[0, k] * x[0, k] + x[1, k] * x[1, k]
        power[:] = SILENCE
        for row in range(rows):
            for k in range(BINS):
                power[k] += spectra[row, 2, k] * np.float32(1 / rows)
        for microphone in range(microphones):
            own, kept, residue = paths[microphone], memory[microphone], block[STEP:]
            _emphasise(heard[microphone, first:last], kept, residue)
            sums[:] = 0
            for row in range(rows):
                bound = np.float32(HEADROOM) * kept[1] / (energies[slots[row]] + np.float32(SILENCE * STEP))
                _predict(own[row], spectra[slots[row]], bound + _TINY, sums)
            echo, out, tail = _samples(sums)[STEP:], cleaned[microphone, first:last], kept[2]
            if _energy(echo) > STALE * _energy(residue):
                _forget(own, spectra, slots, np.sqrt(_energy(residue) / _energy(echo)), echo, sums)
            for i in range(STEP):
                residue[i] -= echo[i]
                tail = np.float32(EMPHASIS) * tail + echo[i] + _TINY
                out[i] -= tail
            kept[2] = tail
            _split(np.fft.rfft(block), error)
            usual = errors[microphone]
            for k in range(BINS):
                now = error[0, k] * error[0, k] + error[1, k] * error[1, k]
                usual[k] = np.float32(0.5) * (usual[k] + now) + np.float32(1e-14)
                error[2, k] = np.float32(1) / (sums[2, k] + np.float32(2) * usual[k])
                error[3, k] = np.float32(1) / np.sqrt(usual[k] * power[k])
            for row in range(rows):
                path = own[row]
                smoothed, now = _correct(path, spectra[slots[row]], error)
                chance[microphone, row] = np.float32(0.95**2) * chance[microphone, row] + now + np.float32(1)
                if smoothed > CHANGED * chance[microphone, row]:
                    for k in range(BINS):
                        coherence = (path[3, k] ** 2 + path[4, k] ** 2) * np.float32(0.05**2)
                        path[2, k] = max(path[2, k], np.float32(8) * coherence * usual[k] / power[k])
                if (row + counts[0]) % 5 == 0:
                    _constrain(path)
            _follow_creep(own, sums, error, creep[microphone])
            if microphone == 0:
                for k in range(BINS):
                    doubt[step, k] = np.float32(0.5) * sums[2, k]
    return cleaned, doubt
