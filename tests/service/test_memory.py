import subprocess
import sys

SCRIPT = """
import numba, psutil
from carmood.service.memory import settle

double = numba.njit(lambda x: 2 * x)
double(1)
before = psutil.Process().memory_info().rss
settle()
print(before - psutil.Process().memory_info().rss, double(2), double(1.5))
"""


def test_settling_frees_memory_and_the_compiler_still_works():
    freed, compiled, compiled_later = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert int(freed) > 20e6
    assert (compiled, compiled_later) == ("4", "3.0")
