"""When a worker that has failed is started again."""

import logging
import math
from collections import deque
from pathlib import Path

from carmood.recogniser.process import WorkerFault, WorkerKilled

log = logging.getLogger(__name__)

_MAX_PAUSE_S = 60.0
#: So many kills within this time show that the model does not fit. Each further try would endanger the monitor too.
_MOST_KILLS = 3
_KILLS_WITHIN_S = 1800.0


class Restarts:
    """Times are seconds of a monotonic clock."""

    def __init__(self, model: Path) -> None:
        #: Faults since the last answer.
        self.faults = 0
        #: When the next worker may start. It is infinite if none may.
        self.start_at = 0.0
        self._model = model
        self._kills: deque[float] = deque(maxlen=_MOST_KILLS)

    def note(self, fault: WorkerFault, now: float) -> None:
        self.faults += 1
        if isinstance(fault, WorkerKilled):
            self._kills.append(now)
        if len(self._kills) == _MOST_KILLS and now - self._kills[0] < _KILLS_WITHIN_S:
            self.start_at = math.inf
            log.error(
                "the recogniser %s, so words are off until carmood is restarted; use a smaller Vosk model than %s, "
                "or allow more memory (MemoryMax in the service's unit)",
                fault,
                self._model,
            )
            return
        if self.faults <= 2:
            log.warning("the recogniser %s; starting it again", fault)
        # A worker that keeps failing must not take the processor from the voice.
        self.start_at = now + min(2.0 ** min(self.faults - 1, 10) - 1, _MAX_PAUSE_S)
