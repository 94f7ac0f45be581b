"""Whose an utterance is, by where it comes from: the driver's seat, another seat, or the loudspeakers."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from carmood.bundle import Part
from carmood.channels.cues import BANDS, ECHO, HEAD, OWN, PAIRED, PARTS, TIMED
from carmood.channels.inspector import microphones_of
from carmood.speakers.pair import (
    ACROSS,
    BEHIND,
    DRIVER,
    FEW,
    FRONT,
    GAPS,
    Wiring,
    misfit,
    resemblance,
    seat_phases,
    seat_scores,
)

Whose = Literal["driver", "position", "loudspeaker", "unknown"]

#: Until the driver has been heard, the log-odds that make speech theirs and someone else's. To lose them is worse.
OURS, THEIRS = 0.5, -1.5
#: Cars differ, so both bars then move with this driver's usual log-odds: by so much at most, from this much.
SHIFTS, USUAL = (-1.0, 1.5), 2.0
#: A microphone over a rear seat can be as near to the driver as their own, so its objection counts for less.
BESIDE = 1.0
#: A change of speaker needs this margin on both sides.
CHANGE = 1.5
#: While the loudspeakers cover `PLAYING` of the spectrum, the cabin's own sound must cover `VOICE` of it.
PLAYING, VOICE = 0.03, 0.06
#: Place needs so many bands with sound in them, and both microphones must hear one sound: its phases hold still.
MIN_BANDS, COHERENT = 10.0, 0.1
#: Two channels whose phases differ by less than this, in radians, are one microphone.
APART = 0.03
#: The last `TAIL` steps are compared with those before, if both hold `MIN_SPEECH` steps of speech.
TAIL, MIN_SPEECH = 25, 12
#: Utterances that settle a pair's gap, and over which it is averaged.
SETTLED, REMEMBERED = 3, 20
#: The wires may be swapped after so many utterances from beside the driver, by these log-odds, and none of theirs.
ONE_SIDED, CLEARLY = 3, 1.5
#: Until the skew is known, speech that resembles the enrolled seat by less than the first is not surely the driver's,
#: and by more than the second it is.
UNLIKE, ALIKE = 0.35, 0.5


class PlaceState(msgspec.Struct):
    """A pair is the driver's microphone and one other."""

    #: (pairs, 2, gaps) the mean misfit of each polarity and gap, and (pairs,) the utterances in it.
    misfits: np.ndarray
    utterances: np.ndarray
    #: The log-odds that the driver's utterances usually have.
    usual: float = USUAL
    #: For each pair, the utterances from the other microphone's side; None once the driver's side is known.
    beside: list[int] | None = None
    #: The share of the pairs that work, and whether their skew is known.
    paired: float = 1.0
    timed: bool = False
    #: (2, BANDS) the enrolled seat's phases.
    seat: np.ndarray | None = None
    #: Whether an enrolment is under way, and (K,) the summed cues of the last utterance and of the enrolment's.
    enrolling: bool = False
    last: np.ndarray | None = None
    enrolment: np.ndarray | None = None


class Place:
    """Takes the open utterance's cues (steps, K), as `Microphones` gives them, and speech probabilities (steps,)."""

    def __init__(self, network: Part, roles: Sequence[str], state: PlaceState | None = None) -> None:
        """`network` is the bundle's part `seats`."""
        self.network = network
        others = max(len(microphones_of(roles)) - 1, 0)
        misfits, utterances = np.zeros((others, 2, len(GAPS)), np.float32), np.zeros(others, np.int64)
        self.state = state or PlaceState(misfits, utterances, beside=[0] * others)
        self._wirings = [Wiring(misfits) for misfits in self.state.misfits]

    @property
    def known(self) -> bool:
        """Whether position tells the driver from others at this moment."""
        return bool(self._wirings and self.state.paired) and self.swapped is None

    @property
    def swapped(self) -> int | None:
        """The pair whose microphones may be swapped: a car in which only the passenger talks cannot be trusted."""
        beside = self.state.beside
        return beside.index(max(beside)) if beside and max(beside) >= ONE_SIDED else None

    def follow(self, cues: np.ndarray, *, enrolling: bool) -> None:
        """Take each step's cues (K,), whether anybody speaks or not."""
        if self._wirings:
            self.state.paired, self.state.timed, self.state.enrolling = (
                float(cues[PAIRED]),
                bool(cues[TIMED]),
                enrolling,
            )

    def whose(self, cues: np.ndarray, speech: np.ndarray) -> Whose:
        if not cues.size:
            return "unknown"
        total, amount = _summed(cues, speech)
        if _is_echo(total, amount):
            return "loudspeaker"
        seat, state = self._seat(self._odds(total)), self.state
        if seat == "driver":
            # The microphone that would have told a passenger from the driver may be the one that failed.
            return seat if cues[:, PAIRED].min() == 1 else "unknown"
        if state.enrolling and (state.enrolment is None or self._seat(self._odds(state.enrolment)) != "driver"):
            return "unknown"
        return "unknown" if self.swapped is not None and self._beside(total, 0.0) is not None else seat

    def odds(self, cues: np.ndarray, speech: np.ndarray) -> float:
        """The log-odds that the speech comes from the driver's seat; 0 where place tells nothing."""
        return self._odds(_summed(cues, speech)[0]) or 0.0

    def change(self, cues: np.ndarray, speech: np.ndarray) -> int | None:
        """The step at which the speaker changed, if the last half second is not by the one who began."""
        if not cues.size or len(cues) < TAIL + MIN_SPEECH:
            return None
        (head, before), (tail, after) = _summed(cues[:-TAIL], speech[:-TAIL]), _summed(cues[-TAIL:], speech[-TAIL:])
        if min(before, after) < MIN_SPEECH:
            return None
        if _is_echo(head, before) and tail[OWN] > 2 * VOICE * after:
            return _turning_point(cues[:, OWN] - VOICE)
        if _is_echo(tail, after) and tail[OWN] < VOICE / 3 * after and head[OWN] > 2 * VOICE * before:
            return _turning_point(VOICE / 2 - cues[:, OWN])
        if _is_echo(head, before) or _is_echo(tail, after) or abs(late := self._margin(tail, head + tail)) < CHANGE:
            return None
        if self._margin(head, head + tail) * np.sign(late) > -CHANGE:
            return None
        # The tail may begin with the first speaker, so only its end stands for the second.
        end = _summed(cues[-MIN_SPEECH:], speech[-MIN_SPEECH:])[0]
        return _turning_point(cues @ (_signature(end) - _signature(head + tail - end)) * speech)

    def learn(self, cues: np.ndarray, speech: np.ndarray) -> None:
        """Take a finished utterance, whoever's it was. The microphones are known better with each."""
        if self._wirings and len(cues):
            total, amount = _summed(cues, speech)
            self.state.last = total
            if amount >= 2 * MIN_SPEECH and not _is_echo(total, amount):
                if (odds := self._odds(total)) is not None and self._seat(odds) != "position":
                    # It rises faster than it falls, as a passenger who was let through never outdoes the driver.
                    self.state.usual += (odds - self.state.usual) * (0.6 if odds > self.state.usual else 0.35)
                if self._seat(odds) == "driver":
                    self.state.beside = None
                elif self.state.beside and (pair := self._beside(total, CLEARLY)) is not None:
                    self.state.beside[pair] += 1
                for index, sums in self._heard(total):
                    self.state.misfits[index] = self._misfits(index, sums)
                    self.state.utterances[index] += 1
                    self._wirings[index] = Wiring(self.state.misfits[index])

    def enrol(self) -> None:
        """The last utterance was the driver's."""
        state = self.state
        if state.last is not None:
            state.enrolment = state.last if state.enrolment is None else state.enrolment + state.last

    def enrolled(self) -> tuple[int | None, np.ndarray | None] | None:
        """The pair that the enrolment shows to be swapped, if any, and the seat's phases at a lone close pair.

        None if the microphones could not be compared.
        """
        if (total := self.state.enrolment) is None or (odds := self._odds(total)) is None:
            return None
        phases = seat_phases(_sums(total, 0)) if len(self._wirings) == 1 else None
        return None if self._seat(odds) == "driver" else self._beside(total, OURS), phases

    def _beside(self, total: np.ndarray, bar: float) -> int | None:
        """The pair that would take this speech for the driver's if it were swapped, by log-odds above the bar."""
        odds = {at: each[FRONT] - max(each[DRIVER], each[BEHIND], each[ACROSS]) for at, each in self._scores(total)}
        return max(odds, key=odds.__getitem__) if odds and max(odds.values()) > bar else None

    @property
    def _shift(self) -> float:
        return min(max(self.state.usual - USUAL, SHIFTS[0]), SHIFTS[1])

    @property
    def _middle(self) -> float:
        return (OURS + THEIRS + self._shift) / 2

    def _seat(self, odds: float | None) -> Whose:
        if odds is None:
            return "unknown"
        return (
            "position" if odds < THEIRS + self._shift else "driver" if odds > OURS + min(self._shift, 0) else "unknown"
        )

    def _margin(self, total: np.ndarray, whole: np.ndarray) -> float:
        """How far a stretch lies on the driver's side of the middle between the bars."""
        odds = self._odds(total, whole)
        return 0.0 if odds is None else odds - self._middle

    def _misfits(self, index: int, sums: np.ndarray) -> np.ndarray:
        """A pair's mean misfits, with one more utterance."""
        before = self.state.misfits[index]
        return before + (misfit(sums) - before) / min(int(self.state.utterances[index]) + 1, REMEMBERED)

    def _heard(self, total: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """The index and sums of each pair that heard enough. A dead microphone or a copy gives none."""
        if not self._wirings:
            return []
        weights = total[HEAD : HEAD + BANDS]
        scale = 1 / (weights + FEW)
        if (bands := weights @ scale) < MIN_BANDS:
            return []
        heard = []
        for index in range(len(self._wirings)):
            sums = _sums(total, index)
            # Unrelated phases add up to a power of about their number, and twice that as neighbouring bins overlap.
            related = ((sums[1] ** 2 + sums[2] ** 2 - 2 * weights) * scale) @ scale > COHERENT * bands
            if related and np.abs(sums[2]) @ scale > APART * bands:
                heard.append((index, sums))
        return heard

    def _scores(self, total: np.ndarray, whole: np.ndarray | None = None) -> Iterator[tuple[int, list[float]]]:
        """Each pair that heard enough, and its score for each seat.

        `whole` is of the utterance that the stretch lies in, which helps to tell a gap until that is settled.
        """
        for index, sums in self._heard(total):
            wiring = self._wirings[index]
            if self.state.utterances[index] < SETTLED:
                wiring = Wiring(self._misfits(index, sums if whole is None else _sums(whole, index)))
            yield index, seat_scores(self.network, wiring.inputs(sums)).tolist()

    def _odds(self, total: np.ndarray, whole: np.ndarray | None = None) -> float | None:
        """It is the driver if some pair says so, and no other microphone is right at the speaker."""
        driver, not_theirs = [], []
        for _, scores in self._scores(total, whole):
            driver.append(scores[DRIVER] - max(scores[BEHIND], scores[FRONT], scores[ACROSS]))
            not_theirs.append(max(scores[DRIVER], scores[BEHIND], scores[ACROSS]) - scores[FRONT] + BESIDE)
        if not driver:
            return None
        odds, state = min(max(driver), *not_theirs), self.state
        if state.seat is None or state.timed:
            return odds
        alike = resemblance(state.seat, _sums(total, 0))
        return max(odds, 2 * USUAL) if alike > ALIKE else min(odds, self._middle) if alike < UNLIKE else odds


def _signature(total: np.ndarray) -> np.ndarray:
    """(K,) whose product with a step's cues is the larger, the more the step's phases are like these."""
    signature = np.zeros_like(total)
    phases = total[HEAD + BANDS :].reshape(-1, PARTS, BANDS)[:, :2] / (total[HEAD : HEAD + BANDS] + FEW)
    signature[HEAD + BANDS :].reshape(-1, PARTS, BANDS)[:, :2] = phases / (np.linalg.norm(phases) + 1e-9)
    return signature


def _summed(cues: np.ndarray, speech: np.ndarray) -> tuple[np.ndarray, float]:
    """The cues summed over the speech, and the steps of speech."""
    return speech.astype(np.float32, copy=False) @ cues, float(speech.sum())


def _sums(total: np.ndarray, index: int) -> np.ndarray:
    """(1 + PARTS, BANDS) the counts of bins, and one pair's sums."""
    return total[HEAD:].reshape(-1, BANDS)[[0, *range(1 + PARTS * index, 1 + PARTS * (index + 1))]]


def _is_echo(total: np.ndarray, amount: float) -> bool:
    return bool(total[ECHO] > PLAYING * amount and total[OWN] < min(VOICE * amount, 0.5 * total[ECHO]))


def _turning_point(votes: np.ndarray) -> int:
    """The step that best parts negative votes before it from positive ones after it, with speech on both sides."""
    return MIN_SPEECH + int(np.cumsum(votes)[MIN_SPEECH - 1 : -MIN_SPEECH // 2].argmin())
