"""What a drive came to: its final estimates, alerts and the like, stored as the lines that `replay --json` prints."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import replace

from carmood.errors import CarmoodError
from carmood.messages import Alert, Ended, Estimate, Health, Level, Message, OtherSpeech, Outburst, State, encode
from carmood.recording.migrations import decode_stored
from carmood.recording.reader import Marked
from carmood.sound import RATE

MAX_LINE_BYTES = 1 << 20
#: States and health come more often than this, unless the machine slept or the file has a hole.
SILENCE_S = 2.0


class Episode(NamedTuple):
    """One alert from its start to its end, with the highest level that it reached."""

    kind: str
    start: float
    end: float
    level: Level
    ended: Ended | None


class Fault(NamedTuple):
    """A time in which something did not work: `file`, or what `health` calls degraded."""

    kind: str
    start: float
    end: float


class Warned(NamedTuple):
    """What was found wrong with a drive's file or its channels."""

    text: str


class Origin(NamedTuple):
    """The time at which a file begins, where the messages' clock does not begin with it."""

    t: float


Said = Message | Marked | Fault | Warned | Origin
T = TypeVar("T", bound=Said)


def shifted(item: T, seconds: float) -> T:
    """The same, on a clock that is this far ahead."""
    if not seconds:
        return item
    names = (name for name in ("t", "start", "end", "since") if hasattr(item, name))
    # Seven places hold a whole number of samples.
    times: dict[str, Any] = {name: round(getattr(item, name) + seconds, 7) for name in names}
    if isinstance(item, State):
        times["alerts"] = [replace(alert, since=round(alert.since + seconds, 7)) for alert in item.alerts]
    return cast(T, replace(item, **times) if isinstance(item, Message) else item._replace(**times))


class Outcome(msgspec.Struct):
    estimates: list[Estimate] = []
    alerts: list[Alert] = []
    #: The first and the last state.
    states: list[State] = []
    outbursts: list[Outburst] = []
    others: list[OtherSpeech] = []
    #: What was found wrong with the drive's file, to be said again whenever this outcome is used.
    warnings: list[str] = []
    marks: list[Marked] = []
    #: By kind, in order of time.
    faults: dict[str, list[Fault]] = {}
    #: The time, on the messages' clock, at which the file begins.
    origin: float = 0.0
    #: The seconds with a valid state, and those for which there is no state at all.
    valid_s: float = 0.0
    silent_s: float = 0.0

    @classmethod
    def of(cls, messages: Iterable[Said]) -> "Outcome":
        outcome = cls()
        for message in messages:
            outcome.add(message)
        return outcome

    def add(self, message: Said) -> None:
        if isinstance(message, State):
            self._add_state(message)
        elif isinstance(message, Health):
            starting = {"microphone": message.microphone, "words": message.recogniser}
            for kind in message.degraded:
                if starting.get(kind) != "starting":
                    self._add_fault(Fault(kind, message.t, message.t))
        elif isinstance(message, Fault):
            self._add_fault(message)
        elif isinstance(message, Marked):
            self.marks.append(message)
        elif isinstance(message, Warned):
            self.warnings.append(message.text)
        elif isinstance(message, Origin):
            self.origin = message.t
        elif isinstance(message, Alert):
            self.alerts.append(message)
        elif isinstance(message, Estimate) and message.final and not message.retracted:
            self.estimates.append(message)
        elif isinstance(message, Outburst):
            self.outbursts.append(message)
        elif isinstance(message, OtherSpeech):
            self.others.append(message)

    def extend(self, later: "Outcome", shift: float) -> None:
        """Go on with the drive's next file, whose times are `shift` seconds less than they are here."""
        said: list[Said] = [*later.states[:1], *later.estimates, *later.alerts, *later.outbursts, *later.others]
        for each in chain(said, later.marks, *later.faults.values()):
            self.add(shifted(each, shift))
        self.states[1:] = [shifted(each, shift) for each in later.states[-1:]] or self.states[1:]
        self.warnings += later.warnings
        self.valid_s, self.silent_s = self.valid_s + later.valid_s, self.silent_s + later.silent_s

    def _add_state(self, state: State) -> None:
        if (passed := state.t - self.end) > SILENCE_S and self.states:
            self.silent_s += passed
        elif self.states and self.states[-1].valid:
            self.valid_s += passed
        self.states[1:] = [state]
        if state.status == "no_microphone":
            self._add_fault(Fault("microphone", state.t, state.t))

    def _add_fault(self, fault: Fault) -> None:
        """One that meets another of its kind is the same fault."""
        own = self.faults.setdefault(fault.kind, [])
        first = bisect_left(own, fault.start - SILENCE_S, key=lambda each: each.end)
        last = bisect_right(own, fault.end + SILENCE_S, key=lambda each: each.start)
        met = [fault, *own[first:last]]
        own[first:last] = [Fault(fault.kind, min(each.start for each in met), max(each.end for each in met))]

    @property
    def end(self) -> float:
        return self.states[-1].t if self.states else 0.0

    @property
    def seconds(self) -> float:
        """The drive's length, less suspends and holes. States come every half second, also in mid-drive."""
        begin = max(self.states[0].t - 0.5, 0) if self.states and self.states[0].seq else 0
        return self.end - begin - self.silent_s

    @property
    def speech_seconds(self) -> float:
        return sum(estimate.end - estimate.start for estimate in self.estimates)

    @property
    def alert_kinds(self) -> list[str]:
        return self.states[-1].alert_kinds if self.states else []

    def episodes(self) -> list[Episode]:
        """The alerts in order of their start, with those that held when the drive began or ended."""
        episodes = {
            (alert.id, round(alert.since * RATE)): Episode(alert.kind, alert.since, self.end, alert.level, None)
            for state in self.states[:1]
            for alert in state.alerts
        }
        for alert in self.alerts:
            key = alert.id, round(alert.since * RATE)
            level = episodes[key].level if key in episodes and alert.level == "notice" else alert.level
            episodes[key] = Episode(alert.kind, alert.since, self.end if alert.active else alert.t, level, alert.ended)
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
    number, last_seq, last_t = 0, -1, 0.0
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_BYTES):
                number += 1
                if line.strip():
                    yield (message := decode_stored(line))
                    if isinstance(message, State):
                        if message.seq < last_seq or message.t < last_t:
                            raise CarmoodError("another drive begins here; keep each drive's results in its own file")
                        last_seq, last_t = message.seq, message.t
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CarmoodError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except CarmoodError as error:
        raise CarmoodError(f"{path}, line {number}: {error}") from error
