"""Typed structs that hold arrays, as compressed bytes."""

import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")
MAX_BYTES = 64 << 20


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value, enc_hook=_plain), 1)


def unpack(packed: bytes, kind: type[T]) -> T:
    """Raises ValueError if the bytes hold no `kind`."""
    try:
        return msgspec.msgpack.decode(zlib.decompressobj().decompress(packed, MAX_BYTES), type=kind, dec_hook=_array)
    except (zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def same_shapes(one: object, other: object) -> bool:
    """Whether the arrays in two structs of one type are alike, those in structs within them included."""
    if isinstance(one, msgspec.Struct) and isinstance(other, msgspec.Struct):
        return all(map(same_shapes, msgspec.structs.astuple(one), msgspec.structs.astuple(other)))
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and one.size:
        return (one.shape, one.dtype) == (other.shape, other.dtype)
    return True


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _array(_: type, value: Any) -> np.ndarray:
    dtype, shape, content = value
    return np.frombuffer(content, dtype).reshape(shape).copy()
