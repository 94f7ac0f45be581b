"""Pitch and the first two formants, from Praat, on the frames of an utterance."""

import numpy as np
import parselmouth

from carmood.sound import HOP, RATE, WINDOW
from carmood.sound.lowpass import decimate, low_pass

PITCH_FLOOR_HZ = 75.0
PITCH_CEILING_HZ = 600.0
#: Formants are measured on every fifth frame, which puts at least one in the shortest syllable.
FORMANT_EVERY = 5

# Praat's time grows with the rate, so each analysis gets the least band that it needs.
_PITCH_STEP, _PITCH_TAPS = 10, low_pass(700, 127)
_FORMANT_STEP, _FORMANT_TAPS = 2, low_pass(3900, 47)
#: Above Praat's usual 0.45, because noise in so narrow a band looks more periodic.
_VOICING = 0.55
#: Praat's pitch window is three of the longest periods; its Gaussian formant window, twice the nominal length.
_PITCH_SPAN = round(3 * RATE / PITCH_FLOOR_HZ)
_FORMANT_SPAN = 640
#: Frames after a stretch that its contours depend on.
CONTEXT = 2


def _centre(frame: int) -> int:
    return (frame + 1) * HOP - WINDOW // 2


def contours(samples: np.ndarray, start: int, stop: int) -> np.ndarray:
    """(stop - start, 3) in Hz: pitch, F1 and F2 of these frames. NaN where unvoiced or not measured."""
    result = np.full((stop - start, 3), np.nan)
    result[:, 0] = _pitch(samples, start, stop)
    voiced = np.flatnonzero(result[:, 0] > 0)
    measured = voiced[(voiced + start) % FORMANT_EVERY == 0]
    if len(measured):
        result[measured, 1:] = _formants(samples, measured + start)
    return result


def _pitch(samples: np.ndarray, start: int, stop: int) -> np.ndarray:
    # Praat centres its frames in the sound. Half a hop to spare keeps their number clear of rounding.
    span = (stop - start - 1) * HOP + _PITCH_SPAN + HOP // 2
    first = _centre(start) - _PITCH_SPAN // 2 - HOP // 4
    sound = parselmouth.Sound(
        decimate(samples, _PITCH_TAPS, first, span // _PITCH_STEP, _PITCH_STEP), RATE / _PITCH_STEP
    )
    pitch = sound.to_pitch_ac(
        HOP / RATE,
        PITCH_FLOOR_HZ,
        max_number_of_candidates=8,
        voicing_threshold=_VOICING,
        pitch_ceiling=PITCH_CEILING_HZ,
    )
    hertz = pitch.selected_array["frequency"]
    return np.where(hertz > 0, hertz, np.nan)


def _formants(samples: np.ndarray, frames: np.ndarray) -> list[list[float]]:
    """The frames' windows are laid end to end, so that one call analyses them and nothing between."""
    length = _FORMANT_SPAN // _FORMANT_STEP
    starts = _centre(0) + frames * HOP - _FORMANT_SPAN // 2
    windows = [decimate(samples, _FORMANT_TAPS, start, length, _FORMANT_STEP) for start in starts]
    margin = np.zeros(4, np.float32)
    sound = parselmouth.Sound(np.concatenate([margin, *windows, margin]), RATE / _FORMANT_STEP)
    seconds = _FORMANT_SPAN / RATE
    # With the ceiling at half the rate, Praat does not resample.
    tracks = sound.to_formant_burg(seconds, 4, RATE / _FORMANT_STEP / 2, seconds / 2)
    return [[tracks.get_value_at_time(number, time) for number in (1, 2)] for time in tracks.xs()]
