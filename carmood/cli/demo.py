"""`carmood demo`: a replay of the built-in synthetic drive."""

import logging
import sys
from argparse import ArgumentParser, Namespace

from carmood.cli import replay
from carmood.cli.options import read_config
from carmood.drives import CABIN_DRIVE, CABIN_ROLES
from carmood.errors import CarmoodError

log = logging.getLogger(__name__)

#: On a terminal the drive plays slowly enough to watch.
WATCHING_SPEED = 2.0


def add_arguments(parser: ArgumentParser) -> None:
    replay.add_playing_options(parser, usual_speed=f"{WATCHING_SPEED:g} on a terminal, else as fast as possible")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(arguments: Namespace) -> int:
    from carmood.recogniser.models import fetch_model

    words = read_config(arguments).words
    if words.enabled and not words.vosk_model:
        try:
            fetch_model(words.language)
        except CarmoodError as error:
            log.warning("%s", error)
            log.warning("going on without words")
            arguments.words = False
    if arguments.speed is None and sys.stdout.isatty() and not arguments.json:
        arguments.speed = WATCHING_SPEED
    log.info("a synthetic drive: a passenger and the radio get angry, and then the driver does, and calms down")
    if arguments.channel is None:
        arguments.roles = arguments.roles or CABIN_ROLES
    parser = ArgumentParser()
    replay.add_arguments(parser)
    return replay.run(parser.parse_args([str(CABIN_DRIVE)], arguments))
