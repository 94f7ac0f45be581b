"""What a recording holds besides the monitor's messages. docs/drives.md describes the format."""

import zlib
from typing import Any, Literal

import msgspec

from carmood.events import Role
from carmood.sound import RATE

FORMAT = 3
SUFFIX = ".mcap"
AUDIO_TOPIC, EVENT_TOPIC = "audio", "event"
AUDIO_SCHEMA, EVENT_SCHEMA = "foxglove.RawAudio", "carmood.Event"
#: The names of the metadata record that holds the `Header`, and of the attachment with the monitor's state.
HEADER, SNAPSHOT = "carmood", "monitor-state"


class Header(msgspec.Struct, kw_only=True):
    """Stored as MCAP metadata: one key a field, each value JSON, and `crc` with their `checksum`."""

    format: int = FORMAT
    carmood: str
    bundle: str
    vosk_model: str | None
    config: dict[str, Any]
    vehicle: str | None = None
    driver: str | None = None
    #: The stream time at which this file begins, the seconds then left of each hold, and the channels' roles.
    start: float = 0.0
    holds: dict[str, float] = {}
    roles: tuple[Role, ...] = ()
    #: False where only messages and marks are kept.
    audio: bool = True


def checksum(metadata: dict[str, str]) -> int:
    """MCAP has none for metadata."""
    return zlib.crc32(msgspec.json.encode({key: value for key, value in metadata.items() if key != "crc"}))


class Time(msgspec.Struct):
    sec: int
    nsec: int


class RawAudio(msgspec.Struct, kw_only=True):
    """A block of the audio that the monitor analysed, its channels interleaved."""

    timestamp: Time
    data: bytes
    format: Literal["pcm-s16"] = "pcm-s16"
    sample_rate: int = RATE
    number_of_channels: int = 1
