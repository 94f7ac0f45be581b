"""The options shared by every command that analyses audio."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from carmood.config import Config
from carmood.errors import CarmoodError
from carmood.tomlfile import Settings, load_toml

S = TypeVar("S", bound=Settings)


def add_audio_options(parser: ArgumentParser) -> None:
    """Add the options that say what the channels are."""
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML config")
    parser.add_argument("--channel", type=int, metavar="N", help="the driver's channel, from 1 (default: the best)")
    parser.add_argument(
        "--roles", type=comma_list, metavar="ROLE,...", help="for each channel: driver, cabin, reference or ignore"
    )


def add_analysis_options(parser: ArgumentParser, *, baseline: bool = False) -> None:
    """Add the options that `read_config` reads; `baseline` adds those of the driver baseline."""
    add_audio_options(parser)
    parser.add_argument("--bundle", type=Path, metavar="DIR", help="a trained bundle (default: the shipped one)")
    parser.add_argument("--language", choices=["en", "de"], help="the language spoken (default: en)")
    parser.add_argument("--vosk-model", type=Path, metavar="DIR", help="a Vosk model (default: the fetched one)")
    parser.add_argument("--no-words", dest="words", action="store_false", default=None, help="use the voice alone")
    if baseline:
        parser.add_argument(
            "--profile", type=Path, metavar="FILE", help="keep the driver's voice and tone in this file"
        )
        parser.add_argument(
            "--no-baseline", dest="baseline", action="store_false", default=None, help="do not adapt to the voice"
        )


def read_config(arguments: Namespace) -> Config:
    """The config file, if one is named, overridden by the command line."""
    config = load_toml(arguments.config, Config) if arguments.config else Config()
    given = vars(arguments).get
    audio = config.audio
    if given("roles") or given("channel") is not None:
        # Either overrules what the file says of the channels.
        audio = replace(audio, roles=(), channel=None, channels=None if given("roles") else audio.channels)
    return override(
        config,
        bundle=given("bundle"),
        audio=override(audio, device=given("device"), channel=given("channel"), roles=given("roles")),
        words=override(
            config.words, enabled=given("words"), language=given("language"), vosk_model=given("vosk_model")
        ),
        driver=override(config.driver, baseline=given("baseline"), profile=given("profile")),
    )


def recording_into(config: Config, folder: Path | None, **values: Any) -> Config:
    """The config's `keep_mb` and `keep_days` delete in the config's own folder, and in no other."""
    record = config.record
    if folder and record.folder and folder.resolve() != record.folder.resolve():
        record = replace(record, keep_mb=None, keep_days=None)
    return replace(config, record=override(record, folder=folder, **values))


def override(settings: S, **values: Any) -> S:
    """`settings` with each value that is not None."""
    try:
        return replace(settings, **{name: value for name, value in values.items() if value is not None})
    except ValueError as error:
        raise CarmoodError(str(error)) from error


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(word.strip().lower() for word in text.split(","))
