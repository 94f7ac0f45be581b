"""The [driver] table of the config."""

from pathlib import Path

from carmood.tomlfile import Settings


class DriverSettings(Settings, frozen=True):
    baseline: bool = True
    profile: Path | None = None
