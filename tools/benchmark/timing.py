"""CPU time of calls and of commands, and the rows that report it."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""


def side_by_side(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each call's median CPU seconds. They take turns, so that all meet the same machine, after one round to warm."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, taken in zip(calls, times, strict=True):
            began = time.process_time()
            call()
            taken.append(time.process_time() - began)
    return [statistics.median(taken[1:]) for taken in times]


def against(measure: str, ours_s: float, peer: str, peer_s: float, audio_s: float, target: str = "") -> Row:
    """In milliseconds of CPU for each second of audio."""
    ours, theirs = (f"{1000 * each / audio_s:.3g} ms/s" for each in (ours_s, peer_s))
    return Row(measure, ours, f"{peer}: {theirs}", f"{peer_s / ours_s:.2f}x as fast", target)


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    #: The peak resident size of the largest process.
    megabytes: float


#: A child inherits its parent's peak memory, so a small process stands between the benchmark and the command.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)
"""


def cost(*arguments: object, given: str = "") -> Cost:
    """Of `python ARGUMENTS` and all processes below it. `given` is its standard input."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        began = time.monotonic()
        done = subprocess.run(
            command, input=given, text=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": cache}
        )
        wall_s = time.monotonic() - began
    if done.returncode:
        raise SystemExit(f"{arguments[:4]} failed:\n{done.stderr[-2000:]}")
    cpu_s, megabytes = map(float, done.stdout.split())
    return Cost(cpu_s, wall_s, megabytes)


def sized_row(name: str, sizes: tuple, unit: str, costs: list[Cost]) -> Row:
    times = " / ".join(f"{each.cpu_s:.1f}" for each in costs)
    memory = " / ".join(f"{each.megabytes:.0f}" for each in costs)
    return Row(f"{name}, {' / '.join(map(str, sizes))} {unit}", f"{times} s of CPU; {memory} MB")
