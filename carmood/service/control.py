"""The local socket over which the daemon takes events."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import msgspec
import zmq

from carmood.bus.endpoints import Endpoint, runtime_folder
from carmood.bus.gate import bind_gated
from carmood.errors import CarmoodError
from carmood.events import Enrol, Hold, Mark, Release, Reset
from carmood.service.holds import MAX_HOLD_S, HoldStore
from carmood.service.publisher import MAX_INCOMING_BYTES, SUBSCRIBERS_SHARE
from carmood.speakers.voices import ENROLMENT_S

Command = Hold | Release | Reset | Mark | Enrol
#: Less speech makes a poor voiceprint, and an enrolment that never ends takes every voice for the driver's.
ENROL_S = (ENROLMENT_S, 300.0)


def parse_command(request: bytes) -> Command:
    try:
        command: Command = msgspec.json.decode(request, type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CarmoodError(f"the monitor takes hold, release, reset, mark and enrol: {error}") from error
    if isinstance(command, Hold) and not 0 < command.seconds <= MAX_HOLD_S:
        raise CarmoodError(f"a hold lasts more than 0 and at most {MAX_HOLD_S:.0f} seconds; repeat it to hold longer")
    if isinstance(command, Enrol) and not ENROL_S[0] <= command.seconds <= ENROL_S[1]:
        raise CarmoodError(f"an enrolment takes {ENROL_S[0]:.0f} to {ENROL_S[1]:.0f} seconds of speech")
    return command


class Control:
    """Answers each request with `{"error": null}` once it is applied, or with what is wrong."""

    def __init__(self, bus: Endpoint) -> None:
        endpoint = bus.control(bus.path.parent if bus.path else runtime_folder())
        assert endpoint.path
        self.holds = HoldStore(endpoint.path.with_suffix(".holds"))
        with ExitStack() as cleanup:
            last = cleanup.enter_context(ExitStack())
            self.socket: zmq.Socket = cleanup.enter_context(zmq.Context.instance().socket(zmq.REP))
            self.socket.linger = 0
            self.socket.maxmsgsize = MAX_INCOMING_BYTES
            last.callback(bind_gated(self.socket, endpoint, 1 - SUBSCRIBERS_SHARE, last).close)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def serve(self, apply: Callable[[Command], None]) -> None:
        """Answer one request, if one waits. `apply` refuses a command with a CarmoodError."""
        try:
            request = self.socket.recv_multipart(zmq.NOBLOCK)[0]
        except zmq.Again:
            return
        problem = None
        try:
            apply(parse_command(request))
        except CarmoodError as error:
            problem = str(error)
        self.socket.send(msgspec.json.encode({"error": problem}))
