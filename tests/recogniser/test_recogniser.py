import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from carmood.config import WordsSettings
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.recogniser import recogniser as module
from carmood.recogniser import worker
from carmood.recogniser.recogniser import open_recogniser

#: Where the synthetic drive has "Turn on the radio", "This makes me so angry" and "I am so happy to be home".
SPANS_S = {"neutral": (8.5, 10.3), "anger": (18.2, 20.1), "joy": (35.7, 37.8)}


@pytest.fixture(scope="module")
def said(speech):
    return {emotion: speech[int(start * 16000) : int(end * 16000)] for emotion, (start, end) in SPANS_S.items()}


@pytest.fixture
def start(bundle, vosk_model):
    with ExitStack() as stack:
        yield lambda live=False, model=vosk_model, **options: stack.enter_context(
            closing(open_recogniser(bundle, WordsSettings(vosk_model=model), live=live, **options))
        )


@pytest.fixture(scope="module")
def expected(bundle, vosk_model, said):
    with closing(open_recogniser(bundle, WordsSettings(vosk_model=vosk_model), live=False)) as recogniser:
        return {emotion: say(recogniser, samples).scores for emotion, samples in said.items()}


def say(recogniser, samples, utterance=0, block=1600):
    for begin in range(0, len(samples), block):
        recogniser.hear(utterance, samples[begin : begin + block])
    recogniser.end(utterance)
    return recogniser.words(utterance)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_spoken_words_give_their_emotion(expected):
    assert {emotion: EMOTIONS[np.argmax(scores)] for emotion, scores in expected.items()} == {
        name: name for name in SPANS_S
    }


def test_words_depend_on_neither_chunking_nor_what_came_before(start, said, expected):
    recogniser = start()
    for emotion, block in (("joy", 333), ("anger", 100_000), ("neutral", 4801)):
        recogniser.hear(0, said["anger"][:9000])
        recogniser.restart()
        assert say(recogniser, said[emotion], block=block).scores == expected[emotion]


def test_recycling_loses_no_utterance(start, said, expected, monkeypatch):
    monkeypatch.setattr(worker, "RECYCLE_AFTER_S", 1.0)
    recogniser = start()
    pid = recogniser.pid
    assert {name: say(recogniser, said[name], number).scores for number, name in enumerate(said)} == expected
    assert recogniser.pid == pid


def test_recycling_gives_the_memory_back(start, speech, monkeypatch):
    monkeypatch.setattr(worker, "RECYCLE_AFTER_S", 56.5)
    recogniser = start()

    def pages_after(samples, utterance):
        say(recogniser, samples, utterance)
        say(recogniser, samples[:0], utterance + 1)
        return int(Path(f"/proc/{recogniser.pid}/statm").read_text().split()[1])

    # Backwards, speech sends the search through more of the graph.
    grown = pages_after(np.concatenate((speech[::-1], speech))[:896_000], 0)
    assert pages_after(speech[120_000:140_000], 2) < 0.9 * grown


def test_silence_has_no_words_and_text_is_kept_only_on_request(start, said):
    private, keeping = start(), start(keep_text=True)
    assert say(private, np.zeros(8000, np.float32)).status == "none"
    for recogniser in (private, keeping):
        say(recogniser, said["anger"], 1)
    assert private.texts == {}
    assert "angry" in keeping.texts[1]
    assert "numpy" not in Path(f"/proc/{private.pid}/maps").read_text()


def test_a_replay_loses_nothing_when_the_worker_is_killed_in_mid_utterance(start, said, expected):
    recogniser = start()
    until(lambda: recogniser.status == "ok")
    recogniser.hear(0, said["anger"][:16000])
    os.kill(recogniser.pid, signal.SIGKILL)
    assert say(recogniser, said["anger"][16000:]).scores == expected["anger"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_live_a_killed_or_hung_worker_makes_words_late_and_is_replaced(
    start, said, expected, monkeypatch, caplog, fault
):
    recogniser = start(live=True)
    until(lambda: recogniser.status == "ok")
    first = recogniser.pid
    os.kill(first, fault)
    # Far more than the queue holds: a send that blocked would never return.
    assert say(recogniser, np.zeros(30 * 16000, np.float32)).status == "late"
    with monkeypatch.context() as patch:
        patch.setattr(module, "LIVE_HANG_S", 0.3)
        until(lambda: recogniser.status != "ok" and recogniser.pid not in (first, None))
    assert not running(first)
    monkeypatch.setattr(module, "LIVE_HANG_S", 60.0)
    monkeypatch.setattr(module, "LIVE_WAIT_S", 60.0)
    until(lambda: recogniser.status == "ok")
    assert say(recogniser, said["joy"], 1).scores == expected["joy"]
    assert "starting it again" in caplog.text


def test_live_a_worker_that_is_killed_again_and_again_is_given_up_with_the_cause(start, said, caplog):
    recogniser = start(live=True)
    killed = []
    for _ in range(3):
        until(lambda: recogniser.status and recogniser.pid not in (None, *killed))
        killed.append(recogniser.pid)
        os.kill(recogniser.pid, signal.SIGKILL)
    until(lambda: recogniser.status == "off")
    assert say(recogniser, said["joy"]).status == "late"
    assert recogniser.pid is None
    assert "lack of memory, so words are off" in caplog.text


def test_a_late_answer_is_not_taken_for_the_next_utterance(start, said, expected, monkeypatch):
    monkeypatch.setattr(module, "LIVE_HANG_S", 60.0)
    recogniser = start(live=True)
    until(lambda: recogniser.status == "ok")
    os.kill(recogniser.pid, signal.SIGSTOP)
    assert say(recogniser, said["anger"], 0).status == "late"
    os.kill(recogniser.pid, signal.SIGCONT)
    monkeypatch.setattr(module, "LIVE_WAIT_S", 60.0)
    assert say(recogniser, said["joy"], 1).scores == expected["joy"]


def test_the_worker_ends_with_a_killed_parent_and_leaves_no_file(vosk_model, tmp_path):
    script = f"""
import os, pathlib
from carmood.recogniser.process import WorkerProcess
print(WorkerProcess(pathlib.Path({str(vosk_model.absolute())!r})).pid, flush=True)
os.kill(os.getpid(), 9)
"""
    parent = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    until(lambda: not running(int(parent.stdout)))
    assert not list(tmp_path.iterdir())


def test_a_damaged_model_stops_a_replay_but_not_the_daemon(start, said, tmp_path, caplog):
    for name in ("am/final.mdl", "conf/mfcc.conf", "conf/model.conf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(CarmoodError, match=r"its model.*check the Vosk model"):
        say(start(model=tmp_path), said["joy"])
    live = start(live=True, model=tmp_path)
    until(lambda: live.status == "restarting")
    assert say(live, said["joy"]).status == "late"


def test_a_wrong_folder_is_named_with_the_likely_one(bundle, vosk_model, tmp_path):
    with pytest.raises(CarmoodError, match="absent is no Vosk model"):
        open_recogniser(bundle, WordsSettings(vosk_model=tmp_path / "absent"), live=True)
    (tmp_path / "inner").symlink_to(vosk_model.absolute())
    with pytest.raises(CarmoodError, match=r"did you mean .*inner"):
        open_recogniser(bundle, WordsSettings(vosk_model=tmp_path), live=True)


def test_without_a_model_words_are_off_and_it_is_said_once(bundle, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    module._say_no_model.cache_clear()
    with caplog.at_level(logging.WARNING):
        assert open_recogniser(bundle, WordsSettings(enabled=False), live=True) is None
        assert not caplog.records
        assert [open_recogniser(bundle, WordsSettings(), live=True) for _ in range(2)] == [None, None]
    assert caplog.text.count("carmood models fetch") == 1
