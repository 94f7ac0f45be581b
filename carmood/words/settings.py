"""The [words] table of the config."""

from pathlib import Path
from typing import Literal

from carmood.tomlfile import Settings


class WordsSettings(Settings, frozen=True):
    enabled: bool = True
    language: Literal["en", "de"] = "en"
    vosk_model: Path | None = None
