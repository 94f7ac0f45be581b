"""The [audio] and [bus] tables of the config."""

from carmood.tomlfile import Settings


class AudioSettings(Settings, frozen=True):
    device: str | None = None
    #: The driver's channel, counted from 1; all channels mixed by default.
    channel: int | None = None


class BusSettings(Settings, frozen=True):
    endpoint: str | None = None
