"""`carmood spot`: the belief network on typed text."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from carmood.cli.options import override, read_config
from carmood.errors import CarmoodError

MAX_CHARACTERS = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="one utterance (default: each line of standard input)")
    parser.add_argument("--json", action="store_true", help="write one JSON object a line")
    parser.add_argument("--language", choices=["en", "de"], help="the text's language (default: en)")
    parser.add_argument("--phrases", type=Path, metavar="FILE", help="a phrase file of your own")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML config")
    parser.add_argument("--bundle", type=Path, metavar="DIR", help="a trained bundle (default: the shipped one)")


def run(arguments: Namespace) -> None:
    from carmood.bundle import load_bundle
    from carmood.words.network import load_network
    from carmood.words.spelling import split_words
    from carmood.words.spotting import spot

    config = read_config(arguments)
    settings = override(config.words, phrases=arguments.phrases)
    network = load_network(load_bundle(config.bundle), settings)
    typed = os.fsencode(" ".join(arguments.text)).decode(errors="replace")
    for number, text in enumerate([typed] if arguments.text else _lines(), 1):
        if len(text) > MAX_CHARACTERS:
            raise CarmoodError(f"line {number} has more than {MAX_CHARACTERS} characters; give one utterance a line")
        if "\ufffd" in text or "\0" in text:
            raise CarmoodError(f"line {number} is not UTF-8 text; give it as UTF-8")
        result = spot(network, split_words(text, settings.language))
        print(msgspec.json.encode(result).decode() if arguments.json else result, flush=True)


def _lines() -> Iterator[str]:
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines:
        yield from iter(lambda: lines.readline(MAX_CHARACTERS + 1), "")
