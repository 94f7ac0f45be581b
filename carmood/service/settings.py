"""The [audio] and [bus] tables of the config."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from carmood.tomlfile import Settings

Channel = Annotated[int, Meta(ge=1, le=64)]


class AudioSettings(Settings, frozen=True):
    #: A name, or part of one, from `carmood devices`; the system's default input by default.
    device: str | None = None
    #: The driver's channel, counted from 1; all channels mixed by default.
    channel: Channel | None = None
    #: How many channels to capture, for a sound server, which does not tell how many its source has.
    channels: Channel | None = None
    #: The rate to capture at, in Hz; by default 16 kHz, or the device's own where it refuses that.
    rate: Annotated[int, Meta(ge=8000, le=384_000)] | None = None


class BusSettings(Settings, frozen=True):
    #: `ipc://PATH` or `tcp://ADDRESS:PORT`; a socket in the runtime folder by default.
    endpoint: str | None = None
    #: A folder made by `carmood keys`. It turns CURVE on, which an address beyond loopback needs.
    keys: Path | None = None
