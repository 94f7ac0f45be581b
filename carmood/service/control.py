"""The local socket over which the daemon takes hold, release and reset."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import msgspec
import zmq

from carmood.bus.endpoints import Endpoint, bind, runtime_folder
from carmood.events import Hold, Release, Reset
from carmood.service.publisher import MAX_INCOMING_BYTES

Command = Hold | Release | Reset
#: A head unit that crashes in a call must not leave the monitor deaf for the rest of the day.
MAX_HOLD_S = 3600.0


class Control:
    """Answers each request with `{"error": null}` once it is applied, or with what is wrong."""

    def __init__(self, bus: Endpoint) -> None:
        with ExitStack() as cleanup:
            self.socket: zmq.Socket = cleanup.enter_context(zmq.Context.instance().socket(zmq.REP))
            self.socket.linger = 0
            self.socket.maxmsgsize = MAX_INCOMING_BYTES
            bind(self.socket, bus.control(bus.path.parent if bus.path else runtime_folder()), cleanup)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def serve(self, apply: Callable[[Command], None]) -> None:
        """Answer one request, if one waits."""
        try:
            request = self.socket.recv_multipart(zmq.NOBLOCK)[0]
        except zmq.Again:
            return
        problem = None
        try:
            command = msgspec.json.decode(request, type=Command)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            problem = f"the monitor takes hold, release and reset: {error}"
        else:
            if isinstance(command, Hold) and not 0 < command.seconds <= MAX_HOLD_S:
                problem = f"a hold lasts more than 0 and at most {MAX_HOLD_S:.0f} seconds; repeat it to hold longer"
            else:
                apply(command)
        self.socket.send(msgspec.json.encode({"error": problem}))
