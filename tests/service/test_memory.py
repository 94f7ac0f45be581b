import subprocess
import sys

SCRIPT = """
import psutil
from carmood.service.memory import settle
from tools.rigs.live_daemon import private_mb

scratch = [bytearray(b"x" * 50_000) for _ in range(1000)]
kept = scratch[::100]
del scratch
before = private_mb(psutil.Process())
settle()
print(before - private_mb(psutil.Process()))
"""


def test_settling_gives_back_what_start_up_has_freed():
    assert float(subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)) > 30
