"""What the monitor takes besides samples."""

from typing import Literal

import msgspec

WordsStatus = Literal["heard", "none", "late", "off"]


class _Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Words(_Event, frozen=True):
    """What an utterance's words say about emotion, or why there are none. It never holds text."""

    utterance: int
    status: WordsStatus
    #: The belief network's confidence in each of `EMOTIONS`, where the status is `heard`.
    scores: tuple[float, ...] | None = None


class Gap(_Event, frozen=True):
    """Time passed without audio."""

    seconds: float
    cause: Literal["overrun", "no_microphone", "suspend"] = "overrun"


class Hold(_Event, frozen=True):
    """The car is speaking or a call is on: ignore the audio until `Release`, or for this long."""

    seconds: float = 30.0


class Release(_Event, frozen=True):
    """The hold is over."""


class Reset(_Event, frozen=True):
    """A new driver or trip: forget the evidence, the alerts and the baseline learnt so far."""


Event = Words | Gap | Hold | Release | Reset
