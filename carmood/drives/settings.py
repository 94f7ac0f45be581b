"""The [record] table of the config."""

from pathlib import Path

from carmood.tomlfile import Settings


class RecordSettings(Settings, frozen=True):
    folder: Path | None = None
