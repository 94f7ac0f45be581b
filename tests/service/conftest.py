import shutil
import signal
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from carmood import client
from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.messages import Estimate
from carmood.sound import RATE
from tests.needs import need
from tools.rigs import virtual_microphone
from tools.rigs.live_daemon import PATIENT, LiveDaemon
from tools.rigs.patient import LIMITS
from tools.rigs.virtual_microphone import VirtualMicrophone


@pytest.fixture(autouse=True)
def deadline():
    """These tests wait for other processes, so a fault would hang them."""
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("no end after five minutes"))
    signal.alarm(300)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)


@pytest.fixture
def sockets(monkeypatch):
    """A runtime folder of the test's own, with a path short enough for sockets."""
    folder = Path(tempfile.mkdtemp(prefix="carmood-"))
    monkeypatch.setenv("CARMOOD_RUNTIME_DIR", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def microphone():
    need(virtual_microphone.available(), "PulseAudio is not installed")
    with VirtualMicrophone() as microphone:
        microphone.hum()
        yield microphone


@pytest.fixture
def live(microphone, monkeypatch):
    """Starts a daemon that a busy machine does not upset, and points this process's client at it."""
    monkeypatch.setenv("CARMOOD_RUNTIME_DIR", str(microphone.folder))
    monkeypatch.setattr(client, "CONTROL_TIMEOUT_S", LIMITS["carmood.client.CONTROL_TIMEOUT_S"])
    return partial(LiveDaemon, microphone, program=PATIENT)


@pytest.fixture(scope="session")
def talk(speech):
    """Two minutes of synthetic talk, with the pauses of a busy conversation."""
    with Analyser(Config(words=WordsSettings(enabled=False))) as analyser:
        finals = [each for each in analyser.analyse([speech]) if isinstance(each, Estimate) and each.final]
    cuts = [speech[round(max(each.start - 0.1, 0) * RATE) : round((each.end + 0.5) * RATE)] for each in finals]
    return np.resize(np.concatenate(sorted((cut for cut in cuts if len(cut) > 1.7 * RATE), key=len)), 120 * RATE)


@pytest.fixture(scope="session")
def jumpy(tmp_path_factory, bundle):
    """A config in which any utterance raises an alert, whatever the bundle's weights."""
    kinds = [kind for kind in bundle.classes if kind != "neutral"]
    rule = "floor = 0.001\nsure = 0.002\nclear = 0.01\nnotice = 0.02\n"
    path = tmp_path_factory.mktemp("config") / "jumpy.toml"
    path.write_text(f"[driver]\nalerts = {kinds}\n" + "".join(f"[driver.rules.{kind}]\n{rule}" for kind in kinds))
    return path
