"""Each step's cues: how much of the sound is the cabin's own, and how it differs between the microphones.

A row is `OWN`, `ECHO`, `PAIRED`, `TIMED`, and with several microphones the number of bins that count in each band.
For each microphone after the driver's, `PARTS` sums over those bins follow, band by band: the real and imaginary part
of its phase lag, and its level, against the driver's; and the coherence of their noise, times the number of all bins
that count.
"""

import msgspec
import numpy as np
import rocket_fft  # noqa: F401 - lets Numba compile np.fft

from carmood.channels.echo import EMPHASIS, SIZE
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.sound.jit import kernel

#: The shares of the spectrum in which the cabin's own sound stands out, and in which the echo is over the noise.
OWN, ECHO = 0, 1
#: The share of the microphones after the driver's that can be compared with it, and 1 if their skew is known.
PAIRED, TIMED, HEAD = 2, 3, 4
#: Bands of 100 Hz, from 200 to 6600 Hz.
BANDS, BAND_BINS, FIRST_BIN = 64, 4, 8
USED, PARTS = BANDS * BAND_BINS, 4
HERTZ = (FIRST_BIN + BAND_BINS * np.arange(BANDS) + (BAND_BINS - 1) / 2) * RATE / SIZE
RADIANS = 2 * np.pi * HERTZ / RATE
#: A bin counts if its power is so many times the noise's, and the doubted echo's.
OVER_NOISE, OVER_DOUBT = 8.0, 6.0
#: The share of the cancelled echo that distortion may leave, in its own bin, in its neighbours, and in all.
LEAK, SPREAD, WIDE = 0.1, 0.02, 0.005
#: A step that holds less than this share of the cancelled echo's power may be all distortion.
RESIDUE = 0.1
#: Undoes the emphasis above 500 Hz.
_LOUDNESS = (1 / (20.0**2 + (FIRST_BIN + np.arange(USED)) ** 2)).astype(np.float32)
#: A step holds only noise if less of its spectrum than this stands out.
QUIET = 0.03
#: A bin holds only noise if its smoothed power, and the echo's, are under so many times the noise's.
PLAIN = 2.0
#: Steps over which the noise is first measured.
SETTLING = 8
#: Scaled to give the power that an unwindowed step would.
_WINDOW = (np.hanning(SIZE + 1)[:-1] * np.sqrt(4 / 3)).astype(np.float32)


class CueState(msgspec.Struct):
    #: (microphones + 1, SIZE + 1) the last samples of each microphone, and of the echo taken from the first.
    recent: np.ndarray
    #: (microphones + 1, 2, USED) each microphone's smoothed power and its noise's; the last doubt, and the fading echo.
    powers: np.ndarray
    #: (microphones,) steps since digital silence.
    ages: np.ndarray
    #: (microphones, BANDS + 1) the fading sum of the noise's phase agreement with the first, and of the steps in it.
    coherences: np.ndarray
    #: (microphones, 3, USED) the sums of its phase lag's real and imaginary part in bins of noise, and their number.
    phasors: np.ndarray


def diffuse(gaps: np.ndarray) -> np.ndarray:
    """(gaps, BANDS) the mean of the unit phasor between microphones so many samples apart, in sound from all sides."""
    coherence = np.sinc(np.outer(gaps, RADIANS) / np.pi)
    return coherence * (np.pi / 4 + (1 - np.pi / 4) * coherence**4)


def width(microphones: int) -> int:
    return HEAD + (BANDS * (1 + PARTS * (microphones - 1)) if microphones > 1 else 0)


class Cues:
    def __init__(self, microphones: int, state: CueState | None = None) -> None:
        sums = (microphones, BANDS + 1), (microphones, 3, USED)
        shapes = (microphones + 1, SIZE + 1), (microphones + 1, 2, USED), microphones, *sums
        self.state = state or CueState(*(np.zeros(shape, np.float32) for shape in shapes))

    def restart(self, microphone: int) -> None:
        """Measure this microphone's noise anew."""
        self.state.ages[microphone] = self.state.phasors[microphone] = 0

    def take_noise(self, microphone: int, steps: int) -> np.ndarray | None:
        """(3, BANDS) the sums of `phasors`, once they hold as much noise as so many steps would."""
        sums = self.state.phasors[microphone]
        if sums[2].mean() < steps:
            return None
        bands, sums[:] = sums.reshape(3, BANDS, BAND_BINS).sum(axis=2), 0
        return bands

    def __call__(self, heard: np.ndarray, cleaned: np.ndarray, doubt: np.ndarray, skews: np.ndarray) -> np.ndarray:
        """The microphones before and after the canceller, the driver's first, and its doubt -> (steps, width).

        `skews` are the samples by which each comes late, or NaN for one that cannot be compared.
        """
        cues = np.zeros((len(doubt), width(len(cleaned))), np.float32)
        _measure(heard, cleaned, doubt, skews, cues, *msgspec.structs.astuple(self.state))
        return cues


@kernel
def _spectrum(recent: np.ndarray, samples: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    """Move `samples` into `recent`, and write the real part, imaginary part and power of the used bins."""
    for i in range(STEP + 1):
        recent[i] = recent[STEP + i]
    loudest = np.float32(0)
    for i in range(STEP):
        recent[STEP + 1 + i] = samples[i]
    for i in range(SIZE):
        block[i] = (recent[i + 1] - np.float32(EMPHASIS) * recent[i]) * _WINDOW[i]
        loudest += abs(block[i])
    if loudest < 1e-9:
        out[:] = 0
        return
    bins = np.fft.rfft(block)[FIRST_BIN:]
    for k in range(USED):
        real, imag = bins[k].real, bins[k].imag
        out[0, k], out[1, k], out[2, k] = real, imag, real * real + imag * imag


@kernel
def _follow_noise(power: np.ndarray, smooth: np.ndarray, noise: np.ndarray, age: float) -> None:
    """The first sound is taken for the noise. Then the estimate falls quickly, and rises by 5 dB a second at most."""
    if age <= SETTLING:
        for k in range(USED):
            smooth[k] = noise[k] = noise[k] + (power[k] + np.float32(1e-14) - noise[k]) / max(age - 1, 1)
        return
    for k in range(USED):
        smooth[k] = np.float32(0.7) * smooth[k] + np.float32(0.3) * power[k] + np.float32(1e-14)
        noise[k] = min(noise[k] + np.float32(0.1) * (smooth[k] - noise[k]), np.float32(1.023) * noise[k])


@kernel
def _advance(spectrum: np.ndarray, samples: float) -> None:
    angle = 2 * np.pi * samples / SIZE
    turn, further = np.exp(1j * angle * FIRST_BIN), np.exp(1j * angle)
    for k in range(USED):
        turned, turn = complex(spectrum[0, k], spectrum[1, k]) * turn, turn * further
        spectrum[0, k], spectrum[1, k] = turned.real, turned.imag


@kernel
def _follow_coherence(driver: np.ndarray, other: np.ndarray, sums: np.ndarray) -> None:
    for band in range(BANDS):
        total = np.float32(1e-9)
        for k in range(band * BAND_BINS, (band + 1) * BAND_BINS):
            size = np.sqrt(driver[2, k]) * np.sqrt(other[2, k]) + np.float32(1e-15)
            total += (driver[0, k] * other[0, k] + driver[1, k] * other[1, k]) / size
        sums[band] = np.float32(0.998) * sums[band] + total / BAND_BINS
    sums[-1] = 0.998 * sums[-1] + 1


@kernel
def _add_phasors(driver: np.ndarray, other: np.ndarray, chosen: np.ndarray, sums: np.ndarray) -> None:
    for k in range(USED):
        scale = chosen[k] / (np.sqrt(driver[2, k]) * np.sqrt(other[2, k]) + np.float32(1e-15))
        sums[0, k] += (driver[0, k] * other[0, k] + driver[1, k] * other[1, k]) * scale
        sums[1, k] += (driver[1, k] * other[0, k] - driver[0, k] * other[1, k]) * scale
        sums[2, k] += chosen[k]


@kernel
def _compare(driver: np.ndarray, other: np.ndarray, counted: np.ndarray, gain: float, sums: np.ndarray) -> None:
    """Add each counted bin's phase lag and level (natural log of the power, less `gain`) to its band."""
    for k in range(USED):
        if counted[k] and driver[2, k] > 1e-15 and other[2, k] > 1e-15:
            band, scale = k // BAND_BINS, np.float32(1) / (np.sqrt(driver[2, k]) * np.sqrt(other[2, k]))
            sums[band] += (driver[0, k] * other[0, k] + driver[1, k] * other[1, k]) * scale
            sums[BANDS + band] += (driver[1, k] * other[0, k] - driver[0, k] * other[1, k]) * scale
            sums[2 * BANDS + band] += np.log(other[2, k] / driver[2, k]) - gain


@kernel
def _measure(
    heard: np.ndarray,
    cleaned: np.ndarray,
    doubt: np.ndarray,
    skews: np.ndarray,
    cues: np.ndarray,
    recent: np.ndarray,
    powers: np.ndarray,
    ages: np.ndarray,
    coherences: np.ndarray,
    phasors: np.ndarray,
) -> None:
    microphones = len(cleaned)
    spectra, block = np.empty((microphones + 1, 3, USED), np.float32), np.empty(SIZE, np.float32)
    counted, noise, doubted, echo = np.empty(USED, np.bool_), powers[0, 1], powers[-1, 0], powers[-1, 1]
    bar, plain, gains = np.empty(USED, np.float32), np.empty(USED, np.float32), np.empty(microphones, np.float32)
    for step in range(len(cues)):
        first, last, row = step * STEP, (step + 1) * STEP, cues[step]
        for index in range(microphones):
            _spectrum(recent[index], cleaned[index, first:last], block, spectra[index])
            ages[index] = min(ages[index], SETTLING) + 1 if spectra[index, 2, 0] > 0 else 0
            if ages[index]:
                _follow_noise(spectra[index, 2], powers[index, 0], powers[index, 1], ages[index])
        _spectrum(recent[-1], heard[0, first:last] - cleaned[0, first:last], block, spectra[-1])
        for k in range(USED):
            echo[k] = max(spectra[-1, 2, k], np.float32(0.5) * echo[k], np.float32(1e-20))
        wide = np.float32(WIDE) * echo.mean()
        for start in range(0, USED, 32):
            spread = np.float32(SPREAD) * echo[start : start + 32].mean() + wide
            for k in range(start, start + 32):
                now = doubt[step, FIRST_BIN + k]
                left = np.float32(OVER_DOUBT) * max(now, doubted[k]) + np.float32(LEAK) * echo[k] + spread
                doubted[k], floor = now, np.float32(OVER_NOISE) * noise[k] + np.float32(1e-13)
                bar[k] = floor + left
                counted[k] = spectra[0, 2, k] > bar[k]
                row[OWN] += np.float32(counted[k]) / USED
                row[ECHO] += np.float32(left + echo[k] > floor) / USED
                plain[k] = max(powers[0, 0, k], left + echo[k]) < np.float32(PLAIN) * noise[k]
        for index in range(1, microphones if ages[0] else 0):
            _add_phasors(spectra[0], spectra[index], plain, phasors[index])
            if np.isnan(skews[index]):
                coherences[index] = spectra[index] = 0
                continue
            if skews[index]:
                _advance(spectra[index], skews[index])
            if row[OWN] + row[ECHO] < QUIET:
                _follow_coherence(spectra[0], spectra[index], coherences[index])
        if (spectra[0, 2] * _LOUDNESS).sum() < RESIDUE * (echo * _LOUDNESS).sum():
            row[OWN] = 0
        if microphones == 1 or not row[OWN]:
            continue
        for index in range(1, microphones):
            # Road noise is about as loud everywhere, so its levels differ as the microphones' gains do.
            gains[index] = np.log((powers[index, 1, :128:4] + 1e-14) / (noise[:128:4] + 1e-14)).mean()
            # Bins chosen by one microphone alone would make every voice seem nearer to it.
            counted |= spectra[index, 2] > np.exp(gains[index]) * bar
        for k in range(USED):
            row[HEAD + k // BAND_BINS] += counted[k]
        for index in range(1, microphones):
            sums, coherence = row[HEAD + BANDS * (1 + PARTS * (index - 1)) :], coherences[index]
            _compare(spectra[0], spectra[index], counted, gains[index], sums)
            sums[3 * BANDS : 4 * BANDS] = coherence[:-1] * np.float32(counted.sum() / (coherence[-1] + 1))
