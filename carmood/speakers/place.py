"""Whose an utterance is, by where it comes from: the driver's seat, another seat, or the loudspeakers."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from carmood.speakers.cues import BANDS, ECHO, HEAD, OWN, PARTS
from carmood.speakers.microphones import microphones_of
from carmood.speakers.pair import FEW, Pair, PairState

Whose = Literal["driver", "position", "loudspeaker", "unknown"]

#: The log-odds that make speech the driver's, and someone else's. Losing the driver is the worse mistake.
DRIVER, OTHER = 0.5, -1.0
#: A change of speaker needs these log-odds on both sides.
CHANGE = 2.0
#: While the loudspeakers cover `PLAYING` of the spectrum, the cabin's own sound must cover `VOICE` of it.
PLAYING, VOICE = 0.03, 0.06
#: Place needs so many bands with sound in them, and both microphones must hear one sound: its phases hold still.
MIN_BANDS, COHERENT = 10.0, 0.1
#: The last `TAIL` steps are compared with those before, if both hold `MIN_SPEECH` steps of speech.
TAIL, MIN_SPEECH = 25, 12


class PlaceState(msgspec.Struct):
    pairs: list[PairState]


class Place:
    """Takes the open utterance's cues (steps, K), as `Microphones` gives them, and speech probabilities (steps,)."""

    def __init__(self, roles: Sequence[str], channels: int, state: PlaceState | None = None) -> None:
        #: Whether position tells speakers apart.
        self.known = "driver" in roles and len(microphones_of(roles)) > 1
        others = len(microphones_of(roles)) - 1 if self.known else 0
        self._pairs = [Pair(each) for each in (state.pairs if state else [None] * others)]
        self.state = PlaceState([pair.state for pair in self._pairs])

    def whose(self, cues: np.ndarray, speech: np.ndarray) -> Whose:
        if not cues.size:
            return "unknown"
        total, amount = _summed(cues, speech)
        if _is_echo(total, amount):
            return "loudspeaker"
        odds = self._odds(total)
        return "driver" if odds > DRIVER else "position" if odds < OTHER else "unknown"

    def odds(self, cues: np.ndarray, speech: np.ndarray) -> float:
        """The log-odds that the speech comes from the driver's seat; 0 where place tells nothing."""
        return self._odds(_summed(cues, speech)[0])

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
        if _is_echo(head, before) or _is_echo(tail, after) or abs(late := self._odds(tail, head + tail)) < CHANGE:
            return None
        if self._odds(head, head + tail) * np.sign(late) > -CHANGE:
            return None
        return _turning_point(cues @ (self._signature(tail) - self._signature(head)) * speech)

    def learn(self, cues: np.ndarray, speech: np.ndarray) -> None:
        """Take a finished utterance, whoever's it was. The seats are known better with each."""
        if self._pairs and len(cues):
            total, amount = _summed(cues, speech)
            if amount >= 2 * MIN_SPEECH and not _is_echo(total, amount):
                for index, sums in self._heard(total):
                    self._pairs[index].learn(sums)

    def _heard(self, total: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """The index and sums of each pair that heard enough. A dead microphone's pair never does."""
        if not self._pairs:
            return []
        weights = total[HEAD : HEAD + BANDS]
        scale = 1 / (weights + FEW)
        if (bands := weights @ scale) < MIN_BANDS:
            return []
        heard = []
        for index in range(len(self._pairs)):
            sums = _sums(total, index)
            # Unrelated phases add up to a power of about their number, and twice that as neighbouring bins overlap.
            if ((sums[1] ** 2 + sums[2] ** 2 - 2 * weights) * scale) @ scale > COHERENT * bands:
                heard.append((index, sums))
        return heard

    def _odds(self, total: np.ndarray, whole: np.ndarray | None = None) -> float:
        """It is the driver if some pair says so, and no other microphone is right at the speaker."""
        judged = [
            self._pairs[index](sums, sums if whole is None else _sums(whole, index))
            for index, sums in self._heard(total)
        ]
        return min(max(driver for driver, _ in judged), *(near for _, near in judged)) if judged else 0.0

    def _signature(self, total: np.ndarray) -> np.ndarray:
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
