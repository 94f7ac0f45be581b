"""The config file. configs/carmood.toml is the commented example."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

from carmood.emotions import AGITATION, NEUTRAL
from carmood.events import MAX_NAME_CHARACTERS, Role, check_roles
from carmood.tomlfile import Settings

Channel = Annotated[int, Meta(ge=1, le=64)]


class AudioSettings(Settings, frozen=True):
    #: A name, or part of one, from `carmood devices`; the system's default input by default.
    device: str | None = None
    #: The driver's channel, counted from 1; by default the first that behaves like a microphone.
    channel: Channel | None = None
    #: How many channels to capture, for a sound server, which does not tell how many its source has.
    channels: Channel | None = None
    #: The rate to capture at, in Hz; by default the device's own.
    rate: Annotated[int, Meta(ge=8000, le=384_000)] | None = None
    #: One for each channel.
    roles: tuple[Role, ...] = ()

    def __post_init__(self) -> None:
        if not self.roles:
            return
        check_roles(self.roles)
        if self.channel is not None:
            raise ValueError("give either `roles` or `channel`, as both say which channel is the driver's")
        if self.channels not in (None, len(self.roles)):
            raise ValueError(f"there are {len(self.roles)} roles for {self.channels} channels")


class BusSettings(Settings, frozen=True):
    #: `ipc://PATH` or `tcp://ADDRESS:PORT`; a socket in the runtime folder by default.
    endpoint: str | None = None
    #: A folder made by `carmood keys`. It turns CURVE on, which an address beyond loopback needs.
    keys: Path | None = None


class WordsSettings(Settings, frozen=True):
    enabled: bool = True
    language: Literal["en", "de"] = "en"
    #: A Vosk model's folder; by default the one that `carmood models fetch` stored for the language.
    vosk_model: Path | None = None
    #: A phrase file of the user's own, which adds to the shipped one and overrules it.
    phrases: Path | None = None


class AlertRule(Settings, frozen=True):
    """When one kind of alert holds. Each utterance adds between -1 and +1 to the kind's score."""

    #: How sure the mood must be for an utterance to add 0 and +1. The bundle's fitted bars lie at the default `floor`.
    floor: float = 0.5
    sure: float = 0.9
    #: The scores at which the alert ends, begins and becomes a warning.
    clear: float = 0.5
    notice: float = 2.5
    warning: float = 4.0

    @property
    def ordered(self) -> bool:
        return 0 < self.floor < self.sure < 1 and 0 < self.clear < self.notice <= self.warning < math.inf


DEFAULT_RULES = {
    "anger": AlertRule(floor=0.2, sure=0.9, notice=1.05, warning=3.0),
    AGITATION: AlertRule(floor=0.2, sure=0.9, notice=1.05, warning=3.0),
    "fear": AlertRule(floor=0.15, sure=0.35, notice=1.05, warning=3.0),
    "sadness": AlertRule(floor=0.3, sure=0.75, notice=1.05, warning=3.0),
}


def default_rule(kind: str) -> AlertRule:
    return DEFAULT_RULES.get(kind, AlertRule())


class DriverSettings(Settings, frozen=True):
    #: Adapt to how this voice usually sounds.
    baseline: bool = True
    #: A file that keeps the baseline between runs.
    profile: Path | None = None
    #: A folder that keeps a profile for each driver who is chosen by name.
    profiles: Path | None = None
    #: Evidence older than this makes the state invalid, and its alerts expire.
    stale_s: float = 30.0
    #: Evidence loses half its weight in this time.
    half_life_s: float = 20.0
    #: The kinds of alert that are on.
    alerts: tuple[str, ...] = ("anger", AGITATION)
    #: Kind -> the keys of its `AlertRule` that differ from the default.
    rules: dict[str, dict[str, float]] = {}  # noqa: RUF012 - msgspec copies it

    def __post_init__(self) -> None:
        if not (0 < self.stale_s < math.inf and 0 < self.half_life_s < math.inf):
            raise ValueError("stale_s and half_life_s must be above 0 and finite")
        if NEUTRAL in self.alerts:
            raise ValueError(f"`{NEUTRAL}` is no kind of alert")
        for kind, changes in self.rules.items():
            keys = AlertRule.__struct_fields__
            if unknown := sorted(changes.keys() - keys):
                raise ValueError(f"unknown key `rules.{kind}.{unknown[0]}`; a rule has {', '.join(keys)}")
            if not (rule := self.rule(kind)).ordered:
                raise ValueError(
                    f"rules.{kind} needs 0 < floor < sure < 1 and 0 < clear < notice <= warning, and has {asdict(rule)}"
                )

    def rule(self, kind: str, tuned: Mapping[str, float] = {}) -> AlertRule:
        """The config's keys over those that were `tuned` for the bundle, or over the default where the two clash."""
        default, changes = asdict(default_rule(kind)), self.rules.get(kind, {})
        rule = AlertRule(**default | {key: tuned[key] for key in tuned.keys() & default.keys()} | changes)
        return rule if rule.ordered else AlertRule(**default | changes)


MAX_FILE_MB = 4000


class RecordSettings(Settings, frozen=True):
    #: Where to record drives. Without it nothing is recorded unless `carmood ctl record start` asks.
    folder: Path | None = None
    #: A new file begins before one grows past this many megabytes, and after an hour.
    file_mb: Annotated[int, Meta(ge=1, le=MAX_FILE_MB)] = 100
    #: The oldest recordings in the folder are deleted to keep it within this many megabytes. By default none are.
    keep_mb: Annotated[int, Meta(ge=2)] | None = None
    #: Recordings older than this many days are deleted. By default none are.
    keep_days: Annotated[float, Meta(gt=0, le=36_500)] | None = None
    #: Without audio, only messages and marks are kept.
    audio: bool = True

    def __post_init__(self) -> None:
        if self.keep_mb is not None and self.keep_mb < 2 * self.file_mb:
            raise ValueError(f"keep_mb must hold two files, so be at least {2 * self.file_mb}; or lower file_mb")


class Config(Settings, frozen=True):
    """Everything that a user can set. Read one with `carmood.tomlfile.load_toml(path, Config)`."""

    #: A bundle's folder; the shipped one by default.
    bundle: Path | None = None
    #: The car's name in recordings and summaries.
    vehicle: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARACTERS)] | None = None
    audio: AudioSettings = AudioSettings()
    words: WordsSettings = WordsSettings()
    driver: DriverSettings = DriverSettings()
    bus: BusSettings = BusSettings()
    record: RecordSettings = RecordSettings()
