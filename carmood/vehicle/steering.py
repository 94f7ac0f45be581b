"""Passing the vehicle's commands to the monitor, in a thread, so that a monitor that hangs delays no frame."""

import threading
from typing import Self

import can

from carmood import client
from carmood.errors import CarmoodError
from carmood.events import ChooseDriver, Hold, Mark, Off, On, Release, Reset
from carmood.plumbing.clock import boottime
from carmood.vehicle.link import Trouble
from carmood.vehicle.triggers import Order, Rule

RETRY_S = 0.2


class Steering:
    def __init__(self, triggers: list[Rule], endpoint: str | None) -> None:
        self._triggers, self._endpoint = triggers, endpoint
        self._changed, self._closing = threading.Condition(), threading.Event()
        #: What `doubt` was told since the triggers last heard of it.
        self._doubts: set[bool] = set()
        self._troubles = {trigger: Trouble(f"pass on [{trigger.name}]") for trigger in triggers}
        #: An order that the monitor refuses must not keep the others waiting.
        self._retry_at = dict.fromkeys(triggers, 0.0)
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Holds are left to run out: the call goes on while the bridge restarts."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(1)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def take(self, frame: can.Message) -> None:
        now = boottime()
        with self._changed:
            for trigger in self._triggers:
                if (meaning := trigger.watch(frame)) is not None:
                    trigger.see(meaning, now)
                    if trigger.due(now):
                        self._changed.notify()

    def doubt(self, *, restarted: bool) -> None:
        with self._changed:
            self._doubts.add(restarted)
            self._changed.notify()

    def _work(self) -> None:
        while due := self._wait():
            trigger, order, now = due
            try:
                self._send(order)
            except CarmoodError as error:
                self._troubles[trigger].note(error)
                self._retry_at[trigger] = boottime() + RETRY_S
                with self._changed:
                    # The monitor may have taken it without saying so.
                    trigger.doubt(restarted=False)
            else:
                self._troubles[trigger].note(None)
                with self._changed:
                    trigger.sent(order, now)

    def _wait(self) -> tuple[Rule, Order, float] | None:
        with self._changed:
            while not self._closing.is_set():
                while self._doubts:
                    restarted = self._doubts.pop()
                    for trigger in self._triggers:
                        trigger.doubt(restarted)
                now = boottime()
                due = [(trigger, order, now) for trigger in self._triggers if (order := trigger.due(now))]
                if ready := [each for each in due if now >= self._retry_at[each[0]]]:
                    # What stops the listening goes first, so that no audio slips between a prompt and a call.
                    return max(ready, key=lambda each: isinstance(each[1], Hold | Off))
                self._changed.wait(RETRY_S if due else None)
        return None

    def _send(self, order: Order) -> None:
        match order:
            case Hold():
                client.hold(order.seconds, name=order.name, endpoint=self._endpoint)
            case Release():
                client.release(name=order.name, endpoint=self._endpoint)
            case Mark():
                client.mark(order.label, endpoint=self._endpoint)
            case ChooseDriver():
                client.driver(order.name, endpoint=self._endpoint)
            case Reset():
                client.reset(endpoint=self._endpoint)
            case Off():
                client.off(endpoint=self._endpoint)
            case On():
                client.on(endpoint=self._endpoint)
