import math
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest

from carmood.recogniser.process import WorkerFault, WorkerKilled, WorkerProcess
from carmood.recogniser.restarts import Restarts


@pytest.mark.parametrize(
    ("sent", "kind", "text"), [(signal.SIGKILL, WorkerKilled, "lack of memory"), (signal.SIGTERM, WorkerFault, "died")]
)
def test_only_a_killed_worker_is_put_down_to_memory(vosk_model, sent, kind, text):
    with closing(WorkerProcess(vosk_model)) as worker:
        os.kill(worker.pid, sent)
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(WorkerFault, match=text) as caught:
            worker.receive(60)
    assert caught.type is kind


def test_three_kills_in_half_an_hour_end_the_tries_even_with_answers_between(caplog):
    restarts = Restarts(Path("/models/large"))
    for now in (0, 600, 1200):
        assert restarts.start_at < math.inf
        restarts.faults = 0
        restarts.note(WorkerKilled("was killed"), now)
    assert restarts.start_at == math.inf
    assert "/models/large" in caplog.messages[-1]
    assert "MemoryMax" in caplog.messages[-1]


def test_rare_kills_never_end_the_tries():
    restarts = Restarts(Path("model"))
    for hour in range(10):
        restarts.faults = 0
        restarts.note(WorkerKilled("was killed"), 3600 * hour)
        assert restarts.start_at == 3600 * hour


def test_other_faults_are_tried_again_after_pauses_of_up_to_a_minute():
    restarts, pauses = Restarts(Path("model")), []
    for _ in range(8):
        restarts.note(WorkerFault("hung"), 0)
        pauses.append(restarts.start_at)
    assert pauses == [0, 1, 3, 7, 15, 31, 60, 60]
