"""Quantities as CAN frames, each with an alive counter and a checksum."""

import can
from cantools.database import Message, Signal

from carmood.errors import CarmoodError
from carmood.vehicle import dbc
from carmood.vehicle.checksums import Protection
from carmood.vehicle.dbc import Catalogue, check_fits, plain, signal_of, suggestion, value_table, with_sign
from carmood.vehicle.quantities import QUANTITIES, UNKNOWN, Reading
from carmood.vehicle.settings import Output, Sending

#: A copy of carmood.dbc's message may be older than these signals.
_OPTIONAL = {"AgitationAlert", "Listening", "Recording", "Channels", "Speaker"}


def make_encoders(catalogue: Catalogue, send: dict[str, Sending] | None) -> list["Encoder"]:
    if send is not None:
        return [Encoder(catalogue.message(name), each) for name, each in send.items()]
    message = catalogue.message("CarmoodState")
    absent = _OPTIONAL - {signal.name for signal in message.signals}
    # It carries `anger_alert` in the signal AngerAlert, and so on.
    signals = {signal: name for name in QUANTITIES if (signal := name.title().replace("_", "")) not in absent}
    return [Encoder(message, Sending(signals=dict(signals), counter="Counter", checksum="Checksum"))]


class Encoder:
    """Makes one message's frames. All that could go wrong with a value is refused here, at the start."""

    def __init__(self, message: Message, sending: Sending) -> None:
        dbc.check_layout(message)
        for key in ("counter", "checksum"):
            if getattr(sending, key) is None:
                raise CarmoodError(f'[send.{message.name}] needs `{key}`: the name of that signal, or "" for none')
        names = [*sending.signals, *filter(None, (sending.counter, sending.checksum))]
        if twice := [name for name in names if names.count(name) > 1]:
            raise CarmoodError(f"{message.name}.{twice[0]} is given two jobs")
        self.message = message
        self.cycle_s = (sending.cycle_ms or message.cycle_time or 100) / 1000
        if not 0.01 <= self.cycle_s <= 1:
            raise CarmoodError(f"{message.name} needs a cycle of 10 to 1000 ms; set `cycle_ms`")
        self._codings = {}
        for name, output in sending.signals.items():
            signal = signal_of(message, name)
            self._codings[signal.name] = _Coding(signal, Output(quantity=output) if isinstance(output, str) else output)
        self._protection, self._count = Protection(message, sending), 0
        used = [signal_of(message, name) for name in names]
        self._idle = {
            each.name: 0 if each in used else with_sign(each, each.raw_initial or 0) for each in message.signals
        }

    def __call__(self, reading: Reading) -> can.Message:
        """The next frame."""
        message, protection = self.message, self._protection
        raw = self._idle | {name: coding(reading) for name, coding in self._codings.items()}
        if protection.counter:
            raw[protection.counter.name] = with_sign(protection.counter, self._count)
        data = bytearray(message.encode(raw, scaling=False, strict=False))
        protection.seal(data, self._count)
        self._count = (self._count + 1) % protection.period
        return can.Message(
            arbitration_id=message.frame_id,
            is_extended_id=message.is_extended_frame,
            is_fd=dbc.is_fd(message),
            bitrate_switch=dbc.switches_bit_rate(message),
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
            self._raw = {plain(name): int(with_sign(signal, raw)) for name, raw in output.values.items()}
            needed = (UNKNOWN,)
        if strange := [name for name in self._raw if name not in names]:
            raise CarmoodError(f"{signal.name}: {output.quantity} is never {strange[0]!r}, but {', '.join(names)}")
        if missing := [name for name in needed if name not in self._raw]:
            raise CarmoodError(f"{signal.name} has no raw value for {', '.join(missing)}; give them as `values`")
        for name, raw in self._raw.items():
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
