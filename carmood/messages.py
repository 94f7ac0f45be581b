"""The messages on the bus. docs/protocol.md is their specification."""

from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from carmood.errors import CarmoodError

VERSION = 1

Probabilities = dict[str, float]
Reason = Literal["too_short", "too_noisy", "clipped", "low_confidence"]
Status = Literal["ok", "no_evidence", "stale", "too_noisy", "held", "no_microphone", "stopping"]
Level = Literal["notice", "warning"]
Ended = Literal["recovered", "expired", "reset", "fault", "shutdown"]
Source = Literal["live", "replay"]
MicrophoneStatus = Literal["ok", "starting", "absent", "stalled", "silent"]
Shed = Literal["early_estimates", "words", "audio"]
Speaker = Literal["driver", "unknown"]
Attribution = Literal["position", "voice", "none"]
Grounds = Literal["position", "loudspeaker", "voice", "song"]
ChannelStatus = Literal["ok", "silent", "dead", "copy", "late", "drifting", "swapped", "clipped", "unheard"]
OutburstKind = Literal["scream", "laughter"]


class Message(msgspec.Struct, kw_only=True, tag_field="topic"):
    """The envelope. `run`, `source` and `sent` are set on the wire only."""

    v: int = VERSION
    #: Counted per topic, from 0.
    seq: int = 0
    #: Stream time in seconds, gaps included, at which the message was decided.
    t: float
    run: str | UnsetType = UNSET
    source: Source | UnsetType = UNSET
    #: Seconds of CLOCK_BOOTTIME.
    sent: float | UnsetType = UNSET

    @property
    def topic(self) -> str:
        return str(self.__struct_config__.tag)


class Estimate(Message, kw_only=True, tag="emotion.estimate"):
    """The emotion of one utterance: early while it lasts, and once as final."""

    utterance: int
    start: float
    end: float
    final: bool
    #: None when unsure; `reason` says why.
    emotion: str | None
    probabilities: Probabilities
    reason: Reason | None
    #: Each voice expert's vote, their fusion (`voice`) and the belief network's (`words`).
    experts: dict[str, Probabilities]
    #: Whether words went into this estimate. Early estimates do not wait for them: `pending`.
    words: Literal["heard", "none", "late", "off", "pending"]
    snr_db: float
    speaker: Speaker = "unknown"
    #: From 0 (flat) to 1 (agitated); None where the bundle does not tell.
    arousal: float | None = None
    #: It takes back the early estimates of what turned out to be no speech, or someone else's, and is no evidence.
    retracted: bool = False


class Outburst(Message, kw_only=True, tag="emotion.outburst"):
    """A scream or laughter, as soon as it is recognised."""

    kind: OutburstKind
    start: float
    end: float
    probability: float
    speaker: Speaker


class OtherSpeech(Message, kw_only=True, tag="speech.other"):
    """Speech or song that was set aside."""

    start: float
    end: float
    why: Grounds


class ActiveAlert(msgspec.Struct, kw_only=True):
    """An alert that holds now."""

    id: int
    kind: str
    level: Level
    since: float
    #: `unknown` where it may be someone else's.
    speaker: Speaker = "unknown"


class State(Message, kw_only=True, tag="emotion.state"):
    """The driver's state. Only the status `ok` is valid."""

    valid: bool
    status: Status
    emotion: str | None
    probabilities: Probabilities | None
    #: Seconds since the newest evidence.
    age_s: float | None
    alerts: list[ActiveAlert]
    #: The kinds of alert that this bundle and config can raise.
    alert_kinds: list[str]
    arousal: float | None = None
    #: How the driver is told from others.
    attribution: Attribution = "none"
    #: The names of the holds that are on; `off` while the monitor is switched off.
    holds: list[str] = []


class Alert(Message, kw_only=True, tag="emotion.alert"):
    """An alert began, changed its level or ended."""

    id: int
    kind: str
    active: bool
    level: Level
    since: float
    ended: Ended | None = None
    speaker: Speaker = "unknown"


class Enrolment(msgspec.Struct, kw_only=True):
    """How far the latest enrolment has come, in seconds of speech."""

    status: Literal["listening", "done", "failed"]
    heard_s: float
    wanted_s: float


class Channel(msgspec.Struct, kw_only=True):
    """One channel of the audio, and whether it works."""

    role: str
    status: ChannelStatus


class Health(Message, kw_only=True, tag="health"):
    """How the live monitor itself is doing."""

    microphone: MicrophoneStatus
    #: RMS in dB of full scale since the last health; None where no sound came.
    level_db: float | None
    #: The share of samples at full scale since the last health.
    clipped: float
    #: Samples (at 16 kHz) lost to overruns and suspends, since the start.
    samples_lost: int
    #: The most audio that waited for analysis since the last health.
    lag_s: float
    #: `off`, or the speech recogniser's status.
    recogniser: str
    bundle: str
    recording: bool
    #: The work given up for want of CPU, in the order in which it goes.
    shed: list[Shed]
    #: All that is not working in full, for whatever cause.
    degraded: list[str]
    #: Whether the monitor is switched off. The microphone is then closed, and counts as absent.
    off: bool = False
    #: The chosen driver's name.
    driver: str | None = None
    enrolment: Enrolment | None = None
    channels: list[Channel] = []


TOPICS: dict[str, type[Message]] = {
    str(kind.__struct_config__.tag): kind for kind in (Estimate, State, Alert, Outburst, OtherSpeech, Health)
}


class _Header(msgspec.Struct):
    topic: str
    v: int


def encode(message: Message) -> bytes:
    """The message as one line of UTF-8 JSON."""
    return msgspec.json.encode(message)


def decode(payload: bytes | str) -> Message:
    """Read a message. Unknown fields are ignored; an unknown version or topic is refused."""
    try:
        header = msgspec.json.decode(payload, type=_Header)
        if header.v != VERSION:
            raise CarmoodError(f"got a message of version {header.v}, and this carmood reads {VERSION}; upgrade it")
        if header.topic not in TOPICS:
            raise CarmoodError(f"got a message with the unknown topic {header.topic!r}")
        return msgspec.json.decode(payload, type=TOPICS[header.topic])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CarmoodError(f"got something that is no carmood message: {error}") from error
