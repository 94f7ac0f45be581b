"""A vehicle's control unit as a process of its own, at the far end of a pseudo-terminal that speaks slcan.

It shares no code with the bridge. It prints the terminal's name, and then each frame as JSON, decoded with the DBC.
A line of JSON on its input, with a message's name and signals, is sent every 50 ms until the next line, or `null`.
"""

import itertools
import json
import os
import select
import signal
import sys
import time
import tty

import cantools


def crc(data):
    """CRC-8 SAE J1850."""
    value = 0xFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = (value << 1 ^ (0x1D if value & 0x80 else 0)) & 0xFF
    return value ^ 0xFF


def main():
    # A test that waits for a frame in vain ends with this process.
    signal.alarm(280)
    database = cantools.database.load_file(sys.argv[1])
    wire, far_end = os.openpty()
    tty.setraw(far_end)
    os.set_blocking(wire, False)
    print(os.ttyname(far_end), flush=True)
    heard, cyclic, due = b"", b"", 0.0
    # Real adapters garble a line now and then.
    garbage = itertools.cycle([b"t1\xff\r", b"tZZZ\r", b"", b""])
    while True:
        ready = select.select([wire, 0], [], [], 0.05)[0]
        if 0 in ready:
            if not (lines := os.read(0, 65536).splitlines()):
                return
            cyclic = b""
            if order := json.loads(lines[-1]):
                message = database.get_message_by_name(order[0])
                cyclic = f"t{message.frame_id:03X}{message.length}{message.encode(order[1]).hex()}\r".encode()
        if wire in ready:
            *lines, heard = (heard + os.read(wire, 4096)).split(b"\r")
            for line in filter(lambda line: line.startswith(b"t"), lines):
                data = bytes.fromhex(line[5:].decode())
                signals = database.decode_message(int(line[1:4], 16), data)
                print(json.dumps(signals | {"intact": data[0] == crc(data[1:])}, default=str), flush=True)
        if cyclic and time.monotonic() > due and select.select([], [wire], [], 0)[1]:
            os.write(wire, next(garbage) + cyclic)
            due = time.monotonic() + 0.04


if __name__ == "__main__":
    main()
