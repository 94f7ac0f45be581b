"""What the monitor takes besides samples. Nothing else steers it."""

import math
from typing import Literal

import msgspec

from carmood.errors import CarmoodError

WordsStatus = Literal["heard", "none", "late", "off"]
MAX_NAME_CHARACTERS = 200


class _Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower, forbid_unknown_fields=True):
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
    """The car is speaking or a call is on: ignore the audio for this long, or until a `Release` of the same name.

    Holds overlap, and a short one never ends a long one.
    """

    seconds: float = 30.0
    name: str = ""


class Release(_Event, frozen=True):
    """The hold of this name is over."""

    name: str = ""


class Reset(_Event, frozen=True):
    """A new driver or trip: forget the evidence, the alerts, and the voices learnt so far."""


class Enrol(_Event, frozen=True):
    """The speech that follows is the driver's, and calm: learn their voice and usual tone from this much of it."""

    seconds: float = 15.0


class Mark(_Event, frozen=True):
    """Someone noted this moment, for the recording."""

    label: str = ""


class EarlyEstimates(_Event, frozen=True, tag="early_estimates"):
    """Early estimates are shed, or taken up again."""

    on: bool


class Recognition(_Event, frozen=True):
    """Words are shed, or taken up again, from the next utterance on."""

    on: bool


class Finish(_Event, frozen=True):
    """The stream is over. A recording that was rotated or cut off lacks this."""


Event = Words | Gap | Hold | Release | Reset | Enrol | Mark | EarlyEstimates | Recognition | Finish


def check(event: Event) -> None:
    """Refuse an event whose values make no sense."""
    if not 0 <= getattr(event, "seconds", 0) < math.inf:
        raise CarmoodError(f"{event} needs a finite number of seconds, 0 or more")
    if len(getattr(event, "name", "") or getattr(event, "label", "")) > MAX_NAME_CHARACTERS:
        raise CarmoodError(f"a hold's name or a mark's label has at most {MAX_NAME_CHARACTERS} characters")
