import os
import resource
import signal
import sys

import numpy as np
import pytest

from carmood.training import cache
from carmood.training.cache import code_digest, files_digest, remember


def made():
    return {"rows": np.arange(500.0), "ends": np.array([3, 500])}


def test_whatever_happens_to_a_kept_file_the_result_is_the_same(tmp_path):
    remember(path := tmp_path / "step.npz", made)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    places = [*range(60), *range(len(whole) - 150, len(whole)), *rng.integers(len(whole), size=30)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for content in b"", whole[:100], whole[:-1], bytes(len(whole)), *flipped:
        path.write_bytes(content)
        np.testing.assert_equal(remember(path, made), made())
    np.testing.assert_equal(remember(path, pytest.fail), made())


def test_a_disk_that_takes_no_more_costs_only_the_cache(tmp_path, caplog):
    cache._warn_once.cache_clear()
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        part = remember(tmp_path / "step.npz", made)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    np.testing.assert_equal(part, made())
    assert "cannot write to the cache" in caplog.text
    assert not list(tmp_path.iterdir())


def test_a_changed_recording_gets_another_key_even_with_its_old_size_and_time(tmp_path):
    (path := tmp_path / "clip.wav").write_bytes(b"calm")
    before, stat = files_digest([path]), path.stat()
    path.write_bytes(b"rage")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert files_digest([path]) != before


def test_a_change_in_a_module_that_a_step_only_imports_gets_another_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["carmood"], "__path__", [*sys.modules["carmood"].__path__, str(tmp_path)])
    monkeypatch.setattr(made, "__module__", "carmood.a_step")
    (tmp_path / "a_step.py").write_text("def fit():\n    from carmood import a_constant\n")
    (tmp_path / "a_constant.py").write_text("RATE = 1")
    before = code_digest(made)
    assert code_digest(made) == before
    (tmp_path / "a_constant.py").write_text("RATE = 2")
    assert code_digest(made) != before
