"""The arguments of the commands that read audio files."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from carmood.sources.files import RawFormat

N = TypeVar("N", int, float)


def between(low: N, high: N) -> Callable[[str], N]:
    """An argument type: a number of the kind of `low`, within the limits."""

    def number(text: str) -> N:
        if not low <= (value := type(low)(text)) <= high:
            raise ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return value

    return number


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="audio, a recording, a folder, or - for standard input"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    group = parser.add_argument_group("raw PCM on standard input (16-bit, little-endian)")
    group.add_argument("--raw-rate", type=between(4000, 384_000), metavar="HZ", help="its rate (default: 16000)")
    group.add_argument("--raw-channels", type=between(1, 64), metavar="N", help="its channels (default: 1)")


def read_raw_format(arguments: Namespace) -> "RawFormat | None":
    from carmood.sources.files import RawFormat

    given = {name: value for name in RawFormat._fields if (value := getattr(arguments, f"raw_{name}"))}
    return RawFormat(**given) if given else None
