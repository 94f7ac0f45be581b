"""Finding messages, signals and values in the user's DBC and the shipped one."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

from cantools.database import Database, Error, Message, Signal

from carmood.errors import CarmoodError

SHIPPED = Path(__file__).with_name("carmood.dbc")
#: Parsing takes up to 170 bytes of memory for each byte, and the service has 1 GB.
MAX_BYTES = 5_000_000


class Catalogue:
    """The messages of both files by name, where the user's come first."""

    def __init__(self, path: Path | None) -> None:
        self._theirs = _read(path) if path else []
        self._messages = {message.name: message for message in (*_read(SHIPPED), *self._theirs)}

    def message(self, name: str) -> Message:
        if name not in self._messages:
            raise CarmoodError(f"the DBC has no message {name!r}{suggestion(name, self._messages)}")
        message = self._messages[name]
        for other in self._theirs:
            if other is not message and identifier(other) == identifier(message):
                raise CarmoodError(
                    f"{name} has the identifier {message.frame_id:#x}, which your DBC gives to {other.name}; "
                    f"copy {name} from {SHIPPED} into your DBC with a free one"
                )
        return message

    def find(self, name: str) -> tuple[Message, Signal]:
        """The signal `Message.Signal`, or the only one of this name."""
        owner, _, own = name.rpartition(".")
        if not owner:
            names = [f"{message.name}.{each.name}" for message in self._messages.values() for each in message.signals]
            if len(matches := [each for each in names if each.endswith(f".{own}")]) > 1:
                raise CarmoodError(f"several messages have a signal {own}; write one of {', '.join(matches)}")
            if not matches:
                close = suggestion(own, (each.partition(".")[2] for each in names))
                raise CarmoodError(f"the DBC has no signal {own!r}{close}")
            owner = matches[0].partition(".")[0]
        message = self.message(owner)
        return message, signal_of(message, own)


def identifier(message: Message) -> tuple[int, bool]:
    return message.frame_id, message.is_extended_frame


def signal_of(message: Message, name: str) -> Signal:
    signals = {signal.name: signal for signal in message.signals}
    if name not in signals:
        raise CarmoodError(f"{message.name} has no signal {name!r}{suggestion(name, signals)}")
    return signals[name]


def plain(name: object) -> str:
    """A value's name as we compare it, so that "No Evidence" is `no_evidence`."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def value_table(signal: Signal) -> list[tuple[str, int]]:
    return [(plain(name), raw) for raw, name in (signal.choices or {}).items()]


def check_fits(signal: Signal, raw: float) -> None:
    least = -(2 ** (signal.length - 1)) if signal.is_signed else 0
    if not signal.is_float and not least <= raw < least + 2**signal.length:
        raise CarmoodError(f"the raw value {raw} does not fit the {signal.length} bits of {signal.name}")


def suggestion(name: str, known: Iterable[str]) -> str:
    by_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_case, n=1)
    return f"; did you mean {by_case[close[0]]}?" if close else ""


def _read(path: Path) -> list[Message]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise CarmoodError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a DBC")
    # Names are ASCII. Comments and units come in any code page.
    text = content.decode("utf-8-sig", errors="replace")
    # Vehicles' files often have overlapping signals in messages that are none of our business.
    database = Database(strict=False)
    try:
        database.add_dbc_string(re.sub(r"\r\n?", "\n", text))
    except Exception as error:  # cantools lets its parser's errors through, of many kinds.
        raise CarmoodError(f"{path} is no DBC file in ASCII, ANSI or UTF-8: {str(error)[:200]!r}") from error
    return database.messages


def check_layout(message: Message) -> None:
    """Refuse a message that cannot be sent as one plain frame."""
    if message.is_multiplexed():
        raise CarmoodError(f"{message.name} is multiplexed; the bridge sends only plain messages")
    if message.length > 8 and message.length not in (12, 16, 20, 24, 32, 48, 64):
        raise CarmoodError(f"{message.name} has {message.length} bytes, which no CAN frame has")
    try:
        message.refresh(strict=True)
    except Error as error:
        raise CarmoodError(str(error)) from error
