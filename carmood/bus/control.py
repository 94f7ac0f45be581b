"""What passes over the control socket."""

import msgspec

from carmood.events import ChooseDriver, Enrol, Forget, Hold, Mark, Off, On, Record, Release, Reset, Role
from carmood.messages import Health, State


class Status(msgspec.Struct, tag_field="event", tag="status", forbid_unknown_fields=True):
    """A question, which changes nothing."""


Command = Hold | Release | Reset | Mark | Enrol | Off | On | ChooseDriver | Forget | Record | Status


class Answer(msgspec.Struct, omit_defaults=True):
    """Sent once a command has been applied or refused."""

    error: str | None
    #: After a release: no hold has had this name, so it may be mistyped.
    unknown: bool = False
    #: After a `Forget`: how many files are gone.
    erased: int = 0
    #: After a `Status`: the newest of each, the channels' roles, and the file that is being recorded.
    state: State | None = None
    health: Health | None = None
    roles: tuple[Role, ...] = ()
    recording: str | None = None
