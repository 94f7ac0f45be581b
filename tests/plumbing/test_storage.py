import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from carmood.plumbing.storage import replacing_folder, write_whole

KILLED = """
import os, pathlib, sys
from carmood.plumbing.storage import replacing
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    os.kill(os.getpid(), 9)
"""


def test_what_a_killed_save_left_goes_with_the_next(tmp_path):
    write_whole(path := tmp_path / "profile.json", b"old")
    subprocess.run([sys.executable, "-c", KILLED, path])
    assert path.read_bytes() == b"old" and len(list(tmp_path.iterdir())) == 2
    write_whole(path, b"new")
    assert path.read_bytes() == b"new" and list(tmp_path.iterdir()) == [path]


def test_saves_at_once_each_write_a_whole_file(tmp_path):
    contents = [bytes([each]) * 10_000 for each in range(200)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda content: write_whole(tmp_path / "a", content), contents))
    assert (tmp_path / "a").read_bytes() in contents and len(list(tmp_path.iterdir())) == 1


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    for name in ("first", "second"):
        with replacing_folder(tmp_path / "bundle") as new:
            (new / name).touch()
    with pytest.raises(KeyboardInterrupt), replacing_folder(tmp_path / "bundle") as new:
        (new / "third").touch()
        raise KeyboardInterrupt
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["bundle", "second"]
