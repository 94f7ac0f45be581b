"""A raw CAN socket as Linux runs it, under python-can's own SocketCAN driver, for kernels that have no CAN."""

import socket
import struct

CAN_RAW, FILTER, OWN_MESSAGES, FD_FRAMES = 101, 1, 4, 5
EXTENDED, ERROR, CLASSIC_BYTES = 1 << 31, 1 << 29, 16


class RawSocket(socket.socket):
    """While no node is `awake` to acknowledge them, ten frames wait. `wire` has those that have left."""

    def __init__(self):
        ours, self._kernel = socket.socketpair(type=socket.SOCK_DGRAM)
        super().__init__(fileno=ours.detach())
        self.awake, self.queue, self.wire, self._options = True, [], [], {}

    def bind(self, address):
        pass

    def close(self):
        self._kernel.close()
        super().close()

    def setsockopt(self, level, option, value):
        if level == CAN_RAW:
            self._options[option] = value
        else:
            super().setsockopt(level, option, value)

    def send(self, frame):
        if len(frame) > CLASSIC_BYTES and not self._options.get(FD_FRAMES):
            raise OSError(22, "Invalid argument")
        if len(self.queue) == 10:
            raise OSError(105, "No buffer space available")
        self.queue.append(frame)
        if self.awake:
            self.wake()
        return len(frame)

    def wake(self):
        self.awake = True
        while self.queue:
            self.wire.append(self.queue.pop(0))
            if self._options.get(OWN_MESSAGES):
                self.deliver(self.wire[-1])

    def deliver(self, frame):
        (number,) = struct.unpack_from("=I", frame)
        wanted = any(number & mask == each & mask for each, mask in struct.iter_unpack("=II", self._options[FILTER]))
        if number & ERROR or (wanted and (len(frame) == CLASSIC_BYTES or self._options.get(FD_FRAMES))):
            self._kernel.send(frame)
