"""Gives back the memory that only start-up needs."""

import ctypes
import gc


def settle() -> None:
    """Call it once, when every kernel is loaded."""
    # Start-up leaves some hundred thousand objects for good; each full collection would walk them.
    gc.collect()
    gc.freeze()
    ctypes.CDLL(None).malloc_trim(0)
