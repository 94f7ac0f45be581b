"""The publishing end of the bus."""

import fcntl
import os
import secrets
import socket
import termios
import time
from contextlib import ExitStack, suppress
from typing import Self, TypeVar

import zmq
from msgspec.structs import replace

from carmood.bus.endpoints import bind, own_endpoint
from carmood.bus.gate import bind_gated
from carmood.bus.keys import secure_server
from carmood.config import BusSettings
from carmood.errors import CarmoodError
from carmood.messages import Alert, Message, Source, State, encode
from carmood.plumbing.clock import boottime

M = TypeVar("M", bound=Message)

LINGER_MS = 200
#: Subscribers send nothing but handshakes and topic names.
MAX_INCOMING_BYTES = 4096
MAX_SUBSCRIPTIONS_A_CALL = 1000
#: Of the connections that a live monitor can afford. The rest are for control, which a crowd must not shut out.
SUBSCRIBERS_SHARE = 7 / 8


class Publisher:
    """Owns the endpoint. Live, it never waits for a subscriber; in a replay it waits sooner than drop a message."""

    def __init__(self, settings: BusSettings, *, source: Source) -> None:
        self.endpoint = own_endpoint(settings.endpoint)
        if not (self.endpoint.local or settings.keys):
            raise CarmoodError(
                f"{self.endpoint} can be reached from other machines, so it needs keys: "
                "make them with `carmood keys FOLDER CLIENT` and set `keys` under [bus] in the config"
            )
        self._source = source
        self.new_run()
        #: The file descriptors over which subscriptions came.
        self._descriptors: set[int] = set()
        with ExitStack() as cleanup:
            last = cleanup.enter_context(ExitStack())
            context = zmq.Context()
            cleanup.callback(context.term)
            self.socket = context.socket(zmq.XPUB)
            cleanup.callback(self.socket.close)
            self.socket.linger = LINGER_MS
            self.socket.maxmsgsize = MAX_INCOMING_BYTES
            self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)
            self.socket.setsockopt(zmq.XPUB_NODROP, source == "replay")
            if settings.keys:
                secure_server(self.socket, settings.keys, cleanup)
            if source == "live":
                last.callback(bind_gated(self.socket, self.endpoint, SUBSCRIBERS_SHARE, last).close)
            else:
                bind(self.socket, self.endpoint, cleanup)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._source == "replay" and failure is None:
            self._close_when_read()
        self._cleanup.close()

    def _close_when_read(self) -> None:
        """A subscriber whose queue is full drops what the kernel still holds if a local socket hangs up."""
        self.greet()
        self.socket.linger = -1
        with ExitStack() as copies:
            connections = []
            for descriptor in self._descriptors:
                with suppress(OSError):
                    copy = copies.enter_context(socket.socket(fileno=os.dup(descriptor)))
                    connections += [copy] if copy.getsockname() == str(self.endpoint.path) else []
            self._cleanup.close()
            while any(any(fcntl.ioctl(each, termios.TIOCOUTQ, bytes(4))) for each in connections):
                time.sleep(0.01)

    def new_run(self) -> None:
        """What follows comes from a fresh monitor, whose `seq` and alerts start anew."""
        self._run = secrets.token_hex(8)
        self._state: State | None = None
        self._alerts: dict[int, Alert] = {}

    def publish(self, message: M) -> M:
        """Send the message, and return it as it went: with `run`, `source` and `sent`."""
        if self._source == "replay":
            self.greet()
        message = replace(message, run=self._run, source=self._source, sent=round(boottime(), 4))
        if isinstance(message, State):
            self._state = message
            active = {alert.id for alert in message.alerts}
            self._alerts = {id: alert for id, alert in self._alerts.items() if id in active}
        elif isinstance(message, Alert):
            self._alerts.pop(message.id, None)
            if message.active:
                self._alerts[message.id] = message
        self._send(message)
        return message

    def greet(self) -> bool:
        """Repeat the active alerts and the state, unchanged, if anyone new has subscribed. Say whether one has."""
        prefixes = set()
        for _ in range(MAX_SUBSCRIPTIONS_A_CALL):
            if not self.socket.poll(0):
                break
            if (notice := self.socket.recv(copy=False)).bytes.startswith(b"\x01"):
                prefixes.add(notice.bytes[1:])
                with suppress(zmq.ZMQError):
                    self._descriptors.add(int(notice.get(zmq.SRCFD)))
        if prefixes:
            for message in (*self._alerts.values(), self._state):
                if message and message.topic.encode().startswith(tuple(prefixes)):
                    self._send(message)
        return bool(prefixes)

    def wait_for_subscriber(self) -> None:
        """Return once someone has subscribed."""
        while not self.greet():
            self.socket.poll()
        # Its other topics follow the first within moments.
        time.sleep(0.1)
        self.greet()

    def _send(self, message: Message) -> None:
        self.socket.send_multipart((message.topic.encode(), encode(message)))
