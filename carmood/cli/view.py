"""Messages on standard output: a live view on a terminal, plain lines when piped, or JSON lines."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from carmood.events import OFF
from carmood.messages import Alert, Enrolment, Estimate, Health, Message, OtherSpeech, Outburst, State, encode
from carmood.plumbing.display import GROUNDS, clock, printable, spoken

log = logging.getLogger(__name__)


class View:
    """Plain lines: each final estimate and alert, and the state and health when they change."""

    #: Whether it redraws the terminal, which leaves no room for a progress bar.
    live = False

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def begin(self, drive: str) -> None:
        """The messages that follow are those of another drive."""
        self._last.clear()
        self._print(f"# {printable(drive)}")

    def show(self, message: Message) -> None:
        if isinstance(message, Estimate) and not message.final:
            return
        text = describe(message)
        if isinstance(message, State | Health) and self._last.get(message.topic) == text:
            return
        self._last[message.topic] = text
        self._print(f"{clock(message.t):>9}  {text}")

    def level(self, level_db: float | None) -> None:
        """Take the input's level where no `health` carries it."""

    def notice(self, text: str, *, stale: bool = False) -> None:
        """Tell of something that is no message. `stale` says that the state last shown no longer holds."""
        if stale:
            self._last.clear()
        log.warning("%s", text)

    def _print(self, line: str) -> None:
        print(line, flush=True)


class JsonView(View):
    """Every message, one a line. Once a drive has been named, each also carries its `file`."""

    _opening = b"{"

    def begin(self, drive: str) -> None:
        self._opening = b'{"file":%s,' % msgspec.json.encode(printable(drive))

    def show(self, message: Message) -> None:
        self._print((self._opening + encode(message)[1:]).decode())


@contextmanager
def open_view(*, json: bool = False) -> Iterator[View]:
    """The view that suits standard output."""
    if json:
        yield JsonView()
    elif sys.stdout.isatty():
        from carmood.cli.live import open_live_view

        with open_live_view() as view:
            yield view
    else:
        yield View()


def describe(message: Message) -> str:
    """What a message says, in a line."""
    match message:
        case Estimate(retracted=True):
            text = "estimate  taken back"
        case Estimate(emotion=emotion, probabilities=probabilities):
            verdict = f"{emotion} {probabilities[emotion]:.0%}" if emotion else f"unsure: {spoken(message.reason)}"
            words = "voice and words" if message.words == "heard" else "voice"
            whose = "the driver's " * (message.speaker == "driver")
            text = f"estimate  {verdict} ({message.end - message.start:.1f} s of {whose}speech; {words})"
        case State(valid=True):
            text = f"state     {message.emotion or 'unsure'}{_told(message)}"
        case State():
            text = f"state     unknown: {describe_status(message)}{_told(message)}"
        case Outburst():
            text = f"outburst  {message.kind} {message.probability:.0%}"
        case OtherSpeech():
            text = f"other     {GROUNDS[message.why]} ({message.end - message.start:.1f} s)"
        case Alert():
            text = f"alert     {message.kind}: {message.level if message.active else f'ended, {message.ended}'}"
            text += ", the driver's" * (message.active and message.speaker == "driver")
        case Health():
            text = f"health    {describe_health(message)}"
        case _:
            text = message.topic
    return printable(text)


def _told(state: State) -> str:
    return "" if state.attribution == "none" else f" (the driver is told by {state.attribution})"


def describe_status(state: State) -> str:
    names = ", ".join(filter(None, state.holds))
    return "switched off" if OFF in state.holds else spoken(state.status) + f" ({names})" * bool(names)


def describe_enrolment(enrolment: Enrolment) -> str:
    return f"{enrolment.status}, {enrolment.heard_s:.0f} of {enrolment.wanted_s:g} s of speech"


def describe_health(health: Health) -> str:
    parts = ["switched off" if health.off else f"microphone {health.microphone}", f"words {health.recogniser}"]
    parts += ["recording"] * health.recording
    parts += [f"driver {health.driver}"] * bool(health.driver)
    parts += [f"enrolment {describe_enrolment(health.enrolment)}"] if health.enrolment else []
    parts += [f"degraded: {', '.join(health.degraded)}"] * bool(health.degraded)
    return "; ".join(parts)
