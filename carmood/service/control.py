"""The local socket over which the daemon takes commands."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self, get_args

import msgspec
import zmq

from carmood.bus.control import Answer, Command
from carmood.bus.endpoints import Endpoint, runtime_folder
from carmood.bus.gate import bind_gated
from carmood.errors import CarmoodError
from carmood.events import OFF, Enrol, Hold, Release
from carmood.plumbing.display import printable
from carmood.service.orders import MAX_HOLD_S, Orders
from carmood.service.publisher import MAX_INCOMING_BYTES, SUBSCRIBERS_SHARE
from carmood.speakers.voices import ENROLMENT_S

#: Less speech makes a poor voiceprint, and an enrolment that never ends takes every voice for the driver's.
ENROL_S = (ENROLMENT_S, 300.0)


def parse_command(request: bytes) -> Command:
    try:
        command: Command = msgspec.json.decode(request, type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        names = ", ".join(kind.__struct_config__.tag for kind in get_args(Command))
        raise CarmoodError(f"the monitor takes {names}: {error}") from error
    if isinstance(command, Hold | Release) and command.name == OFF:
        raise CarmoodError(f"the hold `{OFF}` belongs to the commands off and on; choose another name")
    if isinstance(command, Hold) and not 0 < command.seconds <= MAX_HOLD_S:
        raise CarmoodError(f"a hold lasts more than 0 and at most {MAX_HOLD_S:.0f} seconds; repeat it to hold longer")
    if isinstance(command, Enrol) and not ENROL_S[0] <= command.seconds <= ENROL_S[1]:
        raise CarmoodError(f"an enrolment takes {ENROL_S[0]:.0f} to {ENROL_S[1]:.0f} seconds of speech")
    return command


class Control:
    """Answers each request once it is applied, or says what is wrong."""

    def __init__(self, bus: Endpoint) -> None:
        self.endpoint = endpoint = bus.control(bus.path.parent if bus.path else runtime_folder())
        assert endpoint.path
        with ExitStack() as cleanup:
            last = cleanup.enter_context(ExitStack())
            self.socket: zmq.Socket = cleanup.enter_context(zmq.Context.instance().socket(zmq.REP))
            self.socket.linger = 0
            self.socket.maxmsgsize = MAX_INCOMING_BYTES
            last.callback(bind_gated(self.socket, endpoint, 1 - SUBSCRIBERS_SHARE, last).close)
            self.orders = Orders(endpoint.path.with_suffix(".holds"))
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def serve(self, apply: Callable[[Command], Answer | None]) -> None:
        """Answer one request, if one waits. `apply` refuses a command with a CarmoodError."""
        try:
            request = self.socket.recv_multipart(zmq.NOBLOCK)[0]
        except zmq.Again:
            return
        try:
            answer = apply(parse_command(request)) or Answer(None)
        except CarmoodError as error:
            answer = Answer(printable(error))
        self.socket.send(msgspec.json.encode(answer))
