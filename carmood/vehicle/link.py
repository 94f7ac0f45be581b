"""The CAN bus, opened again whenever its interface goes away."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import can
from can.interfaces.slcan import slcanBus
from cantools.database import Message

from carmood.errors import CarmoodError
from carmood.plumbing.clock import boottime
from carmood.vehicle.dbc import identifier, is_fd
from carmood.vehicle.frames import Encoder
from carmood.vehicle.quantities import Reading, read_state
from carmood.vehicle.settings import CanSettings

log = logging.getLogger(__name__)

WAIT_S = 0.2
#: A frame that cannot leave soon is dropped, since the next one is fresher.
SEND_TIMEOUT_S = 0.01
#: A frame that has not left by then waits for a bus that sleeps, and not just for its turn.
STUCK_S = 0.05
ERROR_LOG_S = 60.0
_OPTIONS: dict[str, dict[str, Any]] = {
    # Its own default polls the serial port a thousand times a second.
    "slcan": {"timeout": WAIT_S},
    # An FD socket carries both kinds of frame, on any interface. A frame comes back once a node has acknowledged it.
    "socketcan": {"fd": True, "receive_own_messages": True},
}
#: The bits of an error frame's identifier, from linux/can/error.h.
_ERRORS = {
    0x001: "a frame timed out",
    0x004: "the controller's error state changed, or its buffer overflowed",
    0x008: "a garbled frame; check the bit rate",
    0x010: "a fault in the wiring",
    0x020: "no node acknowledges",
    0x040: "the controller has gone bus-off",
    0x100: "the controller has restarted",
}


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


def bus_options(settings: CanSettings, messages: list[Message]) -> dict[str, Any]:
    """python-can's arguments for a bus that carries these messages."""
    fd = [message.name for message in messages if is_fd(message)]
    options = _OPTIONS.get(settings.interface, {}) | ({"fd": True} if fd else {}) | settings.options
    if fd and not options["fd"]:
        raise CarmoodError(f"{fd[0]} is a CAN FD message; take `fd` out of `options`")
    filters = [
        {"can_id": each.frame_id, "can_mask": 0x1FFFFFFF, "extended": each.is_extended_frame} for each in messages
    ]
    return options | {"can_filters": filters}


class Link:
    """Sends from the caller's thread, and hands the frames that come to `take` in its own."""

    def __init__(self, settings: CanSettings, options: dict[str, Any], take: Callable[[can.Message], None]) -> None:
        self._settings, self._options, self._take = settings, options, take
        self._echoes = options.get("receive_own_messages") and options.get("local_loopback", True)
        #: By identifier, where frames have yet to come back: since when, and the newest one's data.
        self._waiting: dict[tuple[int, bool], tuple[float, bytes]] = {}
        self._logged: dict[str, float] = {}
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

    def send(self, encoder: Encoder, reading: Reading | None) -> None:
        """The next frame says `unknown` without a reading, and while an earlier one still waits for the bus.

        A queued frame cannot be taken back. This way it is the only one that says anything, and is overwritten at once.
        """
        with self._lock:
            now, key = boottime(), identifier(encoder.message)
            since, _ = self._waiting.get(key, (now, b""))
            if not self._bus or (key in self._waiting and now - since < STUCK_S and reading):
                return
            frame = encoder(reading if reading and key not in self._waiting else read_state(None))
            try:
                self._bus.send(frame, SEND_TIMEOUT_S)
            except (can.CanError, OSError) as error:
                self._sending.note(error)
                return
            self._sending.note(CarmoodError("no node acknowledges") if now - since >= STUCK_S else None)
            if self._echoes:
                self._waiting[key] = since, bytes(frame.data)

    def _open(self) -> can.BusABC:
        name, channel = self._settings.interface, self._settings.channel
        try:
            return can.Bus(channel, name, ignore_config=True, **self._options)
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
                if frame and frame.is_error_frame:
                    self._log_error(frame)
                elif frame:
                    self._note_echo(frame)
                    self._take(frame)

    def _note_echo(self, frame: can.Message) -> None:
        key = frame.arbitration_id, frame.is_extended_id
        with self._lock:
            if key in self._waiting and self._waiting[key][1] == frame.data:
                del self._waiting[key]

    def _log_error(self, frame: can.Message) -> None:
        """A broken bus gives thousands a second, so each cause is logged once a minute."""
        bits = frame.arbitration_id if self._settings.interface == "socketcan" else 0
        for cause in [text for bit, text in _ERRORS.items() if bits & bit] or ["of no known cause"]:
            if boottime() - self._logged.get(cause, -math.inf) >= ERROR_LOG_S:
                self._logged[cause] = boottime()
                log.warning("error frame on %s: %s", self._settings.channel, cause)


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
