import os
import signal
import subprocess
import sys
import time

import pytest


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_that_is_stopped_leaves_no_voice_in_the_temporary_folder(tmp_path, wav, number):
    (scratch := tmp_path / "scratch").mkdir()
    wav.with_suffix(".csv").write_text("start,end,emotion\n0,8,neutral\n8,16,anger\n")
    command = [sys.executable, "-m", "carmood", "train", wav, "--out", tmp_path / "bundle"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE) as process:
        while not any(name.endswith(".wav") for *_, names in os.walk(scratch) for name in names):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == -number and not [*scratch.iterdir()]


def test_a_stop_that_lands_in_a_finaliser_is_not_lost():
    program = """
import signal, time
from carmood.cli import _tidy_when_stopped
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
with _tidy_when_stopped():
    Doomed()
    time.sleep(20)
    print("went on", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGTERM, b"", b"")
