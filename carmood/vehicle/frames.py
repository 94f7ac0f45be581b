"""Quantities as CAN frames, each with an alive counter and a checksum."""

from collections.abc import Callable

import can
from cantools.database import Message, Signal
from crccheck.checksum import Checksum8, ChecksumXor8
from crccheck.crc import Crc8Autosar, Crc8SaeJ1850

from carmood.errors import CarmoodError
from carmood.vehicle.dbc import Catalogue, check_fits, check_layout, plain, signal_of, suggestion, value_table
from carmood.vehicle.quantities import QUANTITIES, UNKNOWN, Reading
from carmood.vehicle.settings import Algorithm, Output, Sending

CHECKSUMS: dict[Algorithm, Callable[[bytes], int]] = {
    "crc8_sae_j1850": Crc8SaeJ1850.calc,
    "crc8_autosar": Crc8Autosar.calc,
    "xor": ChecksumXor8.calc,
    "sum": Checksum8.calc,
}
#: What carmood.dbc's message carries: `anger_alert` in the signal AngerAlert, and so on.
DEFAULT = {
    "CarmoodState": Sending(
        signals={name.title().replace("_", ""): name for name in QUANTITIES}, counter="Counter", checksum="Checksum"
    )
}


def make_encoders(catalogue: Catalogue, send: dict[str, Sending] | None) -> list["Encoder"]:
    return [Encoder(catalogue.message(name), each) for name, each in (DEFAULT if send is None else send).items()]


class Encoder:
    """Makes one message's frames. All that could go wrong with a value is refused here, at the start."""

    def __init__(self, message: Message, sending: Sending) -> None:
        check_layout(message)
        names = [*sending.signals, *filter(None, (sending.counter, sending.checksum))]
        if twice := [name for name in names if names.count(name) > 1]:
            raise CarmoodError(f"{message.name}.{twice[0]} is given two jobs")
        self.message, self._sending = message, sending
        self.cycle_s = (sending.cycle_ms or message.cycle_time or 100) / 1000
        if not 0.01 <= self.cycle_s <= 1:
            raise CarmoodError(f"{message.name} needs a cycle of 10 to 1000 ms; set `cycle_ms`")
        self._codings = {
            name: _Coding(signal_of(message, name), Output(quantity=output) if isinstance(output, str) else output)
            for name, output in sending.signals.items()
        }
        self._idle = {signal.name: signal.raw_initial or 0 for signal in message.signals}
        for signal in message.signals:
            check_fits(signal, self._idle[signal.name])
        self._count, self._period = 0, _period(signal_of(message, sending.counter)) if sending.counter else 1
        self._checksum_at = _byte_of(signal_of(message, sending.checksum)) if sending.checksum else None

    def __call__(self, reading: Reading) -> can.Message:
        """The next frame."""
        message, sending = self.message, self._sending
        raw = self._idle | {name: coding(reading) for name, coding in self._codings.items()}
        if sending.counter:
            raw[sending.counter], self._count = self._count, (self._count + 1) % self._period
        data = bytearray(message.encode(raw, scaling=False, strict=False))
        if (at := self._checksum_at) is not None:
            data[at] = CHECKSUMS[sending.algorithm](bytes([*sending.data_id, *data[:at], *data[at + 1 :]]))
        return can.Message(
            arbitration_id=message.frame_id,
            is_extended_id=message.is_extended_frame,
            is_fd=message.is_fd or message.length > 8,
            data=data,
        )


class _Coding:
    """A quantity's values as one signal's raw values."""

    def __init__(self, signal: Signal, output: Output) -> None:
        self._signal, self._quantity = signal, output.quantity
        if output.quantity not in QUANTITIES:
            advice = suggestion(output.quantity, QUANTITIES) or f"; choose from {', '.join(QUANTITIES)}"
            raise CarmoodError(f"{signal.name}: there is no quantity {output.quantity!r}{advice}")
        names = (UNKNOWN, *QUANTITIES[output.quantity])
        if output.values is None:
            self._raw, needed = {name: raw for name, raw in value_table(signal) if name in names}, names
        else:
            self._raw, needed = {plain(name): raw for name, raw in output.values.items()}, (UNKNOWN,)
        if strange := [name for name in self._raw if name not in names]:
            raise CarmoodError(f"{signal.name}: {output.quantity} is never {strange[0]!r}, but {', '.join(names)}")
        if missing := [name for name in needed if name not in self._raw]:
            raise CarmoodError(f"{signal.name} has no raw value for {', '.join(missing)}; give them as `values`")
        for name, raw in self._raw.items():
            check_fits(signal, raw)
            if name != UNKNOWN and raw == self._raw[UNKNOWN]:
                raise CarmoodError(f"{signal.name}: `unknown` and `{name}` have the same raw value; keep them apart")
        self._full = output.full or (100.0 if (signal.unit or "").strip() == "%" else 1.0)
        if not QUANTITIES[output.quantity]:
            self._check_share()

    def _check_share(self) -> None:
        name = self._signal.name
        if not self._signal.scale:
            raise CarmoodError(f"{name} has the factor 0")
        least, most = sorted((self._scaled(0), self._scaled(1)))
        check_fits(self._signal, least)
        check_fits(self._signal, most)
        if least <= self._raw[UNKNOWN] <= most:
            raise CarmoodError(f"{name}: `unknown` needs a raw value outside {least} to {most}, which are real values")
        if most - least < 2 and not self._signal.is_float:
            raise CarmoodError(f"{name} is too coarse for 0 to {self._full:g}; set `full` to its largest real value")

    def _scaled(self, share: float) -> float:
        raw = (share * self._full - self._signal.offset) / self._signal.scale
        return raw if self._signal.is_float else round(raw)

    def __call__(self, reading: Reading) -> float:
        value = reading[self._quantity]
        if isinstance(value, str):
            return self._raw.get(value, self._raw[UNKNOWN])
        return self._scaled(min(max(value, 0.0), 1.0))


def _period(counter: Signal) -> int:
    """A counter wraps after the DBC's maximum, since some keep their top value for "invalid"."""
    values = 2 ** (counter.length - counter.is_signed)
    return min(int(counter.maximum) + 1, values) if counter.maximum and counter.maximum >= 1 else values


def _byte_of(checksum: Signal) -> int:
    if checksum.length != 8 or checksum.start % 8 != (0 if checksum.byte_order == "little_endian" else 7):
        raise CarmoodError(f"the checksum {checksum.name} must fill one whole byte")
    return checksum.start // 8
