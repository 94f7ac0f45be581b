"""The vehicle's signals as holds and resets. The time is an argument, and nothing here touches a socket."""

import math

import can

from carmood.errors import CarmoodError
from carmood.events import Hold, Release, Reset
from carmood.vehicle.dbc import Catalogue, Reader, identifier, plain, value_table, with_sign
from carmood.vehicle.settings import CanSettings, HoldTrigger, Trigger

#: A reset that the monitor has not taken by then would hit the new driver's own evidence.
RESET_PATIENCE_S = 10.0


class Watch:
    """Whether one signal has one of the values that the user named."""

    def __init__(self, catalogue: Catalogue, trigger: Trigger) -> None:
        self.message, signal = catalogue.find(trigger.signal)
        self._read, table = Reader(self.message, signal), value_table(signal)
        choices = f" of {', '.join(name for name, _ in table)}" if table else ""
        if trigger.when is None and signal.length > 1:
            raise CarmoodError(f"{trigger.signal} has several values; say with `when` which{choices} count")
        self._values: set[float] = set()
        for value in trigger.when if isinstance(trigger.when, tuple) else [1 if trigger.when is None else trigger.when]:
            raws = [value] if isinstance(value, int) else [raw for name, raw in table if name == plain(value)]
            if not raws:
                advice = f"a number or one{choices}" if table else "a number"
                raise CarmoodError(f"{trigger.signal} has no value named {value!r}; write {advice}")
            self._values.update(with_sign(signal, raw) for raw in raws)

    def __call__(self, frame: can.Message) -> bool | None:
        """None if the frame does not carry the signal."""
        ours = (frame.arbitration_id, frame.is_extended_id) == identifier(self.message)
        if not ours or frame.is_remote_frame or (raw := self._read(bytes(frame.data))) is None:
            return None
        return raw in self._values


class Holder:
    """Keeps a hold up while frames ask for it. Each hold that it sends ends by itself, should they or we stop."""

    def __init__(self, name: str, watch: Watch, trigger: HoldTrigger) -> None:
        self.watch, self._name, self._timeout_s = watch, f"can:{name}", trigger.timeout_s
        self._on: bool | None = None
        self._wanted_until = -math.inf
        #: When the monitor's hold ends. At first that is unknown, as an earlier bridge may have left one.
        self._held_until: float | None = None

    def see(self, on: bool, now: float) -> None:
        self._on, self._wanted_until = on, now + self._timeout_s

    def due(self, now: float) -> Hold | Release | None:
        held = self._held_until
        if self._on is None or now >= self._wanted_until:
            return None
        if not self._on:
            return Release(self._name) if held is None or now < held else None
        if held is None or self._wanted_until - held > self._timeout_s / 4:
            return Hold(math.ceil((self._wanted_until - now) * 1000) / 1000, self._name)
        return None

    def sent(self, event: Hold | Release | Reset, now: float) -> None:
        self._held_until = now + event.seconds if isinstance(event, Hold) else -math.inf

    def doubt(self) -> None:
        """The monitor may have lost the hold, or taken one without saying so."""
        self._held_until = None


class Resetter:
    """Resets when the signal changes to a named value. Its first value is no change: the bridge may start mid-drive."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._on: bool | None = None
        self._owed_until = -math.inf

    def see(self, on: bool, now: float) -> None:
        if on and self._on is False:
            self._owed_until = now + RESET_PATIENCE_S
        self._on = on

    def due(self, now: float) -> Reset | None:
        return Reset() if now < self._owed_until else None

    def sent(self, event: Hold | Release | Reset, now: float) -> None:
        self._owed_until = -math.inf

    def doubt(self) -> None:
        """A reset stays owed until it is confirmed, so there is nothing to forget."""


def make_triggers(catalogue: Catalogue, settings: CanSettings) -> list[Holder | Resetter]:
    holders = [Holder(name, Watch(catalogue, trigger), trigger) for name, trigger in settings.hold.items()]
    return [*holders, *(Resetter(Watch(catalogue, trigger)) for trigger in settings.reset.values())]
