"""What a drive came to: its final estimates, alerts and the like, stored as the lines that `replay --json` prints."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from carmood.errors import CarmoodError
from carmood.messages import Alert, Ended, Estimate, Level, Message, OtherSpeech, Outburst, State, encode
from carmood.recording.migrations import decode_stored

MAX_LINE_BYTES = 1 << 20


class Episode(NamedTuple):
    """One alert from its start to its end, with the highest level that it reached."""

    kind: str
    start: float
    end: float
    level: Level
    ended: Ended | None


class Outcome(msgspec.Struct):
    estimates: list[Estimate] = []
    alerts: list[Alert] = []
    #: The first and the last state.
    states: list[State] = []
    outbursts: list[Outburst] = []
    others: list[OtherSpeech] = []
    #: What was found wrong with the drive's file, to be said again whenever this outcome is used.
    warnings: list[str] = []

    @classmethod
    def of(cls, messages: Iterable[Message]) -> "Outcome":
        outcome = cls()
        for message in messages:
            outcome.add(message)
        return outcome

    def add(self, message: Message) -> None:
        if isinstance(message, State):
            self.states[1:] = [message]
        elif isinstance(message, Alert):
            self.alerts.append(message)
        elif isinstance(message, Estimate) and message.final and not message.retracted:
            self.estimates.append(message)
        elif isinstance(message, Outburst):
            self.outbursts.append(message)
        elif isinstance(message, OtherSpeech):
            self.others.append(message)

    @property
    def end(self) -> float:
        return self.states[-1].t if self.states else 0.0

    @property
    def seconds(self) -> float:
        """The drive's length, gaps included. States come every half second, also where a file begins in mid-drive."""
        return self.end - max(self.states[0].t - 0.5, 0) if self.states and self.states[0].seq else self.end

    @property
    def speech_seconds(self) -> float:
        return sum(estimate.end - estimate.start for estimate in self.estimates)

    @property
    def alert_kinds(self) -> list[str]:
        return self.states[-1].alert_kinds if self.states else []

    def episodes(self) -> list[Episode]:
        """The alerts in order of their start, with those that held when the drive began or ended."""
        episodes = {
            alert.id: Episode(alert.kind, alert.since, self.end, alert.level, None)
            for state in self.states[:1]
            for alert in state.alerts
        }
        for alert in self.alerts:
            level = episodes[alert.id].level if alert.id in episodes and alert.level == "notice" else alert.level
            episodes[alert.id] = Episode(
                alert.kind, alert.since, self.end if alert.active else alert.t, level, alert.ended
            )
        return sorted(episodes.values(), key=lambda episode: episode.start)

    def lines(self) -> bytes:
        messages: list[Message] = [*self.estimates, *self.alerts, *self.outbursts, *self.others, *self.states]
        return b"".join(encode(message) + b"\n" for message in sorted(messages, key=lambda message: message.t))


def read_outcome(path: Path) -> Outcome:
    """Read JSON lines from `replay`, `run` or `listen`, all of one drive."""
    outcome = Outcome.of(_read_messages(path))
    if not outcome.states:
        raise CarmoodError(f"{path} holds no results; make them with `carmood replay DRIVE --json`")
    return outcome


def _read_messages(path: Path) -> Iterator[Message]:
    number, last_state = 0, -1
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_BYTES):
                number += 1
                if line.strip():
                    yield (message := decode_stored(line))
                    if isinstance(message, State):
                        if message.seq < last_state:
                            raise CarmoodError("another drive begins here; keep each drive's results in its own file")
                        last_state = message.seq
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CarmoodError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except CarmoodError as error:
        raise CarmoodError(f"{path}, line {number}: {error}") from error
