"""`carmood run`: the daemon."""

import logging
import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from carmood.cli.options import add_analysis_options, override, read_config, recording_into


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    parser.add_argument("--bind", metavar="ENDPOINT", help="ipc://PATH or tcp://ADDRESS:PORT (default: a local socket)")
    parser.add_argument("--record", type=Path, metavar="DIR", help="also record the drive, with its audio, into DIR")
    parser.add_argument(
        "--no-audio", dest="audio", action="store_false", default=None, help="record only messages and marks"
    )
    parser.add_argument("--json", action="store_true", help="also print every message, one JSON object a line")
    add_analysis_options(parser, baseline=True)


def run(arguments: Namespace) -> None:
    config = read_config(arguments)
    config = override(config, bus=override(config.bus, endpoint=arguments.bind))
    config = recording_into(config, arguments.record, audio=arguments.audio)
    _suit_journal()

    from carmood.service.daemon import serve

    with ExitStack() as stack:
        observe = None
        if arguments.json:
            from carmood.cli.view import open_view

            observe = stack.enter_context(open_view(json=True)).show
        serve(config, observe=observe)


def _suit_journal() -> None:
    """journald adds our name, and takes a priority."""
    journal = os.environ.get("JOURNAL_STREAM") == f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}"
    logging.basicConfig(handlers=[_JournalHandler()] if journal else None, format="carmood: %(message)s", force=True)


class _JournalHandler(logging.StreamHandler):
    def format(self, record: logging.LogRecord) -> str:
        """The message behind its syslog priority."""
        priority = 3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6
        return f"<{priority}>{record.getMessage()}"
