"""Subscribe to a running monitor, and control it. This imports only pyzmq and msgspec.

with Subscriber() as monitor:
    for item in monitor:
        state = monitor.state  # None unless it is valid and fresh
        alerts = monitor.alerts  # they hold even while the state is invalid, as during a call
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import zmq

from carmood.bus.control import Answer, Command, Status
from carmood.bus.endpoints import find_buses, find_control
from carmood.errors import CarmoodError
from carmood.events import ChooseDriver, Enrol, Forget, Hold, Mark, Off, On, Record, Release, Reset, check
from carmood.messages import TOPICS, ActiveAlert, Message, Source, State, decode
from carmood.plumbing.clock import boottime

#: How fast another machine's clock may drift from ours, in seconds a second.
MAX_DRIFT = 1e-3
CONTROL_TIMEOUT_S = 3.0
#: A subscriber sends nothing, so only probes show that the other machine has lost power. ZeroMQ's own heartbeats would
#: also hang up on a subscriber whose queue is full. The last keeps the kernel from backing off for minutes.
_TCP_OPTIONS = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 1,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 3,
    zmq.CONNECT_TIMEOUT: 2000,
}
#: A live monitor is never silent for this long, so the connection is made anew: a tunnel answers probes for the dead.
RECONNECT_S = 4.0


@dataclass(frozen=True)
class Missed:
    """Messages of a topic were lost, as happens to a subscriber that reads too slowly."""

    topic: str
    count: int


@dataclass(frozen=True)
class Restarted:
    """The publisher has started anew. Its earlier alerts are void."""

    run: str


@dataclass(frozen=True)
class Silent:
    """Nothing has come for this long: the monitor is dead, hung or out of reach. It repeats while that lasts."""

    seconds: float


Notice = Missed | Restarted | Silent


class Subscriber:
    """The messages of the chosen topics (by default all), each once, and notices about the connection.

    Without an endpoint it finds this user's monitor or the system service. `key` is a file from `carmood keys`.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        topics: Iterable[str] = (),
        *,
        key: Path | str | None = None,
        silence_s: float = 2.0,
    ) -> None:
        self._topics = _match_topics([topics] if isinstance(topics, str) else topics)
        self.endpoints = find_buses(endpoint)
        #: Whether the last message came from a microphone or from a recorded drive.
        self.source: Source | None = None
        self._silence_s = silence_s
        self._ready: deque[Message | Notice] = deque()
        self._heard = self._reported = self._connected = boottime()
        self._run: str | None = None
        self._start_run()
        self._socket: zmq.Socket = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.LINGER, 0)
        try:
            if key:
                from carmood.bus.keys import secure_client

                secure_client(self._socket, Path(key))
            self._socket.subscribe(b"")
            for option, value in _TCP_OPTIONS.items():
                self._socket.setsockopt(option, value)
            for each in self.endpoints:
                self._socket.setsockopt(zmq.IPV6, each.host.startswith("["))
                self._socket.connect(str(each))
        except zmq.ZMQError as error:
            self.close()
            raise CarmoodError(f"cannot connect to {endpoint}: {error}") from error

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def __iter__(self) -> Iterator[Message | Notice]:
        while True:
            if item := self.receive():
                yield item

    @property
    def latest(self) -> State | None:
        """The last state received, valid or not, unless it was sent more than `silence_s` ago."""
        if self._state is None or boottime() - self._clock_offset - (self._state.sent or 0) > self._silence_s:
            return None
        return self._state

    @property
    def state(self) -> State | None:
        """The driver's state if it is fresh and valid. None means unknown, never calm."""
        state = self.latest
        return state if state and state.valid else None

    @property
    def alerts(self) -> list[ActiveAlert]:
        """The alerts of the fresh state, valid or not. That there are none means calm only if `state` is not None."""
        state = self.latest
        return state.alerts if state else []

    def receive(self, timeout_s: float = math.inf) -> Message | Notice | None:
        """The next message or notice, or None if the time runs out first."""
        deadline = boottime() + timeout_s
        while not self._ready:
            silent_at = max(self._heard, self._reported) + self._silence_s
            wait_s = min(min(deadline, silent_at) - boottime(), RECONNECT_S / 4)
            if self._socket.poll(max(0, math.ceil(wait_s * 1000))):
                self._take(self._socket.recv_multipart())
                continue
            self._revive(now := boottime())
            if now >= silent_at:
                self._reported = now
                return Silent(now - self._heard)
            if now >= deadline:
                return None
        return self._ready.popleft()

    def _revive(self, now: float) -> None:
        endpoint = self.endpoints[0]
        if endpoint.host and self.source == "live" and now > max(self._heard, self._connected) + RECONNECT_S:
            self._socket.disconnect(str(endpoint))
            self._socket.connect(str(endpoint))
            self._connected = now

    def _start_run(self) -> None:
        self._state: State | None = None
        self._first_state_sent = math.inf
        self._seq: dict[str, int] = {}
        self._counted: set[str] = set()
        #: Our clock minus the publisher's. For another machine it is the least delay seen.
        self._clock_offset = 0.0 if self.endpoints[0].local else math.inf

    def _take(self, frames: list[bytes]) -> None:
        if len(frames) != 2 or frames[0].decode(errors="replace") not in TOPICS:
            return
        message = decode(frames[1])
        topic, sent, now = message.topic, message.sent or 0.0, boottime()
        if message.run != self._run:
            if self._run is not None:
                self._ready.append(Restarted(str(message.run)))
            self._run, self.source = str(message.run), message.source or None
            self._start_run()
        if message.seq <= self._seq.get(topic, -1):
            return
        if not self.endpoints[0].local:
            self._clock_offset = min(self._clock_offset + MAX_DRIFT * (now - self._heard), now - sent)
        self._heard = now
        if isinstance(message, State):
            self._state = message
            self._first_state_sent = min(self._first_state_sent, sent)
        if topic in self._topics:
            if topic in self._counted and (missed := message.seq - self._seq[topic] - 1):
                self._ready.append(Missed(topic, missed))
            self._ready.append(message)
        self._seq[topic] = message.seq
        # The alerts that greet a new subscriber are older than its first state, and skip those that have ended.
        if topic != "emotion.alert" or sent > self._first_state_sent:
            self._counted.add(topic)


def _match_topics(names: Iterable[str]) -> set[str]:
    """The topics that start or end with the names, so that `emotion` and `state` both work."""
    topics = set()
    for name in names:
        if not (matches := {topic for topic in TOPICS if topic.startswith(name) or topic.endswith(f".{name}")}):
            raise CarmoodError(f"there is no topic {name!r}; choose from {', '.join(TOPICS)}")
        topics |= matches
    return topics or set(TOPICS)


def hold(seconds: float = Hold().seconds, *, name: str = "", endpoint: str | None = None) -> None:
    """Have the monitor ignore the audio for this long, or until the `release` of this name. Call it again to hold on.

    Holds overlap, and outlast a restart of the monitor.
    """
    _send(Hold(seconds, name), endpoint)


def release(*, name: str = "", endpoint: str | None = None) -> bool:
    """End the hold of this name, unless it is over already. False if the monitor has had no hold of this name."""
    return not _send(Release(name), endpoint).unknown


def reset(*, endpoint: str | None = None) -> None:
    """A new trip: have the monitor forget its evidence, alerts and voices, but for an enrolled or chosen driver's."""
    _send(Reset(), endpoint)


def off(*, endpoint: str | None = None) -> None:
    """Have the monitor close the microphone until `on`, through restarts and boots."""
    _send(Off(), endpoint)


def on(*, endpoint: str | None = None) -> None:
    """Have the monitor listen again."""
    _send(On(), endpoint)


def driver(name: str, *, endpoint: str | None = None) -> None:
    """This person drives now, until the next boot. "" chooses nobody. Naming the present driver changes nothing."""
    _send(ChooseDriver(name), endpoint)


def forget(name: str | None = None, *, all: bool = False, recordings: bool = False, endpoint: str | None = None) -> int:
    """Erase the present driver, the one named, or `all`; with `recordings`, those too. Give the number of files."""
    return _send(Forget(all, recordings, name), endpoint).erased


def record(on: bool, *, endpoint: str | None = None) -> None:
    """Have the monitor start or stop recording."""
    _send(Record(on), endpoint)


def status(*, endpoint: str | None = None) -> Answer:
    """The monitor's newest `state` and `health`, its channels' `roles`, and the file that it is `recording`."""
    return _send(Status(), endpoint)


def mark(label: str = "", *, endpoint: str | None = None) -> None:
    """Note this moment in the recording. It raises if nothing is being recorded."""
    _send(Mark(label), endpoint)


def enrol(seconds: float = Enrol().seconds, *, endpoint: str | None = None) -> None:
    """Have the monitor learn the driver's voice and usual tone from the next so many seconds of speech."""
    _send(Enrol(seconds), endpoint)


def _send(event: Command, endpoint: str | None) -> Answer:
    """Return once the monitor has applied the event."""
    if not isinstance(event, Status):
        check(event)
    try:
        content = msgspec.json.encode(event)
    except UnicodeEncodeError as error:
        raise CarmoodError("a name or a mark's label must be UTF-8 text") from error
    control = find_control(endpoint)
    request: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
    with request:
        request.linger = 0
        request.connect(str(control))
        request.send(content)
        if not request.poll(int(CONTROL_TIMEOUT_S * 1000)):
            raise CarmoodError(f"the monitor at {control} did not answer in {CONTROL_TIMEOUT_S:.0f} s")
        answer = msgspec.json.decode(request.recv(), type=Answer)
    if answer.error:
        raise CarmoodError(answer.error)
    return answer
