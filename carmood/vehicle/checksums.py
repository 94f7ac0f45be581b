"""A message's alive counter and checksum: plain ones, and those of AUTOSAR's E2E profiles 1, 2 and 5."""

from collections.abc import Callable

from cantools.database import Message, Signal
from crccheck.checksum import Checksum8, ChecksumXor8
from crccheck.crc import Crc8Autosar, Crc8GsmA, Crc8SaeJ1850, Crc16Autosar

from carmood.errors import CarmoodError
from carmood.vehicle.dbc import Reader, signal_of
from carmood.vehicle.settings import Algorithm, Sending

CHECKSUMS: dict[Algorithm, Callable[[bytes], int]] = {
    "crc8_sae_j1850": Crc8SaeJ1850.calc,
    "crc8_autosar": Crc8Autosar.calc,
    "xor": ChecksumXor8.calc,
    "sum": Checksum8.calc,
    # SAE J1850's polynomial, but from 0 and with no final XOR.
    "e2e_profile_1a": Crc8GsmA.calc,
    "e2e_profile_1b": Crc8GsmA.calc,
    "e2e_profile_1c": Crc8GsmA.calc,
    "e2e_profile_2": Crc8Autosar.calc,
    "e2e_profile_5": Crc16Autosar.calc,
}
#: By profile: the counter's bits, and how many values it takes.
_COUNTERS = {"1": (4, 15), "2": (4, 16), "5": (8, 256)}


class Protection:
    """Making one refuses a message whose layout does not suit the algorithm."""

    def __init__(self, message: Message, sending: Sending) -> None:
        self._algorithm = sending.algorithm
        profile = self._algorithm.partition("e2e_profile_")[2][:1]
        self._data_id = _data_id(sending, profile)
        self.counter = counter = signal_of(message, sending.counter) if sending.counter else None
        self.period = _period(counter) if counter else 1
        self._size = 2 if profile == "5" else 1
        self._at = _byte_of(signal_of(message, sending.checksum), self._size) if sending.checksum else None
        if not profile:
            return
        bits, self.period = _COUNTERS[profile]
        if self._at is None or counter is None or counter.length != bits:
            raise CarmoodError(f"{self._algorithm} needs a checksum, and a counter of {bits} bits")
        lowest = counter.start if counter.byte_order == "little_endian" else counter.start - bits + 1
        if profile == "5" and lowest != 8 * (self._at + 2):
            raise CarmoodError(f"{self._algorithm} needs the counter in the byte after the checksum")
        if (profile == "2" or self._algorithm == "e2e_profile_1c") and (self._at, lowest) != (0, 8):
            raise CarmoodError(f"{self._algorithm} needs the checksum in byte 0, and the counter in bits 8 to 11")
        if self._algorithm == "e2e_profile_1c":
            for name in sending.signals:
                if Reader(message, signal_of(message, name))(b"\0\xf0".ljust(message.length, b"\0")):
                    raise CarmoodError(f"{self._algorithm} sends part of the data ID in bits 12 to 15, where {name} is")

    def seal(self, data: bytearray, count: int) -> None:
        """Write the checksum into a frame whose counter stands at `count`."""
        if (at := self._at) is None:
            return
        before, after = self._data_id, b""
        match self._algorithm:
            case "e2e_profile_1b":
                before = bytes([self._data_id[count % 2]])
            case "e2e_profile_1c":
                before = bytes([self._data_id[0], 0])
                data[1] = self._data_id[1] << 4 | count
            case "e2e_profile_2":
                before, after = b"", bytes([self._data_id[count]])
            case "e2e_profile_5":
                before, after = b"", self._data_id
        checksum = CHECKSUMS[self._algorithm](before + data[:at] + data[at + self._size :] + after)
        data[at : at + self._size] = checksum.to_bytes(self._size, "little")


def _data_id(sending: Sending, profile: str) -> bytes:
    given, most = sending.data_id, 0xFFF if sending.algorithm == "e2e_profile_1c" else 0xFFFF
    if profile in ("1", "5"):
        if not isinstance(given, int) or not 0 <= given <= most:
            raise CarmoodError(f"{sending.algorithm} needs `data_id` as one number, from 0 to {most:#x}")
        return given.to_bytes(2, "little")
    if isinstance(given, int) or (profile and len(given) != 16):
        raise CarmoodError(f"{sending.algorithm} needs `data_id` as a list of {'16 ' if profile else ''}bytes")
    return bytes(given)


def _period(counter: Signal) -> int:
    """A counter wraps after the DBC's maximum, since some keep their top value for "invalid"."""
    values = 2 ** (counter.length - counter.is_signed)
    return min(int(counter.maximum) + 1, values) if counter.maximum and counter.maximum >= 1 else values


def _byte_of(checksum: Signal, size: int) -> int:
    if checksum.length != 8 * size or checksum.start % 8 != (0 if checksum.byte_order == "little_endian" else 7):
        raise CarmoodError(
            f"the checksum {checksum.name} must fill {'two whole bytes' if size > 1 else 'one whole byte'}"
        )
    return checksum.start // 8
