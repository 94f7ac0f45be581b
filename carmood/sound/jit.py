"""How every Numba kernel is compiled and cached."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # These flags vectorise sums but keep NaN checks.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    # A kernel that is called, not inlined, rounds differently when freshly compiled than when read from the cache.
    "forceinline": True,
}
_COMPILER = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel(function: F) -> F:
    """Compiled at its first call, or read from the cache, and run without the GIL."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Numba raises this when it finds no folder to write to. The kernel is then compiled at each start.
    with suppress(RuntimeError):
        compiled._cache = _CheckedCache(function)
    return cast(F, compiled)


class _CheckedCache(NullCache):
    """One file for each kernel, signature and processor, in the folder where Numba would keep its own.

    Numba's cache runs whatever its files hold, and misses a change in an imported constant or kernel. Here a file
    begins with a digest of its content and of all that the kernel is made from. Any other file is written anew.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._format = CompileResultCacheImpl(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest != self._digest(content):
            return None
        # Compiled code needs only the runtime. Numba's own cache would load the whole compiler, and SciPy with it.
        rtsys.initialize(target_context)
        return self._format.rebuild(target_context, pickle.loads(content))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._format.check_cachable(cres):
            content = serialize.dumps(self._format.reduce(cres))
            with suppress(OSError):
                self._path(sig, cres.codegen).write_bytes(self._digest(content) + content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        name = f"{self._function.__module__}.{self._function.__name__}.{variant}.kernel"
        return Path(self._format.locator.get_cache_path(), name)

    def _digest(self, content: bytes) -> bytes:
        made_from = list(_ingredients((_COMPILER, tuple(_OPTIONS.items()), self._function), (), set()))
        return hashlib.sha256(repr(made_from).encode() + content).digest()


def _ingredients(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[object]:
    """What Numba freezes into machine code when a kernel that uses the `names` refers to `value`."""
    value = value.py_func if is_jitted(value) else value
    parts: tuple[Any, ...] = ()
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen:
            seen.add(value)
            names = _names(value.__code__)
            enclosed = tuple(cell.cell_contents for cell in value.__closure__ or ())
            parts = value.__code__, value.__defaults__, enclosed, tuple(map(value.__globals__.get, names))
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        parts = value.co_consts
    elif isinstance(value, ModuleType | type):
        yield value.__name__, getattr(value, "_fields", None)
        if value.__name__.partition(".")[0] not in ("numpy", "numba") and (value, names) not in seen:
            seen.add((value, names))
            parts = tuple(getattr(value, name, None) for name in names)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | set | frozenset):
        yield len(value), getattr(value, "_fields", None)
        parts = value if isinstance(value, tuple) else tuple(sorted(value, key=repr))
    else:
        yield value
    for part in parts:
        yield from _ingredients(part, names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that `code` uses, in its comprehensions and inner functions too."""
    return sum((_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)), code.co_names)
