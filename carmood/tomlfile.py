"""TOML files that people write, read into typed structs."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
import msgspec.inspect

from carmood.errors import CarmoodError

T = TypeVar("T")
MAX_BYTES = 1 << 20
#: A key of very many dotted parts, for which tomllib needs the square of their number in time and memory.
_DEEP_KEY = re.compile(r"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){64}""")


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file. Programs may give a path as a string."""

    def __init_subclass__(cls) -> None:
        check = getattr(cls, "__post_init__", lambda _: None)

        def prepare(self: Settings) -> None:
            for name in _path_fields(type(self)):
                if isinstance(value := getattr(self, name), str):
                    msgspec.structs.force_setattr(self, name, Path(value))
            check(self)

        cls.__post_init__ = prepare  # type: ignore[attr-defined]


@cache
def _path_fields(kind: type[Settings]) -> list[str]:
    return [field.name for field in msgspec.structs.fields(kind) if Path in (field.type, *get_args(field.type))]


def load_toml(path: Path | str, kind: type[T]) -> T:
    """Read `path` as `kind`. Relative paths in it start from the file's own folder."""
    folder = (path := Path(path)).absolute().parent

    def to_path(wanted: type, value: Any) -> Path:
        if wanted is not Path or not isinstance(value, str) or "\0" in value:
            raise TypeError("Expected a path in quotes")
        return folder / os.path.expanduser(value)  # noqa: PTH111 (Path's raises)

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise CarmoodError(f"{path} is larger than 1 MB, the limit for a TOML file")
        if _DEEP_KEY.search(text := content.decode("utf-8-sig")):
            raise RecursionError
        return msgspec.convert(tomllib.loads(text), kind, dec_hook=to_path)
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CarmoodError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except msgspec.ValidationError as error:
        raise CarmoodError(f"{path}: {_explain(str(error), kind)}") from error
    except ValueError as error:
        raise CarmoodError(f"{path} is not valid TOML: {error}") from error
    except RecursionError:
        raise CarmoodError(f"{path} is nested too deeply") from None


def _explain(complaint: str, kind: type) -> str:
    unknown = re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$\.(.*)`)?", complaint, re.DOTALL)
    if not unknown:
        return complaint.replace("`$.", "`")
    name, table = unknown.groups()
    key = f"{table}.{name}" if table else name
    known = list(_keys(msgspec.inspect.type_info(kind)))
    # Of keys with the same last part, that of the same table is meant.
    known.sort(key=lambda each: each.rpartition(".")[0] == (table or ""))
    leaves = {each.rpartition(".")[2]: each for each in known}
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
