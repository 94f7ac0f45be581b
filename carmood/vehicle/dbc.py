"""Finding messages, signals and values in the user's DBC and the shipped one."""

import difflib
import re
from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import cast

from cantools.database import Error, Message, Signal

from carmood.errors import CarmoodError
from carmood.vehicle.excerpts import parsed_name, read_excerpts

SHIPPED = Path(__file__).with_name("carmood.dbc")


class Catalogue:
    """The messages of both files by name, where the user's come first."""

    def __init__(self, path: Path | None) -> None:
        self._theirs = read_excerpts(path) if path else []
        self._excerpts = {excerpt.name: excerpt for excerpt in (*read_excerpts(SHIPPED), *self._theirs)}

    def message(self, name: str) -> Message:
        if name not in self._excerpts:
            raise CarmoodError(f"the DBC has no message {name!r}{suggestion(name, self._excerpts)}")
        excerpt = self._excerpts[name]
        for other in self._theirs:
            if other is not excerpt and other.identifier == excerpt.identifier:
                cure = "" if excerpt in self._theirs else f"; copy {name} from {SHIPPED} into your DBC with a free one"
                raise CarmoodError(
                    f"{name} has the identifier {excerpt.identifier[0]:#x}, which your DBC gives to {other.name}{cure}"
                )
        return excerpt.parse()

    def find(self, name: str) -> tuple[Message, Signal]:
        """The signal `Message.Signal`, or the only one of this name."""
        owner, _, own = name.rpartition(".")
        if not owner:
            owners = [excerpt.name for excerpt in self._excerpts.values() if own in excerpt.signals]
            owners = [each for each in owners if self._excerpts[each] in self._theirs] or owners
            if len(owners) > 1:
                names = ", ".join(f"{each}.{own}" for each in owners)
                raise CarmoodError(f"several messages have a signal {own}; write one of {names}")
            if not owners:
                close = suggestion(own, (each for excerpt in self._excerpts.values() for each in excerpt.signals))
                raise CarmoodError(f"the DBC has no signal {own!r}{close}")
            owner = owners[0]
        message = self.message(owner)
        return message, signal_of(message, own)


class Reader:
    """One signal's raw value in a frame's data, or None where that lacks it.

    It decodes the signal alone: cantools misplaces those that follow an overlap, and refuses a page it does not know.
    """

    def __init__(self, message: Message, signal: Signal, within: tuple[str, ...] = ()) -> None:
        alone = copy(signal)
        alone.is_multiplexer, alone.multiplexer_signal, alone.multiplexer_ids = False, None, None
        try:
            self._alone = Message(0, message.name, message.length, [alone])
        except Error as error:
            raise CarmoodError(str(error)) from error
        self._pages, self._page = signal.multiplexer_ids or [], None
        if signal.multiplexer_signal and signal.name not in within:
            self._page = Reader(message, signal_of(message, signal.multiplexer_signal), (*within, signal.name))

    def __call__(self, data: bytes) -> float | None:
        if self._page and self._page(data) not in self._pages:
            return None
        raw = self._alone.decode_simple(data, decode_choices=False, scaling=False, allow_truncated=True)
        return cast(float | None, next(iter(raw.values()), None))


def identifier(message: Message) -> tuple[int, bool]:
    return message.frame_id, message.is_extended_frame


def is_fd(message: Message) -> bool:
    return message.is_fd or message.length > 8


def switches_bit_rate(message: Message) -> bool:
    assert message.dbc
    own = message.dbc.attributes.get("CANFD_BRS")
    value = own.value if own else message.dbc.attribute_definitions["CANFD_BRS"].default_value
    return is_fd(message) and str(value) == "1"


def signal_of(message: Message, name: str) -> Signal:
    signals = {signal.name: signal for signal in message.signals}
    if parsed_name(name) not in signals:
        raise CarmoodError(f"{message.name} has no signal {name!r}{suggestion(name, signals)}")
    return signals[parsed_name(name)]


def plain(name: object) -> str:
    """A value's name as we compare it, so that "No Evidence" is `no_evidence`."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def value_table(signal: Signal) -> list[tuple[str, int]]:
    choices = signal.choices.items() if signal.choices else ()
    half = 2 ** (signal.length - 1)
    return [(plain(name), int(with_sign(signal, raw))) for raw, name in choices if -half <= raw < 2 * half]


def check_fits(signal: Signal, raw: float) -> None:
    least = -(2 ** (signal.length - 1)) if signal.is_signed else 0
    if not signal.is_float and not least <= raw < least + 2**signal.length:
        raise CarmoodError(f"the raw value {raw} does not fit the {signal.length} bits of {signal.name}")


def with_sign(signal: Signal, raw: float) -> float:
    """A raw value as the signal's own. People and tools write the same bits as 255 and as -1."""
    if signal.is_float:
        return raw
    half, raw = 2 ** (signal.length - 1), int(raw)
    if not -half <= raw < 2 * half:
        raise CarmoodError(f"the raw value {raw} does not fit the {signal.length} bits of {signal.name}")
    return (raw + half) % (2 * half) - half if signal.is_signed else raw % (2 * half)


def suggestion(name: str, known: Iterable[str]) -> str:
    by_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_case, n=1)
    return f"; did you mean {by_case[close[0]]}?" if close else ""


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
