"""Which of several channels to listen to, when nobody has said what they are.

Every microphone in a cabin hears the same talk, so one of them is enough. A sum would cancel a channel of opposite
polarity, and would add an array's playback channel to the driver's voice.
"""

import msgspec
import numpy as np

from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.sound.jit import kernel

#: Mean squares of digital silence, and of an input that has nothing on it (-70 dBFS).
SILENT, EMPTY = 1e-10, 1e-7
#: A channel is dead if it is 30 dB under the loudest, and either empty, or under -50 dBFS and as steady as hiss or hum.
FAINT, HUM, STEADY = 1e-3, 1e-5, 1.5
#: Steps of digital silence, beside a live channel, that no open microphone has.
GAP = 10
#: Playback leads its echo by more than sound takes between two microphones, and is 15 dB cleaner.
LEAD_S, CLEANER = 0.004, 30.0
#: Channels are compared every so many steps, over so many.
EVERY, SPAN = 12, 36
MAX_LAG = RATE // 4
_PEAK, _MEAN, _FLOOR, _SILENCE, _GAPPED, _PLAYBACK, _LEAD = range(7)


def lead(first: np.ndarray, second: np.ndarray) -> float | None:
    """The seconds by which the sound in `first` comes before the same sound in `second`, or None if they share none."""
    size = 1 << (len(first) + MAX_LAG - 1).bit_length()
    taper = np.interp(np.arange(len(first) - 1), [0, STEP, len(first) - STEP, len(first)], [0, 1, 1, 0])
    one, other = (np.fft.rfft(np.diff(each) * taper, size) for each in (first, second))
    cross = other * one.conj()
    likeness = np.abs(np.roll(np.fft.irfft(cross / (np.abs(cross) + 1e-20)), MAX_LAG)[: 2 * MAX_LAG])
    return (int(likeness.argmax()) - MAX_LAG) / RATE if likeness.max() > 10 / np.sqrt(size) else None


class ChoiceState(msgspec.Struct):
    #: (channels, 7) the recent peak, mean and floor of a step's power, steps of silence, two flags, the last lead.
    levels: np.ndarray
    #: (channels, SPAN * STEP) a ring of the last samples.
    recent: np.ndarray
    steps: int = 0


class Choice:
    """Follows the first channel that behaves like an open microphone, and finds the channels that hold playback."""

    def __init__(self, channels: int, state: ChoiceState | None = None) -> None:
        self.state = state or ChoiceState(np.zeros((channels, 7)), np.zeros((channels, SPAN * STEP), np.float32))

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """(steps * STEP, channels) -> (3, steps * STEP): the microphone, and two playback channels or zeros."""
        state, start = self.state, 0
        chosen = np.zeros((3, len(block)), np.float32)
        while start < len(block):
            piece = np.ascontiguousarray(block[start : start + (EVERY - state.steps % EVERY) * STEP])
            end, place = start + len(piece), state.steps % SPAN * STEP
            channel = _choose(piece, state.levels, state.steps, chosen[0, start:end])
            playback = np.flatnonzero(state.levels[:, _PLAYBACK])[:2]
            chosen[1 : 1 + len(playback), start:end] = piece.T[playback]
            state.recent[:, place : place + len(piece)] = piece.T
            state.steps, start = state.steps + len(piece) // STEP, end
            if state.steps % EVERY == 0:
                self._find_playback(channel)
        return chosen

    def _find_playback(self, channel: int) -> None:
        levels = self.state.levels
        clean = (levels[:, _PEAK] + SILENT) / (levels[:, _FLOOR] + SILENT)
        for other in range(len(levels)):
            source, echo = (other, channel) if clean[other] > clean[channel] else (channel, other)
            if clean[source] > CLEANER * clean[echo] and not levels[[source, echo], _PLAYBACK].any():
                pair = np.roll(self.state.recent[[source, echo]], -(self.state.steps % SPAN) * STEP, axis=1)
                before, now = levels[other, _LEAD], (lead(*pair) if pair[0].any() else None) or 0.0
                # A microphone taken for playback would cancel the driver, so the same lead must be found twice.
                levels[source, _PLAYBACK] = min(before, now) > LEAD_S and abs(now - before) < 0.015
                levels[other, _LEAD] = now


class Mono:
    """The chosen channel of a stream in blocks of any length. Samples short of a step wait for the next block."""

    def __init__(self, channels: int) -> None:
        self._choice = Choice(channels)
        self._waiting = np.zeros((0, channels), np.float32)

    def __call__(self, block: np.ndarray, *, last: bool = False) -> np.ndarray:
        """(frames, channels) float32 -> samples. With `last`, nothing is held back."""
        block = np.concatenate((self._waiting, block))
        ready = len(block) if last else len(block) // STEP * STEP
        self._waiting = block[ready:]
        return self._choice(np.pad(block[:ready], ((0, -ready % STEP), (0, 0))))[0, :ready]


@kernel
def _choose(block: np.ndarray, levels: np.ndarray, age: int, chosen: np.ndarray) -> int:
    """Copy each step of the best channel to `chosen`, and return the last step's channel."""
    best = 0
    powers, ranks = np.empty(len(levels)), np.empty(len(levels))
    for step in range(len(block) // STEP):
        samples, loudest = block[step * STEP : (step + 1) * STEP], 0.0
        for channel in range(len(levels)):
            own = levels[channel]
            total = squares = 0.0
            for i in range(STEP):
                value = np.float64(samples[i, channel])
                total, squares = total + value, squares + value * value
            power = powers[channel] = max(squares / STEP - (total / STEP) ** 2, 0.0) + 1e-20
            own[_PEAK] = max(min(power, 1.0), 0.99 * own[_PEAK])
            own[_MEAN] += (power - own[_MEAN]) * max(1 / (age + step + 1), 0.01)
            own[_FLOOR] = min(power, 1.002 * own[_FLOOR] + 1e-14) if age + step else power
            loudest = max(loudest, own[_PEAK])
        live = 0.0
        for channel in range(len(levels)):
            own, silent = levels[channel], powers[channel] < SILENT
            faint = (own[_PEAK] < FAINT * loudest) & (own[_PEAK] < max(EMPTY, min(HUM, STEADY * own[_MEAN])))
            dead = faint | (own[_PEAK] < SILENT) | (silent & (own[_SILENCE] >= GAP))
            ranks[channel] = 4 * own[_PLAYBACK] + 2 * dead + own[_GAPPED]
            if ranks[channel] < 2 and not silent:
                live = 1.0
        best = int(ranks.argmin())
        for channel in range(len(levels)):
            own = levels[channel]
            own[_SILENCE] = own[_SILENCE] + live if powers[channel] < SILENT else 0
            if own[_SILENCE] >= GAP:
                own[_GAPPED] = 1
        for i in range(STEP):
            chosen[step * STEP + i] = samples[i, best]
    return best
