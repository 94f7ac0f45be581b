"""The vehicle's signals as commands to the monitor. The time is an argument, and nothing here touches a socket."""

import math
from typing import Any

from carmood.events import ChooseDriver, Hold, Mark, Off, On, Release, Reset
from carmood.vehicle.dbc import Catalogue
from carmood.vehicle.settings import CanSettings, Trigger
from carmood.vehicle.watch import Watch, as_number

Order = Hold | Release | Reset | Mark | Off | On | ChooseDriver
#: A later reset would hit the new driver's own evidence, and a later mark would point at the wrong moment.
RESET_PATIENCE_S, MARK_PATIENCE_S = 10.0, 2.0
#: A long hold is renewed this often, and a short one after a quarter of its time.
RENEWAL_S = 10.0


class Rule:
    """It sees a signal's meanings, and owes the monitor an order until that has been sent or has lapsed."""

    def __init__(self, name: str, watch: Watch) -> None:
        self.name, self.watch = name, watch
        self._last: Any = None
        self._owed: Order | None = None
        self._until = math.inf

    def see(self, meaning: Any, now: float) -> None:
        if meaning != self._last:
            self._change(meaning, now)
        self._last = meaning

    def _change(self, meaning: Any, now: float) -> None:
        """The signal's meaning is about to differ from `_last`, which is None at first."""

    def due(self, now: float) -> Order | None:
        return self._owed if now < self._until else None

    def sent(self, order: Order, now: float) -> None:
        if order is self._owed:
            self._owed = None

    def doubt(self, restarted: bool) -> None:
        """The monitor has restarted, or else may have lost a hold."""


class Holder(Rule):
    """Keeps a hold up from a frame that asks for it until one that does not, or until `timeout_s` without any."""

    def __init__(self, name: str, watch: Watch, timeout_s: float) -> None:
        super().__init__(f"hold.{name}", watch)
        self._hold, self._timeout_s, self._until = f"can:{name}", timeout_s, -math.inf
        #: When the monitor's hold ends. At first that is unknown, as an earlier bridge may have left one.
        self._held_until: float | None = None

    def see(self, meaning: bool, now: float) -> None:
        self._last, self._until = meaning, now + self._timeout_s

    def due(self, now: float) -> Hold | Release | None:
        held = self._held_until
        if now >= self._until:
            return None
        if not self._last:
            return Release(self._hold) if held is None or now < held else None
        if held is None or self._until - held > min(self._timeout_s / 4, RENEWAL_S):
            return Hold(min(math.ceil((self._until - now) * 1000) / 1000, self._timeout_s), self._hold)
        return None

    def sent(self, order: Order, now: float) -> None:
        self._held_until = now + order.seconds if isinstance(order, Hold) else -math.inf

    def doubt(self, restarted: bool) -> None:
        self._held_until = None


class Resetter(Rule):
    """The first value is no change, since the bridge may start in mid-drive."""

    def _change(self, meaning: bool, now: float) -> None:
        if meaning and self._last is not None:
            self._owed, self._until = Reset(), now + RESET_PATIENCE_S


class Marker(Rule):
    def _change(self, meaning: bool, now: float) -> None:
        if meaning:
            self._owed, self._until = Mark(self.name.removeprefix("mark.")), now + MARK_PATIENCE_S


class Switch(Rule):
    """`off` is insisted on. `on` counts only as a change, so that it does not undo an `off` from elsewhere."""

    def __init__(self, name: str, watch: Watch, *, buttons: bool) -> None:
        super().__init__(name, watch)
        self._last = "idle" if buttons else None

    def _change(self, meaning: str, now: float) -> None:
        if meaning == "off":
            self._owed = Off()
        elif meaning == "on" and self._last:
            self._owed = On()

    def doubt(self, restarted: bool) -> None:
        if self._last == "off":
            self._owed = Off()


class Chooser(Rule):
    def _change(self, meaning: str, now: float) -> None:
        self._owed = ChooseDriver(meaning)

    def doubt(self, restarted: bool) -> None:
        if restarted and self._last is not None:
            self._owed = ChooseDriver(self._last)


def make_triggers(catalogue: Catalogue, settings: CanSettings) -> list[Rule]:
    def watch(trigger: Trigger) -> Watch[bool]:
        return Watch(catalogue, trigger.signal, [(trigger.when, True)], False)

    rules: list[Rule] = [Holder(name, watch(each), each.timeout_s) for name, each in settings.hold.items()]
    rules += [Resetter(f"reset.{name}", watch(each)) for name, each in settings.reset.items()]
    rules += [Marker(f"mark.{name}", watch(each)) for name, each in settings.mark.items()]
    if switch := settings.listening:
        positions = [(switch.off, "off"), (switch.on, "on"), (switch.idle, "idle")]
        rules.append(Switch("listening", Watch(catalogue, switch.signal, positions, None), buttons=switch.idle != ()))
    if driver := settings.driver:
        names = [(as_number(key), name) for key, name in driver.names.items()]
        rules.append(Chooser("driver", Watch(catalogue, driver.signal, names, "")))
    return rules
