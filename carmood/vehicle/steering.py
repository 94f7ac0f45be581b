"""Passing holds and resets to the monitor, in a thread, so that a monitor that hangs delays no frame."""

import threading
from typing import Self

import can

from carmood import client
from carmood.errors import CarmoodError
from carmood.events import Hold, Release, Reset
from carmood.plumbing.clock import boottime
from carmood.vehicle.link import Trouble
from carmood.vehicle.triggers import Holder, Resetter

RETRY_S = 0.1


class Steering:
    def __init__(self, triggers: list[Holder | Resetter], endpoint: str | None) -> None:
        self._triggers, self._endpoint = triggers, endpoint
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._doubtful = False
        self._trouble = Trouble("steer the monitor")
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
                if (on := trigger.watch(frame)) is not None:
                    trigger.see(on, now)
                    if trigger.due(now):
                        self._changed.notify()

    def repeat_holds(self) -> None:
        with self._changed:
            self._doubtful = True
            self._changed.notify()

    def _work(self) -> None:
        while due := self._wait():
            trigger, event, now = due
            try:
                self._send(event)
            except CarmoodError as error:
                self._trouble.note(error)
                self.repeat_holds()
                self._closing.wait(RETRY_S)
            else:
                self._trouble.note(None)
                with self._changed:
                    trigger.sent(event, now)

    def _wait(self) -> tuple[Holder | Resetter, Hold | Release | Reset, float] | None:
        with self._changed:
            while not self._closing.is_set():
                if self._doubtful:
                    self._doubtful = False
                    for trigger in self._triggers:
                        trigger.doubt()
                now = boottime()
                due = [(trigger, event, now) for trigger in self._triggers if (event := trigger.due(now))]
                if due:
                    # Where a call follows a prompt at once, no audio may slip between the two holds.
                    return min(due, key=lambda each: isinstance(each[1], Release))
                self._changed.wait()
        return None

    def _send(self, event: Hold | Release | Reset) -> None:
        match event:
            case Hold():
                client.hold(event.seconds, name=event.name, endpoint=self._endpoint)
            case Release():
                client.release(name=event.name, endpoint=self._endpoint)
            case Reset():
                client.reset(endpoint=self._endpoint)
