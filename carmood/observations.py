"""What hearing passes to judging."""

from dataclasses import dataclass

from carmood.events import Voice, Words
from carmood.messages import Grounds, OutburstKind, Reason, Speaker
from carmood.voice.expert import Votes


@dataclass(frozen=True, kw_only=True)
class Span:
    """An utterance so far, in seconds of stream time."""

    utterance: int
    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class Speech(Span):
    """Speech that may be the driver's."""

    voice: Voice
    votes: Votes
    #: None while the utterance lasts.
    words: Words | None
    snr_db: float
    #: As `levels_db` gives them.
    levels: tuple[float, float]
    #: Why the audio cannot be trusted, whatever the experts make of it.
    flaw: Reason | None


@dataclass(frozen=True, kw_only=True)
class Retraction(Span):
    """What was passed on as speech while it lasted is none, or is someone else's."""

    snr_db: float


@dataclass(frozen=True, kw_only=True)
class Burst(Span):
    kind: OutburstKind
    probability: float
    speaker: Speaker


@dataclass(frozen=True, kw_only=True)
class SetAside(Span):
    why: Grounds


Observation = Speech | Retraction | Burst | SetAside
