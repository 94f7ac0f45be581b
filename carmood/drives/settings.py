"""The [record] table of the config."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from carmood.tomlfile import Settings

MAX_FILE_MB = 4000


class RecordSettings(Settings, frozen=True):
    #: Where to record drives. Without it nothing is recorded.
    folder: Path | None = None
    #: A new file begins before one grows past this many megabytes, and after an hour.
    file_mb: Annotated[int, Meta(ge=1, le=MAX_FILE_MB)] = 100
    #: The oldest recordings in the folder are deleted to keep it within this many megabytes. By default none are.
    keep_mb: Annotated[int, Meta(ge=2)] | None = None

    def __post_init__(self) -> None:
        if self.keep_mb is not None and self.keep_mb < 2 * self.file_mb:
            raise ValueError(f"keep_mb must hold two files, so be at least {2 * self.file_mb}; or lower file_mb")
