"""A monitor's state as plain data, so that a recording which begins in mid-drive can be reproduced alone.

A snapshot holds only the attributes that differ from a new monitor's, which leaves out the weights and the settings.
"""

import sys
import zlib
from collections import Counter, deque
from typing import Any

import msgspec
import numpy as np

from carmood.errors import CarmoodError
from carmood.monitor import Monitor

_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, Counter)}
#: Only classes of the core can be named in a snapshot, and they are made without running their code.
_CORE = ("carmood.sound.", "carmood.driver.", "carmood.messages")


def take_snapshot(monitor: Monitor, new: Monitor) -> bytes:
    """What sets `monitor`, between two utterances, apart from `new`, one of the same bundle and config."""
    return zlib.compress(msgspec.msgpack.encode(_changes(monitor, new, skip="listener")), 1)


def restore_snapshot(monitor: Monitor, snapshot: bytes) -> None:
    """Bring a new monitor to the state in the snapshot."""
    try:
        _apply(monitor, msgspec.msgpack.decode(zlib.decompress(snapshot)))
    except (zlib.error, msgspec.DecodeError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CarmoodError(f"its starting state does not fit this version of carmood ({error})") from error


def _changes(now: Any, new: Any, skip: str = "") -> dict[str | int, Any]:
    """Attribute or index -> its packed value, or, for a stage of the monitor, that stage's own changes."""
    changes: dict[str | int, Any] = {}
    for key, value in enumerate(now) if isinstance(now, list) else vars(now).items():
        first = _members(new)[key]
        if value is first or key == skip:
            continue
        if _is_stage(value) and _is_stage(first):
            changes[key] = _changes(value, first)
        elif (packed := _pack(value)) != _pack(first):
            changes[key] = packed
    return changes


def _apply(target: Any, changes: dict[str | int, Any]) -> None:
    for key, change in changes.items():
        first = _members(target)[key]
        if not isinstance(change, dict):
            value = _unpack(change)
            # The kernels check no bounds.
            if isinstance(first, np.ndarray) and first.size and value.shape != first.shape:
                raise ValueError(f"{key} has another shape")
            _members(target)[key] = value
        elif first is not None:
            _apply(first, change)


def _members(stage: Any) -> Any:
    return stage if isinstance(stage, list) else vars(stage)


def _is_stage(value: Any) -> bool:
    """Whether it is an object that changes in place, or a list of such. Those that compare by value are replaced."""
    if isinstance(value, list):
        return bool(value) and all(map(_is_stage, value))
    return _is_core(type(value)) and type(value).__eq__ is object.__eq__


def _is_core(kind: type) -> bool:
    return kind.__module__.startswith(_CORE)


def _pack(value: Any) -> Any:
    """A scalar as it is; anything else as a list that begins with its kind."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic):
        form = "array" if isinstance(value, np.ndarray) else "scalar"
        return [form, value.dtype.str, value.shape, value.tobytes()]
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in _SEQUENCES.values():
        return [kind.__name__, [_pack(each) for each in value]]
    if kind in _MAPPINGS.values():
        return [kind.__name__, [[_pack(key), _pack(each)] for key, each in value.items()]]
    if kind is deque:
        return ["deque", [_pack(each) for each in value], value.maxlen]
    if not _is_core(kind):
        raise TypeError(f"a snapshot cannot hold a {kind.__qualname__}")
    if isinstance(value, msgspec.Struct):
        fields = {name: each for name, each in msgspec.structs.asdict(value).items() if each is not msgspec.UNSET}
    else:
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
    return ["object", kind.__module__, kind.__name__, _pack(fields)]


def _unpack(packed: Any) -> Any:
    match packed:
        case ["array" | "scalar" as form, dtype, shape, data]:
            array = np.frombuffer(data, dtype).reshape(shape).copy()
            return array if form == "array" else array[()]
        case ["deque", items, maxlen]:
            return deque(map(_unpack, items), maxlen)
        case [name, items] if name in _SEQUENCES:
            return _SEQUENCES[name](map(_unpack, items))
        case [name, items]:
            return _MAPPINGS[name]({_unpack(key): _unpack(each) for key, each in items})
        case ["object", module, name, fields]:
            kind: Any = vars(sys.modules[module])[name]
            if not _is_core(kind):
                raise TypeError(f"{name} is no class of the core")
            if issubclass(kind, msgspec.Struct | tuple):
                return kind(**_unpack(fields))
            value = object.__new__(kind)
            vars(value).update(_unpack(fields))
            return value
    return packed
