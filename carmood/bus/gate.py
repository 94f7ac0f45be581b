"""A limit on a ZeroMQ socket's connections.

libzmq accepts all that come, and aborts the process once that runs out of file descriptors. So the gate does the
accepting, and passes the bytes on. Those who find it full wait in the kernel's queue, at no cost to us.
"""

import fcntl
import os
import resource
import secrets
import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

import zmq

from carmood.bus.endpoints import Endpoint, claiming

#: The files that the process asks for, and those of them that are kept for all else.
WANTED_FILES, RESERVED_FILES = 4096, 256
#: The peer's, and both ends of the link to libzmq.
FILES_A_CONNECTION = 3
_SIOCGIFADDR = 0x8915


def room() -> int:
    """How many connections this process can afford."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = min(WANTED_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return max(files - RESERVED_FILES, files // 2) // FILES_A_CONNECTION


def bind_gated(server: zmq.Socket, endpoint: Endpoint, share: float, cleanup: ExitStack) -> "Gate":
    """Bind for so many peers as fill this share of the `room`. Close the gate after the server."""
    inner = f"carmood-{secrets.token_hex(8)}"
    # An abstract socket leaves no file behind, but has no permissions either.
    server.setsockopt(zmq.IPC_FILTER_PID, os.getpid())
    server.bind(f"ipc://@{inner}")
    with claiming(endpoint, cleanup):
        listener = _listen(endpoint)
    return Gate(listener, f"\0{inner}", int(share * room()))


def _listen(endpoint: Endpoint) -> socket.socket:
    if endpoint.path:
        return socket.create_server(str(endpoint.path), family=socket.AF_UNIX)  # type: ignore[arg-type]
    host, family = endpoint.host.strip("[]*"), socket.AF_INET6 if "[" in endpoint.host else socket.AF_INET
    if host[:1].isalpha() and family == socket.AF_INET:
        with socket.socket() as probe:
            host = socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, host.encode().ljust(40, b"\0"))[20:24])
    listener = socket.create_server((host, endpoint.port), family=family, dualstack_ipv6=family == socket.AF_INET6)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Gate:
    """One thread for all connections. It reads from one end only while the other takes what was read."""

    def __init__(self, listener: socket.socket, inner: str, places: int) -> None:
        self._listener, self._inner, self._places = listener, inner, places
        #: By descriptor: each end with its other end, and the bytes that it has yet to take.
        self._ends: dict[int, tuple[socket.socket, socket.socket]] = {}
        self._unsent: dict[int, bytes] = {}
        self._closing = False
        self._poll = select.epoll()
        listener.setblocking(False)
        self._poll.register(listener, select.EPOLLIN)
        self._thread = threading.Thread(target=self._run, name="gate", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Pass on the last bytes of a server that has closed."""
        self._closing = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(1.0)
        self._listener.close()

    def _run(self) -> None:
        with self._poll:
            while self._ends or not self._closing:
                # The listener comes last, as a new connection may get the descriptor of one that has just ended.
                events = dict(self._poll.poll())
                for descriptor in events.keys() & self._ends.keys():
                    if descriptor in self._ends:
                        self._relay(descriptor, hung_up=bool(events[descriptor] & select.EPOLLHUP))
                if self._listener.fileno() in events:
                    self._admit()

    def _admit(self) -> None:
        if self._closing:
            self._poll.unregister(self._listener)
            return
        try:
            with ExitStack() as both:
                outer = both.enter_context(self._listener.accept()[0])
                inner = both.enter_context(socket.socket(socket.AF_UNIX))
                inner.connect(self._inner)
                both.pop_all()
        except OSError:
            time.sleep(0.01)
            return
        for end, other in (outer, inner), (inner, outer):
            end.setblocking(False)
            self._ends[end.fileno()], self._unsent[end.fileno()] = (end, other), b""
            self._poll.register(end, select.EPOLLIN)
        self._watch_listener()

    def _relay(self, descriptor: int, *, hung_up: bool) -> None:
        end, other = self._ends[descriptor]
        unsent, across = self._unsent, other.fileno()
        was_blocked = unsent[descriptor] or unsent[across]
        try:
            if not unsent[across]:
                with suppress(BlockingIOError):
                    unsent[across] = end.recv(1 << 16)
                    hung_up = not unsent[across]
            if hung_up:
                raise ConnectionError
            for each in end, other:
                if waiting := unsent[each.fileno()]:
                    with suppress(BlockingIOError):
                        unsent[each.fileno()] = waiting[each.send(waiting, socket.MSG_NOSIGNAL) :]
        except OSError:
            for each in end, other:
                del self._ends[each.fileno()], unsent[each.fileno()]
                self._poll.unregister(each)
                each.close()
            self._watch_listener()
            return
        if was_blocked or unsent[across]:
            for one, two in (descriptor, across), (across, descriptor):
                self._poll.modify(one, select.EPOLLOUT * bool(unsent[one]) | select.EPOLLIN * (not unsent[two]))

    def _watch_listener(self) -> None:
        if not self._closing:
            self._poll.modify(self._listener, select.EPOLLIN * (len(self._ends) < 2 * self._places))
