"""Gives back the memory that only start-up needs."""

import ctypes
import gc
import mmap
import re
from pathlib import Path

#: A read-only mapping of Numba's compiler, and how much of it the loader has changed.
_COMPILER = re.compile(rb"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:.*\n)*?Anonymous: +(\d+) kB", re.MULTILINE)


def settle() -> None:
    """Call it once, when every kernel is loaded."""
    # Start-up leaves some hundred thousand objects for good; each full collection would walk them.
    gc.collect()
    gc.freeze()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    # The compiler's 60 MB are idle from here on. Unchanged pages come back from its file if it is called again.
    for first, last, changed_kb in _COMPILER.findall(Path("/proc/self/smaps").read_bytes()):
        if not int(changed_kb):
            start, end = int(first, 16), int(last, 16)
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
