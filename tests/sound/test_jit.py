import importlib
import os
import resource
import signal
import sys

import numba
import numpy as np
import pytest
from numba.core import event

from carmood.sound import jit

FILES = {
    "__init__.py": "",
    "constants.py": "import numpy as np\nGAIN = 2\nOFFSET = 0\nTABLE = np.array([1, 10])\nUNUSED = 0\n",
    "inner.py": """
from carmood.sound.jit import kernel
from toy.constants import TABLE

@kernel
def look_up(i):
    return TABLE[i] * 1
""",
    "outer.py": """
from carmood.sound.jit import kernel
from toy import constants
from toy.constants import GAIN
from toy.inner import look_up

@kernel
def answer(i):
    return GAIN * look_up(i) + constants.OFFSET + 1
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The folder of a small package with kernels. They are cached in its __pycache__."""
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "toy"


def start():
    """Import the package afresh, and give its kernel's result and where the kernel came from."""
    try:
        with event.install_recorder("numba:compile") as compilations:
            result = importlib.import_module("toy.outer").answer(1)
        return result, "compiled" if compilations.buffer else "cached"
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]


def edit(path, old, new):
    """As an installer that keeps the files' times would."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_second_start_compiles_nothing_even_after_an_unrelated_edit(toy):
    assert start() == (21, "compiled")
    edit(toy / "constants.py", "UNUSED = 0", "UNUSED = 1")
    edit(toy / "inner.py", "@kernel", "# A comment.\n@kernel")
    assert start() == (21, "cached")


def flip_a_bit(content):
    at = np.random.default_rng(0).integers(len(content))
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[: len(content) // 2], lambda c: bytes(len(c)), flip_a_bit]
)
def test_a_damaged_file_is_written_anew(toy, damage):
    start()
    for suffix in ("nbi", "nbc", "seal"):
        (file,) = (toy / "__pycache__").glob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert [start(), start()] == [(21, "compiled"), (21, "cached")]


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("outer.py", "+ 1", "+ 2", 22),
        ("inner.py", "* 1", "* 3", 61),
        ("constants.py", "GAIN = 2", "GAIN = 3", 31),
        ("constants.py", "OFFSET = 0", "OFFSET = 5", 26),
        ("constants.py", "[1, 10]", "[1, 20]", 41),
    ],
)
def test_a_change_in_anything_that_a_kernel_uses_takes_effect(toy, file, old, new, result):
    start()
    edit(toy / file, old, new)
    assert start() == (result, "compiled")
    assert len(list((toy / "__pycache__").iterdir())) == 3


def test_an_upgraded_compiler_compiles_again(toy, monkeypatch):
    start()
    monkeypatch.setattr(jit, "_LIBRARIES", (*jit._LIBRARIES, "newer"))
    assert start() == (21, "compiled")


def test_a_disk_that_fills_up_costs_only_the_cache(toy):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        full = start()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list((toy / "__pycache__").glob("*.nbc")) == []
    assert [full, start(), start()] == [(21, "compiled"), (21, "compiled"), (21, "cached")]


def test_with_nowhere_to_write_kernels_are_compiled_at_each_start(toy, monkeypatch):
    # A file in the folder's place stops root too, which permissions would not.
    (toy / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(toy / "__pycache__"))
    assert [start(), start()] == [(21, "compiled")] * 2
