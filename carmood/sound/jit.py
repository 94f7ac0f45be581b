"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Cached, without the GIL, and with the fast-math flags that vectorise sums but keep NaN checks."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    # A kernel that is called, not inlined, rounds differently when freshly compiled than when read from the cache.
    compiled = numba.njit(nogil=True, fastmath=flags, error_model="numpy", forceinline=True)(function)
    # With no folder to write to, Numba refuses to cache; the kernel is then compiled at each start.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)
