"""What the monitor takes besides samples. Nothing else steers it."""

import unicodedata
from typing import Literal, get_args

import msgspec

from carmood.errors import CarmoodError

WordsStatus = Literal["heard", "none", "late", "off"]
#: `driver`: the microphone nearest the driver. `cabin`: any other. `reference`: what the loudspeakers are sent.
Role = Literal["driver", "cabin", "reference", "ignore"]
#: The id of the driver's voice, and of the only one where voices cannot be told apart.
DRIVER = 0
MAX_NAME_CHARACTERS = 200
MAX_SECONDS = 1e10
#: The hold that is on from `Off` to `On`.
OFF = "off"


class _Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower, forbid_unknown_fields=True):
    pass


class Words(_Event, frozen=True):
    """What an utterance's words say about emotion, or why there are none. It never holds text."""

    utterance: int
    status: WordsStatus
    #: The belief network's confidence in each of `EMOTIONS`, where the status is `heard`.
    scores: tuple[float, ...] | None = None


class Voice(_Event, frozen=True, omit_defaults=True):
    """Whose voice an utterance is in, after so many of its steps. It never holds a voiceprint."""

    utterance: int
    steps: int
    final: bool
    #: Where the driver's voice is known, `doubtful` is neither surely theirs nor surely not.
    whose: Literal["driver", "unknown", "doubtful", "other"] = "unknown"
    id: int = DRIVER
    #: The other voices that may be the same person's, the likeliest first, and all that surely are.
    perhaps: tuple[int, ...] = ()
    surely: tuple[int, ...] = ()
    enrolment: Literal["goes_on", "done"] | None = None

    @property
    def asked(self) -> tuple[int, int, bool]:
        return self.utterance, self.steps, self.final


class Roles(_Event, frozen=True):
    """The role of each channel of the blocks that follow; none where they are not known."""

    roles: tuple[Role, ...]


class Gap(_Event, frozen=True):
    """Time passed without audio."""

    seconds: float
    cause: Literal["overrun", "no_microphone", "suspend", "off"] = "overrun"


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
    """A new trip: forget the evidence, the alerts, and all voices but that of an enrolled or chosen driver."""


class Off(_Event, frozen=True):
    """Stop listening until `On`. The evidence and the alerts end."""


class On(_Event, frozen=True):
    """Listen again."""


class ChooseDriver(_Event, frozen=True, tag="driver"):
    """This person drives now, so nothing learnt so far applies. An empty name chooses nobody."""

    name: str


class Forget(_Event, frozen=True):
    """Erase what is known of the present driver. The fields say what else a live monitor erases."""

    all: bool = False
    recordings: bool = False
    #: This driver, in place of the present one.
    name: str | None = None


class Record(_Event, frozen=True):
    """A recording begins or ends here, and so the utterance ends."""

    on: bool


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


#: What happened in the car. It belongs to the drive, whoever analyses that.
Happening = Roles | Gap | Hold | Release | Reset | Enrol | Mark | Off | On | ChooseDriver | Forget | Record
#: What one run of the monitor found or did. Only an exact reproduction of that run takes it over.
Decision = Words | Voice | EarlyEstimates | Recognition | Finish
Event = Happening | Decision


def check_roles(roles: tuple[Role, ...]) -> None:
    """Raises ValueError."""
    if strays := [role for role in roles if role not in get_args(Role)]:
        raise ValueError(f"`{strays[0]}` is no role; a channel is one of {', '.join(get_args(Role))}")
    if roles and roles.count("driver") != 1:
        raise ValueError("exactly one channel must have the role `driver`: the microphone nearest the driver")


def driver_name(text: str) -> str:
    """One name, however a keyboard composed its accents."""
    # Bytes that are no UTF-8 reach a command line as lone surrogates.
    name = unicodedata.normalize("NFC", text).strip().encode(errors="replace").decode()
    check(ChooseDriver(name))
    return name


def check(event: Event) -> None:
    """Refuse an event whose values make no sense."""
    if not isinstance(event, _Event):
        raise CarmoodError(f"expected an array of samples or an event, not {type(event).__name__}")
    if not 0 <= getattr(event, "seconds", 0) <= MAX_SECONDS:
        raise CarmoodError(f"{event} needs a finite number of seconds, from 0 to {MAX_SECONDS:g}")
    if isinstance(event, Roles):
        try:
            check_roles(event.roles)
        except ValueError as error:
            raise CarmoodError(str(error)) from error
    if len(getattr(event, "name", "") or getattr(event, "label", "")) > MAX_NAME_CHARACTERS:
        raise CarmoodError(f"a name or a mark's label has at most {MAX_NAME_CHARACTERS} characters")
