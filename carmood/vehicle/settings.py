"""The bridge's config file. configs/can.toml is the commented example."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from carmood.tomlfile import Settings

Profile = Literal["e2e_profile_1a", "e2e_profile_1b", "e2e_profile_1c", "e2e_profile_2", "e2e_profile_5"]
Algorithm = Literal["crc8_sae_j1850", "crc8_autosar", "xor", "sum", Profile]
#: Raw values, or names from a signal's value table.
Values = int | str | Annotated[tuple[int | str, ...], Meta(min_length=1)]
Name = Annotated[str, Meta(max_length=100)]


class Output(Settings, frozen=True):
    """What one signal carries."""

    quantity: str
    #: The raw value for each of the quantity's names. Those left out are sent as `unknown`.
    values: dict[str, int] | None = None
    #: The physical value at which a share is 1. By default it is 100 where the unit is %, else 1.
    full: Annotated[float, Meta(gt=0, le=1e9)] | None = None


class Sending(Settings, frozen=True):
    """One message that is sent cyclically."""

    signals: Annotated[dict[str, str | Output], Meta(min_length=1)]
    #: The signals of the alive counter and the checksum; "" where the message has none. Both must be given.
    counter: str | None = None
    checksum: str | None = None
    algorithm: Algorithm = "crc8_sae_j1850"
    #: It enters the checksum and is not sent: a number for E2E profiles 1 and 5, and else bytes.
    data_id: int | tuple[Annotated[int, Meta(ge=0, le=255)], ...] = ()
    #: By default the DBC's cycle time, else 100.
    cycle_ms: Annotated[int, Meta(ge=10, le=1000)] | None = None


class Trigger(Settings, frozen=True):
    #: `Message.Signal`, or the signal's name alone where it is unique.
    signal: str
    #: A signal of one bit needs none: it counts at 1.
    when: Values | None = None


class HoldTrigger(Trigger, frozen=True):
    #: The hold ends this long after the last frame that kept it up. A bus that goes quiet does not end a call.
    timeout_s: Annotated[float, Meta(ge=0.5, le=3600)] = 3600.0


class Listening(Settings, frozen=True):
    """A switch or a pair of buttons. Values that are not named here are passed over."""

    signal: str
    off: Values
    on: Values
    #: What buttons send while none is pressed.
    idle: Values = ()


class Driver(Settings, frozen=True):
    signal: str
    #: By a raw value or its name, who drives. Any other value chooses nobody.
    names: Annotated[dict[str, Name], Meta(min_length=1)]


class CanSettings(Settings, frozen=True):
    #: One of python-can's interfaces, its channel, and any other arguments that it takes.
    interface: str = "socketcan"
    channel: str | int = "can0"
    options: dict[str, str | int | float | bool] = field(default_factory=dict)
    #: The vehicle's DBC. Names that it lacks are looked up in the shipped one.
    dbc: Path | None = None
    #: Where the monitor publishes, and this client's CURVE key if it needs one.
    connect: str | None = None
    key: Path | None = None
    #: By message name. By default `CarmoodState` is sent.
    send: dict[str, Sending] | None = None
    hold: dict[Name, HoldTrigger] = field(default_factory=dict)
    reset: dict[str, Trigger] = field(default_factory=dict)
    mark: dict[Name, Trigger] = field(default_factory=dict)
    listening: Listening | None = None
    driver: Driver | None = None
