"""TOML files that people write, read into typed structs."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from carmood.errors import CarmoodError

T = TypeVar("T")
MAX_BYTES = 1 << 20


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file."""


def load_toml(path: Path, kind: type[T]) -> T:
    """Read `path` as `kind`. Relative paths in it start from the file's own folder."""

    def to_path(wanted: type, value: Any) -> Path:
        if wanted is not Path or not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return path.absolute().parent / Path(value).expanduser()

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise CarmoodError(f"{path} is larger than 1 MB, the limit for a TOML file")
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), kind, dec_hook=to_path)
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CarmoodError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise CarmoodError(f"{path} is not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        raise CarmoodError(f"{path}: {_explain(str(error), kind)}") from error


def _explain(complaint: str, kind: type) -> str:
    unknown = re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$\.(.*)`)?", complaint, re.DOTALL)
    if not unknown:
        return complaint.replace("`$.", "`")
    name, table = unknown.groups()
    key = f"{table}.{name}" if table else name
    known = list(_keys(msgspec.inspect.type_info(kind)))
    # Of keys with the same last part, that of the same table is meant.
    leaves = {each.rpartition(".")[2]: each for each in sorted(known, key=lambda each: each.startswith(f"{table}."))}
    close = [leaves[leaf] for leaf in difflib.get_close_matches(name.lower(), leaves, n=1)]
    return f"unknown key `{key}`" + (f"; did you mean `{close[0]}`?" if close else "")


def _keys(info: msgspec.inspect.Type, prefix: str = "") -> Iterator[str]:
    """The dotted name of every key that a type accepts."""
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield prefix + field.encode_name
            yield from _keys(field.type, f"{prefix}{field.encode_name}.")
    elif isinstance(info, msgspec.inspect.UnionType):
        for member in info.types:
            yield from _keys(member, prefix)
    elif isinstance(info, msgspec.inspect.CollectionType):
        yield from _keys(info.item_type, prefix)
