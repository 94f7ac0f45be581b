"""The shell's one clock."""

import time


def boottime() -> float:
    """Seconds since boot. It runs on through a suspend, and setting the date does not move it."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
