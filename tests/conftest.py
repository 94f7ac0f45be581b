import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
import soundfile

from carmood.bundle import load_bundle
from tests.needs import need

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def bundle():
    return load_bundle()


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CARMOOD_DATA", ROOT / "data")).resolve()
    need((folder / "speech" / "manifest.csv").exists(), "the corpora are not in data/ or $CARMOOD_DATA")
    return folder


@pytest.fixture(scope="session")
def vosk_model():
    folder = Path(os.environ.get("CARMOOD_TEST_VOSK_MODEL", ROOT / ".venv" / "vosk-model"))
    need(folder.is_dir(), "no Vosk model for tests: `make test` unpacks one")
    return folder


@pytest.fixture(scope="session")
def speech():
    """The demo's synthetic drive."""
    samples, rate = soundfile.read(ROOT / "carmood" / "drives" / "synthetic_drive.opus", dtype="float32")
    assert rate == 16000
    return samples
