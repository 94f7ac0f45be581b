"""Which channels work, judged all the time, and which of them to listen to.

Every microphone in a cabin hears the same talk, so one of them is enough. A sum would cancel a channel of opposite
polarity, and would add an array's playback channel to the driver's voice.
"""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from carmood.channels.likeness import SPAN, Likeness, likeness
from carmood.messages import ChannelStatus
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.sound.jit import kernel
from carmood.sound.quality import clipped_share

#: Mean squares of digital silence, of an input that has nothing on it (-70 dBFS), and of the loudest hum (-50 dBFS).
SILENT, EMPTY, HUM = 1e-10, 1e-7, 1e-5
#: An input with no more than that on it is dead if it is 30 dB under the loudest.
FAINT = 1e-3
#: A step's power is steady within the first factor of its recent mean, and a sound begins above the second.
STEADY, ONSET = 1.6, 4.0
#: A microphone is deaf if it stays steady through so many steps in which a sound begins at another.
MISSED = 8
#: In steps: how long a fault must last, and how long the channel must then be sound, at least and at most.
GAP, PROBATION = 10, (50, 500)
#: Channels are compared every `EVERY` steps. After `TRIES` without news, only once in `TRIES` times.
EVERY, TRIES = 12, 8
#: In samples: sound crosses a cabin's microphones within the first, and its strongest reflection within the second.
CROSSING, LATE = RATE // 250, RATE // 125
#: Two leads are the same within so many samples, as the strongest path may be a reflection.
SAME = RATE // 64
#: Playback is 15 dB cleaner than its echo, or the echo has a tail of this size.
CLEANER, TAIL = 30.0, 2.0
#: A reference is clipped if this share of its samples lies at its peak, and unheard after so many steps without echo.
CLIPPED, UNHEARD = 0.03, 400

_STATUSES: tuple[ChannelStatus, ...] = "ok", "silent", "dead"
_STATUS, _POWER, _TREBLE, _STILL, _MISSED, _BAD, _PROBATION = range(7)


class Comparison(msgspec.Struct):
    """What has been found of one channel, against the microphone that is listened to."""

    status: ChannelStatus = "ok"
    playback: bool = False
    tries: int = 0
    #: Its last lead, which counts once it is found again, and the fading product of the tails at that lead.
    lead: int | None = None
    tail: float = 1.0
    #: Of a reference: the steps that it has played before its echo was found, and its recent share of clipped seconds.
    unheard: int | None = 0
    clipped: float = 0.0


class InspectorState(msgspec.Struct):
    #: (channels, 7) the status by level, two recent powers, and four counts of steps.
    levels: np.ndarray
    #: (channels + 1, samples) the sound of the last `SPAN` steps before a comparison and of those since, and silence.
    recent: np.ndarray
    comparisons: list[Comparison]
    steps: int = 0
    #: The samples by which the loudspeakers sound after the reference.
    delay: int | None = None


def microphones_of(roles: Sequence[str]) -> list[int]:
    """The channels that are microphones, the driver's first."""
    return [channel for wanted in ("driver", "cabin") for channel, role in enumerate(roles) if role == wanted]


class Inspector:
    """Without `roles`, any channel may be a microphone until it turns out to hold playback."""

    def __init__(self, roles: Sequence[str], channels: int, state: InspectorState | None = None) -> None:
        recent = np.zeros((channels + 1, (SPAN + EVERY) * STEP), np.float32)
        comparisons = [Comparison(playback=bool(roles) and roles[each] == "reference") for each in range(channels)]
        self.state = state or InspectorState(np.zeros((channels, 7)), recent, comparisons)
        self._wired, self._microphones = bool(roles), microphones_of(roles) or list(range(channels))
        self._is_microphone = np.isin(range(channels), self._microphones)
        self._decide()

    def __call__(self, block: np.ndarray) -> Iterator[int]:
        """Take (steps * STEP, channels), and give the length of each stretch in which the verdicts stay the same."""
        state = self.state
        while len(block):
            done = state.steps % EVERY
            piece, recent = (
                np.ascontiguousarray(block[: (EVERY - done) * STEP]),
                state.recent[:, (SPAN + done) * STEP :],
            )
            steps, changed = _follow(piece, recent, state.levels, self._is_microphone, self._wired, state.steps)
            state.steps, block = state.steps + steps, block[steps * STEP :]
            if changed:
                self._decide()
            yield steps * STEP
            if state.steps % EVERY == 0:
                state.recent[:, : SPAN * STEP] = state.recent[:, EVERY * STEP :]
                self._compare()

    def last(self, channels: list[int], samples: int, before: int = 0) -> np.ndarray:
        """(channels, samples) of the stretch just given, or from so many samples before. Channel -1 is silence."""
        end = (SPAN + (self.state.steps - 1) % EVERY + 1) * STEP - before
        return self.state.recent[channels, end - samples : end]

    def echo_found(self) -> None:
        for channel in self.references:
            self.state.comparisons[channel].unheard = None

    def _decide(self) -> None:
        found, codes = self.state.comparisons, self.state.levels[:, _STATUS].astype(int).tolist()
        self.statuses = [
            _STATUSES[code] if code and not own.playback else own.status for code, own in zip(codes, found, strict=True)
        ]
        self.references = [channel for channel, own in enumerate(found) if own.playback]
        #: The microphone to listen to: the first that works.
        self.main = min(self._microphones, key=lambda each: (found[each].playback, self.statuses[each] != "ok"))

    def _compare(self) -> None:
        state, main = self.state, self.main
        for channel, own in enumerate(state.comparisons):
            if channel == main or not (own.playback or self._is_microphone[channel]):
                continue
            sound, heard = state.recent[channel, : SPAN * STEP], state.recent[main, : SPAN * STEP]
            if state.levels[channel, _POWER] < SILENT:
                own.tries = own.tries if sound.any() else 0
                continue
            if own.playback:
                self._judge_reference(own, sound, state.levels[channel])
            own.tries += 1
            if (own.tries <= TRIES or own.tries % TRIES == 0) and (found := likeness(sound, heard)):
                # A microphone taken for playback would cancel the driver, so the same lead must be found twice.
                if own.lead is not None and abs(found.lead - own.lead) < SAME:
                    own.tail = own.tail**0.8 * found.tail
                    self._relate(own, state.comparisons[main], found, (sound, heard))
                else:
                    own.tries, own.tail = min(own.tries, TRIES - 1), found.tail
                own.lead = found.lead
        self._decide()

    def _judge_reference(self, own: Comparison, sound: np.ndarray, levels: np.ndarray) -> None:
        if levels[_POWER] > HUM / 10 and levels[_STILL] < SPAN:
            own.clipped += 0.1 * ((clipped_share(sound[-EVERY * STEP :]) > CLIPPED) - own.clipped)
            own.unheard = None if own.unheard is None else own.unheard + EVERY
        clipped = own.clipped > (0.2 if own.status == "clipped" else 0.6)
        own.status = "clipped" if clipped else "unheard" if (own.unheard or 0) > UNHEARD else "ok"

    def _relate(self, own: Comparison, main: Comparison, found: Likeness, sounds: tuple[np.ndarray, ...]) -> None:
        lead = min(abs(found.lead), abs(own.lead or 0))
        first, second = (own, main) if found.lead > 0 else (main, own)
        if own.playback:
            self.state.delay = found.lead
            self.echo_found()
        elif self._wired:
            own.status = "copy" if lead == 0 and abs(np.corrcoef(np.diff(sounds))[0, 1]) > 0.999 else "ok"
            second.status = "late" if lead > LATE else second.status
        elif lead > LATE and own.tail ** np.sign(found.lead) > TAIL:
            first.playback = True
        elif lead > CROSSING:
            early, late = map(_range, sounds if first is own else sounds[::-1])
            first.playback = early > CLEANER * late


def _range(sound: np.ndarray) -> float:
    """The loudest step's power over the quietest's."""
    powers = sound.reshape(-1, STEP).var(axis=1) + SILENT
    return float(powers.max() / powers.min())


class Mono:
    """The chosen channel of a stream in blocks of any length. Samples short of a step wait for the next block."""

    def __init__(self, channels: int) -> None:
        self._inspector = Inspector((), channels)
        self._waiting = np.zeros((0, channels), np.float32)

    def __call__(self, block: np.ndarray, *, last: bool = False) -> np.ndarray:
        """(frames, channels) float32 -> samples. With `last`, nothing is held back."""
        block, inspector = np.concatenate((self._waiting, block)), self._inspector
        ready = len(block) if last else len(block) // STEP * STEP
        self._waiting = block[ready:]
        stretches = inspector(np.pad(block[:ready], ((0, -ready % STEP), (0, 0))))
        return np.concatenate([block[:0, 0], *(inspector.last([inspector.main], each)[0] for each in stretches)])[
            :ready
        ]


@kernel
def _follow(
    block: np.ndarray, recent: np.ndarray, levels: np.ndarray, microphones: np.ndarray, wired: bool, age: int
) -> tuple[int, bool]:
    """Copy steps to `recent` and judge their levels, up to a later step that would change a status.

    Returns the steps taken, and whether the first of them changed one.
    """
    changed, powers = False, np.empty((len(levels), 2))
    for step in range(len(block) // STEP):
        for channel in range(len(levels)):
            samples = recent[channel, step * STEP : (step + 1) * STEP]
            total = squares = treble = 0.0
            for i in range(STEP):
                samples[i] = block[step * STEP + i, channel]
            for i in range(STEP):
                total, squares = total + np.float64(samples[i]), squares + np.float64(samples[i]) ** 2
            for i in range(STEP - 1):
                treble += np.float64(samples[i + 1] - samples[i]) ** 2
            powers[channel, 0] = max(squares / STEP - (total / STEP) ** 2, 0.0) + 1e-20
            powers[channel, 1] = treble / STEP + 1e-20
        before = levels.copy()
        _judge(powers, levels, microphones, wired, age + step + 1)
        for channel in range(len(levels)):
            if levels[channel, _STATUS] != before[channel, _STATUS]:
                if step:
                    for i in range(levels.size):
                        levels.flat[i] = before.flat[i]
                    return step, changed
                changed = True
    return len(block) // STEP, changed


@kernel
def _judge(powers: np.ndarray, levels: np.ndarray, microphones: np.ndarray, wired: bool, age: int) -> None:
    """Take one step's power of each channel, as it is and with the treble stressed."""
    loudest = rumble = 0.0
    onset = live = False
    for channel in range(len(levels)):
        own, power, treble = levels[channel], powers[channel, 0], powers[channel, 1]
        live |= power >= SILENT
        onset |= microphones[channel] and treble > ONSET * own[_TREBLE]
        own[_POWER] += (power - own[_POWER]) * max(1 / age, 0.2)
        own[_TREBLE] += (treble - own[_TREBLE]) * max(1 / age, 0.2)
        own[_STILL] = own[_STILL] + 1 if 1 / STEADY < treble / own[_TREBLE] < STEADY**0.75 else 0
        if microphones[channel]:
            loudest, rumble = max(loudest, own[_POWER]), max(rumble, own[_POWER] - 4 * own[_TREBLE])
    # A hold silences all channels, which says nothing of any.
    for channel in range(len(levels) if live else 0):
        own, power = levels[channel], powers[channel, 0]
        fading = 0.02 if own[_MISSED] < MISSED else 0.0
        own[_MISSED] = max(own[_MISSED] + onset - fading, 0.0) if own[_STILL] else 0.0
        faint = own[_POWER] < FAINT * loudest and (power < EMPTY or (power < HUM and own[_STILL] >= min(age, GAP)))
        # Without roles, the channel that has the sounds or the rumble may be playback.
        hiss = own[_STILL] >= SPAN and own[_POWER] < min(own[_TREBLE] / 1.5, rumble)
        bad = power < SILENT or faint or (wired and (own[_MISSED] >= MISSED or hiss))
        own[_BAD] = own[_BAD] + 1 if bad else 0
        own[_PROBATION] = max(own[_PROBATION] - 1, 0)
        if own[_BAD] >= min(age, GAP):
            own[_STATUS] = 1 if power < SILENT else 2
            # Playback pauses where a microphone does not, so a long silence is held against a channel for longer.
            longer = 0 if wired else min(10 * own[_BAD], PROBATION[1])
            own[_PROBATION] = max(own[_PROBATION], PROBATION[0], longer)
        elif not own[_PROBATION]:
            own[_STATUS] = 0
