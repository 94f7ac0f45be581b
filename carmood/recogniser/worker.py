"""The Vosk worker: a process of its own, because Vosk can crash and its memory grows.

It runs as a script and imports nothing of carmood or NumPy. Standard input is its socket; it ends when that closes.
"""

import ctypes
import json
import shutil
import socket
import struct
import sys
from typing import Any

#: A request is this header and 16-bit samples at 16 kHz: the utterance's ticket, and what to do after the samples.
HEADER = struct.Struct("<IB")
MORE, END = range(2)
MAX_MESSAGE_BYTES = 1 << 16
#: A recogniser caches the part of the graph that it has visited, about 70 MB in this much speech. A new one is slower.
RECYCLE_AFTER_S = 100.0
_BYTES_PER_S = 32000
_HYPOTHESES = 10


class Decoder:
    """Speech in, n-best lists out. Nothing but a cache is carried from one utterance to the next."""

    def __init__(self, model_folder: str, recycle_after_s: float = RECYCLE_AFTER_S) -> None:
        import vosk

        vosk.SetLogLevel(-1)
        model = vosk.Model(model_folder)
        self._make = lambda: vosk.KaldiRecognizer(model, 16000)
        self._recycle_after_s = recycle_after_s
        self._renew()

    def _renew(self) -> None:
        self._recogniser: Any = None
        # Without this, glibc keeps what the old recogniser freed.
        ctypes.CDLL(None).malloc_trim(0)
        self._recogniser = self._make()
        self._recogniser.SetMaxAlternatives(_HYPOTHESES)
        self._heard_s = 0.0

    def hear(self, samples: bytes) -> None:
        self._recogniser.AcceptWaveform(samples)
        self._heard_s += len(samples) / _BYTES_PER_S

    def finish(self) -> list[tuple[str, float]]:
        """Each hypothesis with its unnormalised log score, the best first."""
        found = json.loads(self._recogniser.FinalResult()).get("alternatives", [])
        return [(each["text"], each["confidence"]) for each in found]

    def recycle_if_due(self) -> None:
        if self._heard_s >= self._recycle_after_s:
            self._renew()


def serve(link: socket.socket, overlay: str, recycle_after_s: float) -> None:
    """Reply with JSON: `[0, error or null]` once, then `[ticket, hypotheses]` for each utterance."""
    try:
        decoder = Decoder(overlay, recycle_after_s)
    except Exception as error:  # Vosk raises nothing narrower.
        link.send(json.dumps([0, str(error)]).encode())
        return
    finally:
        shutil.rmtree(overlay, ignore_errors=True)
    link.send(b"[0, null]")
    unfinished = None
    while request := link.recv(MAX_MESSAGE_BYTES):
        ticket, then = HEADER.unpack_from(request)
        if unfinished not in (None, ticket):
            decoder.finish()
            decoder.recycle_if_due()
        unfinished = ticket
        decoder.hear(request[HEADER.size :])
        if then == END:
            unfinished = None
            link.send(json.dumps([ticket, decoder.finish()]).encode())
            decoder.recycle_if_due()


if __name__ == "__main__":
    serve(socket.socket(fileno=0), sys.argv[1], float(sys.argv[2]))
