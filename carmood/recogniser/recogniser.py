"""The listener that the monitor uses: Vosk in a worker process, then the belief network."""

import logging
import time
from functools import cache
from pathlib import Path

import numpy as np

from carmood.bundle import Bundle
from carmood.config import WordsSettings
from carmood.errors import CarmoodError
from carmood.events import Words
from carmood.recogniser.confidences import Hypotheses, word_slots
from carmood.recogniser.models import check_model, find_model, model_identity
from carmood.recogniser.process import WorkerFault, WorkerProcess
from carmood.recogniser.restarts import Restarts
from carmood.sound import RATE
from carmood.words.network import BeliefNetwork, load_network

log = logging.getLogger(__name__)

#: Vosk's result depends on how its input is cut, so it always gets blocks of 0.1 s.
BLOCK_BYTES = 2 * RATE // 10
#: The rest of a longer utterance is not recognised. The monitor cuts far sooner.
MAX_BYTES = 2 * RATE * 60
#: Live: how long after an utterance's end its words may come, and how long a silent worker lives.
LIVE_WAIT_S = 0.08
LIVE_HANG_S = 5.0
REPLAY_HANG_S = 120.0


def open_recogniser(
    bundle: Bundle, settings: WordsSettings, *, live: bool, keep_text: bool = False
) -> "Recogniser | None":
    """Start the recogniser without waiting for its model to load. None means that words are off."""
    if not settings.enabled:
        return None
    model = settings.vosk_model or find_model(settings.language)
    if model is None:
        _say_no_model(settings.language)
        return None
    return Recogniser(
        check_model(model), load_network(bundle, settings), settings.language, live=live, keep_text=keep_text
    )


@cache
def _say_no_model(language: str) -> None:
    log.warning("no Vosk model, so using the voice alone; `carmood models fetch --language %s` gets one", language)


def to_pcm(samples: np.ndarray) -> bytes:
    return np.clip(samples * 32768.0, -32768, 32767).astype("<i2").tobytes()


class Recogniser:
    """A `Listener`, for one thread. It keeps the utterance's audio, so that a new worker can take over midway."""

    def __init__(
        self, model: Path, network: BeliefNetwork, language: str, *, live: bool, keep_text: bool = False
    ) -> None:
        self.model_identity = model_identity(model)
        #: Each utterance's best hypothesis, only with `keep_text`.
        self.texts: dict[int, str] = {}
        self._model, self._network, self._language = model, network, language
        self._live, self._keep_text = live, keep_text
        self._worker: WorkerProcess | None = None
        self._restarts = Restarts(model)
        self._ticket = 0
        self._ended_at: float | None
        self._begin(None)
        self._exchange()

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    @property
    def status(self) -> str:
        """`ok`, `starting`, `behind`, `restarting` or `off`. Asking also replaces a worker that failed in silence."""
        self._exchange()
        if self._worker and self._worker.ready:
            return "behind" if self._worker.waited_s > 1.0 else "ok"
        if self._restarts.start_at == np.inf:
            return "off"
        return "restarting" if self._restarts.faults else "starting"

    def hear(self, utterance: int, samples: np.ndarray) -> None:
        if utterance != self._utterance or self._ended_at is not None:
            self._begin(utterance)
        self._audio += to_pcm(samples)[: MAX_BYTES - len(self._audio)]
        self._exchange()

    def end(self, utterance: int) -> None:
        if utterance != self._utterance:
            self._begin(utterance)
        self._ended_at = time.monotonic()
        self._exchange()

    def words(self, utterance: int) -> Words:
        if utterance != self._utterance or self._ended_at is None:
            return Words(utterance, "late")
        deadline = self._ended_at + LIVE_WAIT_S if self._live else np.inf
        self._exchange()
        while self._answer is None and (left_s := deadline - time.monotonic()) > 0:
            if self._worker:
                self._worker.wait(min(left_s, 1.0), to_send=self._sent <= len(self._audio))
            self._exchange()
            if not self._worker and self._live:
                break
        if self._answer is None:
            return Words(utterance, "late")
        if not self._answer or not self._answer[0][0].strip():
            return Words(utterance, "none")
        if self._keep_text:
            self.texts[utterance] = self._answer[0][0].strip()
        scores = self._network.infer(word_slots(self._answer, self._language))
        return Words(utterance, "heard", tuple(scores.round(5).tolist()))

    def restart(self) -> None:
        """Forget the utterances so far. The worker stays, since it carries nothing over from one to the next."""
        self.texts = {}
        self._begin(None)

    def close(self) -> None:
        self._restarts.start_at = np.inf
        self._stop_worker()

    def _begin(self, utterance: int | None) -> None:
        self._utterance = utterance
        self._ticket += 1
        self._audio = bytearray()
        #: Bytes handed to the worker. It passes the audio's length with the last block.
        self._sent = 0
        self._ended_at = None
        self._answer: Hypotheses | None = None

    def _exchange(self) -> None:
        """Take the worker's answers and give it what audio it has room for, without waiting."""
        try:
            if self._worker is None:
                if time.monotonic() < self._restarts.start_at:
                    return
                self._worker = WorkerProcess(self._model)
                self._sent = 0
            if answers := self._worker.receive(LIVE_HANG_S if self._live else REPLAY_HANG_S):
                self._restarts.faults = 0
                self._answer = answers.get(self._ticket, self._answer)
        except (WorkerFault, OSError) as fault:
            self._recover(fault if isinstance(fault, WorkerFault) else WorkerFault(f"cannot start ({fault})"))
            return
        while self._answer is None and self._sent <= len(self._audio):
            block = bytes(self._audio[self._sent : self._sent + BLOCK_BYTES])
            last = len(block) < BLOCK_BYTES
            if (last and self._ended_at is None) or not self._worker.send(self._ticket, block, end=last):
                break
            self._sent += BLOCK_BYTES

    def _recover(self, fault: WorkerFault) -> None:
        self._stop_worker()
        if self._live:
            self._restarts.note(fault, time.monotonic())
            if self._ended_at is not None:
                # Its words would be late, and its audio may be what killed the worker.
                self._begin(None)
        elif self._restarts.faults:
            self._restarts.faults = 0
            raise CarmoodError(f"the recogniser {fault}; check the Vosk model in {self._model}, or give --no-words")
        else:
            # A replay waits for every answer, so it never goes on without a worker.
            self._restarts.faults = 1
            log.warning("the recogniser %s; starting it again", fault)

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
