"""The CAN bus, opened again whenever its interface goes away."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import can
from can.interfaces.slcan import slcanBus

from carmood.errors import CarmoodError
from carmood.vehicle.settings import CanSettings

log = logging.getLogger(__name__)

WAIT_S = 0.2
#: A frame that cannot leave soon is dropped, since the next one is fresher.
SEND_TIMEOUT_S = 0.01
#: slcan's own default polls the serial port a thousand times a second.
_OPTIONS: dict[str, dict[str, Any]] = {"slcan": {"timeout": WAIT_S}}


class Trouble:
    """Logs when something stops working and when it works again, and not each failure between."""

    def __init__(self, doing: str) -> None:
        self._doing, self._failing = doing, False

    def note(self, error: Exception | None) -> None:
        if error and not self._failing:
            log.warning("cannot %s: %s", self._doing, error)
        elif self._failing and not error:
            log.info("can %s again", self._doing)
        self._failing = error is not None


class Link:
    """Sends from the caller's thread, and hands the frames with the wanted identifiers to `take` in its own."""

    def __init__(
        self, settings: CanSettings, wanted: Iterable[tuple[int, bool]], take: Callable[[can.Message], None]
    ) -> None:
        self._settings, self._take = settings, take
        # No filter at all would let everything through, so with nothing wanted one identifier is.
        self._filters = [
            {"can_id": number, "can_mask": 0x1FFFFFFF, "extended": extended}
            for number, extended in set(wanted) or {(0x1FFFFFFF, True)}
        ]
        self._sending, self._receiving = Trouble(f"send on {settings.channel}"), Trouble(f"read {settings.channel}")
        self._closing, self._lock = threading.Event(), threading.Lock()
        self._bus: can.BusABC | None = self._open()
        self._thread = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(5 * WAIT_S)
        self._close()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def send(self, frame: can.Message) -> None:
        with self._lock:
            if self._bus:
                try:
                    self._bus.send(frame, SEND_TIMEOUT_S)
                    self._sending.note(None)
                except (can.CanError, OSError) as error:
                    self._sending.note(error)

    def _open(self) -> can.BusABC:
        name, channel = self._settings.interface, self._settings.channel
        options: dict[str, Any] = _OPTIONS.get(name, {}) | self._settings.options
        try:
            return can.Bus(channel, name, ignore_config=True, can_filters=self._filters, **options)
        except Exception as error:  # Each of python-can's drivers has errors of its own.
            raise CarmoodError(
                f"cannot open the CAN channel {channel} with {name}: {error}; check `interface` and `channel`"
            ) from error

    def _close(self) -> None:
        with self._lock, suppress(can.CanError, OSError):
            bus, self._bus = self._bus, None
            if bus:
                bus.shutdown()

    def _listen(self) -> None:
        while not self._closing.is_set():
            try:
                self._bus = self._bus or self._open()
                frame = _receive(self._bus)
            except (can.CanError, OSError, CarmoodError) as error:
                self._receiving.note(error)
                self._close()
                self._closing.wait(5 * WAIT_S)
            else:
                self._receiving.note(None)
                if frame:
                    self._take(frame)


def _receive(bus: can.BusABC) -> can.Message | None:
    try:
        return bus.recv(WAIT_S)
    except (ValueError, IndexError):
        return None  # A serial adapter's line was garbled.
    except can.CanError as error:
        if not (isinstance(bus, slcanBus) and isinstance(error.__cause__, UnicodeDecodeError)):
            raise
        # slcan keeps a line that is no UTF-8, and would fail on it for ever.
        bus.flush()
        return None
