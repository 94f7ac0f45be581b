"""The buffer between the capture thread and the analysis."""

import threading

import numpy as np


class Ring:
    """A preallocated ring of float32 frames, for one writer and one reader. The writer only copies."""

    def __init__(self, frames: int, channels: int) -> None:
        self._channels = channels
        self._frame_bytes = 4 * channels
        self._bytes = memoryview(bytearray(frames * self._frame_bytes))
        #: Bytes ever written, and ever read or given up.
        self._written = self._read = 0
        self._lock = threading.Lock()

    @property
    def waiting(self) -> int:
        """Frames written and not yet read, lost ones included."""
        return (self._written - self._read) // self._frame_bytes

    def write(self, block: bytes | memoryview) -> None:
        """Copy whole interleaved frames in, over the oldest if the ring is full."""
        size, new = len(self._bytes), memoryview(block)
        kept = new[-size:]
        with self._lock:
            start = (self._written + len(new) - len(kept)) % size
            first = min(len(kept), size - start)
            self._bytes[start : start + first] = kept[:first]
            self._bytes[: len(kept) - first] = kept[first:]
            self._written += len(new)

    def read(self, most: int) -> tuple[np.ndarray, int]:
        """Up to `most` of the oldest frames, as (frames, channels), and the number lost: after an overrun, all."""
        size, lost = len(self._bytes), 0
        with self._lock:
            if self._written - self._read > size:
                lost, self._read = self.waiting, self._written
            count = min(most, self.waiting) * self._frame_bytes
            start = self._read % size
            content = bytearray(self._bytes[start : start + count])
            content += self._bytes[: count - len(content)]
            self._read += count
        return np.frombuffer(content, np.float32).reshape(-1, self._channels), lost
