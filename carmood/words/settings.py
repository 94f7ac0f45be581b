"""The [words] table of the config."""

from pathlib import Path
from typing import Literal

from carmood.tomlfile import Settings


class WordsSettings(Settings, frozen=True):
    enabled: bool = True
    language: Literal["en", "de"] = "en"
    #: A Vosk model's folder; by default the one that `carmood models fetch` stored for the language.
    vosk_model: Path | None = None
    #: A phrase file of the user's own, which adds to the shipped one and overrules it.
    phrases: Path | None = None
