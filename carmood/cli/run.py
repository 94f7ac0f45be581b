"""`carmood run`: the daemon."""

import logging
import os
import resource
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from carmood.cli.options import add_analysis_options, override, read_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    parser.add_argument("--bind", metavar="ENDPOINT", help="ipc://PATH or tcp://ADDRESS:PORT (default: a local socket)")
    parser.add_argument("--record", type=Path, metavar="DIR", help="also record the drive, with its audio, into DIR")
    parser.add_argument("--json", action="store_true", help="also print every message, one JSON object a line")
    add_analysis_options(parser, baseline=True)


def run(arguments: Namespace) -> None:
    config = read_config(arguments)
    config = override(
        config,
        bus=override(config.bus, endpoint=arguments.bind),
        record=override(config.record, folder=arguments.record),
    )
    # A core dump would put the audio in memory on disk. The recogniser's process inherits the limit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _keep_logging()

    from carmood.service.daemon import serve

    with ExitStack() as stack:
        observe = None
        if arguments.json:
            from carmood.cli.view import open_view

            observe = stack.enter_context(open_view(json=True)).show
        serve(config, observe=observe)


def _keep_logging() -> None:
    """Log through a copy of standard error, which PortAudio's scans point at /dev/null. journald adds our name."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    journal = os.environ.get("JOURNAL_STREAM") == f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}"
    logging.basicConfig(handlers=[_JournalHandler()] if journal else None, format="carmood: %(message)s", force=True)


class _JournalHandler(logging.StreamHandler):
    def format(self, record: logging.LogRecord) -> str:
        """The message behind its syslog priority."""
        priority = 3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6
        return f"<{priority}>{record.getMessage()}"
