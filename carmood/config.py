"""The config file. configs/carmood.toml is the commented example."""

from pathlib import Path

from carmood.driver.settings import DriverSettings
from carmood.drives.settings import RecordSettings
from carmood.service.settings import AudioSettings, BusSettings
from carmood.tomlfile import Settings
from carmood.words.settings import WordsSettings


class Config(Settings, frozen=True):
    """Everything that a user can set. Read one with `carmood.tomlfile.load_toml(path, Config)`."""

    #: A bundle's folder; the shipped one by default.
    bundle: Path | None = None
    audio: AudioSettings = AudioSettings()
    words: WordsSettings = WordsSettings()
    driver: DriverSettings = DriverSettings()
    bus: BusSettings = BusSettings()
    record: RecordSettings = RecordSettings()
