"""How every Numba kernel is compiled and cached."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.extending import overload

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: Any = {
    "nogil": True,
    # These flags vectorise sums but keep NaN checks.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    # A kernel that is called, not inlined, rounds differently when freshly compiled than when read from the cache.
    "forceinline": True,
}
#: Numba itself notices a change of its own version, of Python's and of the processor.
_LIBRARIES = llvmlite.__version__, np.__version__


def kernel(function: F) -> F:
    """Compiled at its first call, or read from the cache, and run without the GIL."""
    # The globals that it uses may be defined below it, so nothing looks at them before the first call.
    compiled = cache(lambda: _Compiled(function))

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return compiled()(*arguments, **keywords)

    # Within another kernel, the call is compiled as the function itself.
    overload(call, jit_options=_OPTIONS, strict=False)(lambda *arguments, **keywords: function)
    return cast(F, call)


class _Compiled:
    """A kernel in Numba's cache, with a seal: a digest of its files and of all that the kernel is made from.

    Numba runs whatever its files hold, even after a power cut, and misses a change in an imported constant or kernel.
    So files that do not fit their seal are deleted before it reads them.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._run = self._uncached = numba.njit(**_OPTIONS)(function)
        self._name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"
        self._made_from = repr(list(_ingredients((_LIBRARIES, tuple(_OPTIONS.items()), function), (), set())))
        self._sealed = 0
        # Numba raises RuntimeError where it finds no folder to write to. The kernel is then compiled at each start.
        with suppress(RuntimeError, OSError):
            cached = numba.njit(cache=True, **_OPTIONS)(function)
            self._seal = Path(cached.stats.cache_path, f"{self._name}.seal")
            if not self._seal.exists() or self._seal.read_bytes() != self._digest():
                for file in self._files():
                    file.unlink(missing_ok=True)
            self._run = cached

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            result = self._run(*arguments, **keywords)
            if (compilations := len(self._run.stats.cache_misses)) > self._sealed and self._run is not self._uncached:
                self._sealed = compilations
                with suppress(OSError):
                    self._seal.write_bytes(self._digest())
            return result
        except OSError:  # The cache's disk is full, and the kernel has not run.
            self._run = self._uncached
            return self._run(*arguments, **keywords)

    def _files(self) -> list[Path]:
        return sorted(self._seal.parent.glob(f"{self._name}-*.nb[ic]"))

    def _digest(self) -> bytes:
        return hashlib.sha256(b"".join([self._made_from.encode(), *map(Path.read_bytes, self._files())])).digest()


def _ingredients(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[object]:
    """What Numba freezes into machine code when a kernel that uses the `names` refers to `value`."""
    value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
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
