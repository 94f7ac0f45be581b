"""What the values of one of the vehicle's signals mean to us."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

import can

from carmood.errors import CarmoodError
from carmood.vehicle.dbc import Catalogue, Reader, identifier, plain, value_table, with_sign
from carmood.vehicle.settings import Values

Meaning = TypeVar("Meaning")


class Watch(Generic[Meaning]):
    """`meanings` pairs the user's values with what they stand for, and `other` is what any other value does."""

    def __init__(
        self, catalogue: Catalogue, name: str, meanings: Iterable[tuple[Values | None, Meaning]], other: Meaning | None
    ) -> None:
        self.message, signal = catalogue.find(name)
        self._read, self._other, table = Reader(self.message, signal), other, value_table(signal)
        choices = f" of {', '.join(text for text, _ in table)}" if table else ""
        self._meanings: dict[float, Meaning] = {}
        for values, meaning in meanings:
            if values is None and signal.length > 1:
                raise CarmoodError(f"{name} has several values; say with `when` which{choices} count")
            for value in values if isinstance(values, tuple) else [1 if values is None else values]:
                named = [raw for text, raw in table if isinstance(value, str) and text == plain(value)]
                raws = named or ([number] if isinstance(number := as_number(str(value)), int) else [])
                if not raws:
                    advice = f"a number or one{choices}" if table else "a number"
                    raise CarmoodError(f"{name} has no value named {value!r}; write {advice}")
                if any(self._meanings.setdefault(with_sign(signal, raw), meaning) != meaning for raw in raws):
                    raise CarmoodError(f"the value {value!r} of {name} is given two meanings")

    def __call__(self, frame: can.Message) -> Meaning | None:
        """None if the frame does not carry the signal."""
        ours = (frame.arbitration_id, frame.is_extended_id) == identifier(self.message)
        if not ours or frame.is_remote_frame or (raw := self._read(bytes(frame.data))) is None:
            return None
        return self._meanings.get(raw, self._other)


def as_number(text: str) -> int | str:
    """The number that the text spells, if any. A TOML key is always text, and people put values in quotes."""
    return int(text, 16 if "x" in text else 10) if re.fullmatch(r"-?[0-9]{1,20}|0x[0-9a-fA-F]{1,16}", text) else text
