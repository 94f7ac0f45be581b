"""The voices in the cabin: which of them an utterance belongs to, and whether that one is the driver's."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from carmood.events import DRIVER, Voice

#: (a mean vector, its weight, another, its weight) -> the log-likelihood ratio that both are of one person.
LogRatio = Callable[[np.ndarray, float, np.ndarray, float], float]

MAX_VOICES = 8
#: Speech that is learnt as the driver's before their voiceprint is relied on. 15 s of talk, with its pauses, holds it.
ENROLMENT_S = 8.0
#: An enrolment that hears no speech for this long is given up: whoever talks later may be anyone.
ENROLMENT_WAIT_S = 120.0
#: The seconds of speech that the driver's voiceprint and any other remember. Older speech fades.
DRIVER_MEMORY_S, MEMORY_S = 300.0, 30.0
#: The speech that counts as one utterance in a log-ratio.
UTTERANCE_S = 2.5


class Thresholds(NamedTuple):
    """Log-likelihood ratios. A bundle holds its own, and the defaults are those that bundles of format 2 ran with."""

    #: An utterance joins the likeliest voice above this, and else begins another. Where the driver is known, a voice
    #: serves to pool utterances for that decision, and a lower bar does better.
    join: float = 2.0
    join_enrolled: float = 0.0
    #: It may be, or surely is, of the same person as another voice.
    perhaps: float = -2.0
    surely: float = 2.5
    #: It is the driver's above the first, and someone else's below the second.
    driver: float = 1.25
    other: float = -1.5
    #: Both lie this much higher for calm speech, which would match the driver's well if it were theirs.
    calm: float = 1.5
    #: Below this against the speech so far, it is left out of an enrolment.
    stranger: float = -4.0


class Voiceprint(msgspec.Struct, frozen=True):
    """Biometric. Only the driver's ever leaves memory, and only into a profile."""

    mean: np.ndarray
    seconds: float

    @property
    def agitation(self) -> float:
        """From 0 to 1."""
        return float(self.mean[-1])

    def joined(self, other: "Voiceprint | None", memory_s: float) -> "Voiceprint":
        if other is None:
            return self
        total = self.seconds + other.seconds
        return Voiceprint(other.mean + (self.mean - other.mean) * (self.seconds / total), min(total, memory_s))


class Enrolment(msgspec.Struct):
    wanted_s: float
    until: float
    id: int
    heard: Voiceprint | None = None


class VoicesState(msgspec.Struct):
    driver: Voiceprint | None = None
    #: By their ids, the one heard longest ago first.
    voices: dict[int, Voiceprint] = {}
    last_id: int = DRIVER
    #: Whether the driver's voice has been heard on this trip. Until then, a guest may be driving.
    present: bool = False
    enrolment: Enrolment | None = None


class Voices:
    """Without `log_ratio`, as for a bundle that has no voiceprints, all speech is one voice."""

    def __init__(self, log_ratio: LogRatio | None, thresholds: Thresholds, state: VoicesState | None = None) -> None:
        self._log_ratio, self._thresholds = log_ratio, thresholds
        self.state = state or VoicesState()

    @property
    def enrolled(self) -> bool:
        return self.state.driver is not None and self.state.driver.seconds >= ENROLMENT_S

    def enrol(self, t: float, seconds: float) -> None:
        """Take the next `seconds` of speech for the driver's. Until they are heard, what was known stays."""
        self.state.last_id += 1
        self.state.enrolment = Enrolment(max(seconds, ENROLMENT_S), t + ENROLMENT_WAIT_S, self.state.last_id)

    def whose(self, blank: Voice, t: float, heard: Voiceprint | None, seat: Literal["driver", "unknown"]) -> Voice:
        """`blank`, filled in. Only a final one is learnt from."""
        state, limits, replace = self.state, self._thresholds, msgspec.structs.replace
        if heard is None or self._log_ratio is None:
            return replace(blank, whose=seat)
        if (enrolment := state.enrolment) and t <= enrolment.until:
            stranger = enrolment.heard and self._ratio(heard, enrolment.heard) < limits.stranger
            if seat == "driver" or not stranger:
                enrolment.until = t + ENROLMENT_WAIT_S
                return self._enrolling(replace(blank, whose="driver"), enrolment, heard)
        if seat == "driver":
            # A guest in the driver's seat must not become the enrolled driver.
            if blank.final and not (
                state.driver and self.enrolled and self._ratio(heard, state.driver) < limits.driver
            ):
                state.driver, state.present = heard.joined(state.driver, DRIVER_MEMORY_S), True
            return replace(blank, whose="driver")

        ratios = {id: self._ratio(heard, voice) for id, voice in state.voices.items()}
        likeliest = sorted(ratios, key=ratios.__getitem__, reverse=True)
        bar = limits.join_enrolled if self.enrolled else limits.join
        own = likeliest[0] if likeliest and ratios[likeliest[0]] > bar else state.last_id + 1
        voice = heard.joined(state.voices.get(own), MEMORY_S)
        if blank.final:
            self._remember(own, voice)
        if state.driver and self.enrolled:
            alone, pooled = self._ratio(heard, state.driver), self._ratio(voice, state.driver)
            ratio = (alone + pooled) / 2 - limits.calm * (1 - heard.agitation)
            if ratio > limits.driver:
                state.present |= blank.final
                return replace(blank, whose="driver", perhaps=(own,))
            return replace(blank, whose="other" if state.present and ratio <= limits.other else "doubtful", id=own)
        if state.driver and self._ratio(heard, state.driver) > limits.driver:
            return replace(blank, perhaps=(own,))
        perhaps = tuple(id for id in likeliest if id != own and ratios[id] > limits.perhaps)
        surely = tuple(id for id in likeliest if ratios[id] > limits.surely)
        return replace(blank, id=own, perhaps=perhaps, surely=surely)

    def _ratio(self, one: Voiceprint, other: Voiceprint) -> float:
        assert self._log_ratio
        return self._log_ratio(one.mean, one.seconds / UTTERANCE_S, other.mean, other.seconds / UTTERANCE_S)

    def _remember(self, id: int, voice: Voiceprint) -> None:
        state = self.state
        state.voices.pop(id, None)
        state.voices[id], state.last_id = voice, max(state.last_id, id)
        if len(state.voices) > MAX_VOICES:
            del state.voices[next(iter(state.voices))]

    def _enrolling(self, voice: Voice, enrolment: Enrolment, heard: Voiceprint) -> Voice:
        step: Literal["goes_on", "done"] = "goes_on"
        if voice.final:
            enrolment.heard = heard.joined(enrolment.heard, np.inf)
            if enrolment.heard.seconds >= enrolment.wanted_s:
                self.state.driver, self.state.enrolment, step = enrolment.heard, None, "done"
                self.state.present = True
        return msgspec.structs.replace(voice, id=enrolment.id, enrolment=step)
