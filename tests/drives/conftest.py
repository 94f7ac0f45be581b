import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

from carmood.bundle import Bundle, save_bundle
from carmood.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test meets the user's cache or fetched models, or Vosk's site."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("CARMOOD_VOSK_URL", (tmp_path / "no-models").as_uri())


@pytest.fixture
def carmood(capsys, caplog):
    """Run a command in this process."""

    def run(*arguments):
        caplog.clear()
        with caplog.at_level(logging.INFO):
            status = main([*map(str, arguments)])
        out, err = capsys.readouterr()
        return Ran(status, out, caplog.text + err)

    return run


@pytest.fixture(scope="session")
def angry(bundle, tmp_path_factory):
    """The folder of a bundle that takes all speech for anger, so that alerts come whatever the shipped weights."""
    lean, parts = 12.0 * (np.array(bundle.classes) == "anger"), dict(bundle.parts)
    for name in "voice", "contrast":
        parts[name] = parts[name] | {"weights": 0 * parts[name]["weights"], "biases": parts[name]["biases"] + lean}
    folder = tmp_path_factory.mktemp("angry")
    save_bundle(Bundle(bundle.manifest, parts), folder)
    return folder


@pytest.fixture(scope="session")
def short(speech):
    """The synthetic drive's first few sentences."""
    return speech[: 16 * 16000]


@pytest.fixture
def wav(tmp_path, short):
    soundfile.write(tmp_path / "drive.wav", short, 16000)
    return tmp_path / "drive.wav"


@pytest.fixture
def endpoint():
    """A socket's path must be short, which pytest's folders are not."""
    folder = Path(tempfile.mkdtemp(prefix="carmood-"))
    yield f"ipc://{folder}/bus"
    shutil.rmtree(folder)
