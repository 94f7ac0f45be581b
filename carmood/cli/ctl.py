"""`carmood ctl`: send the running daemon an event."""

from argparse import ArgumentParser, Namespace

from carmood import client
from carmood.errors import CarmoodError
from carmood.events import Hold


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "event",
        choices=["hold", "release", "reset"],
        help="hold: ignore the audio, as during a prompt or call; release: end the hold; reset: a new driver or trip",
    )
    parser.add_argument("--seconds", type=float, metavar="S", help=f"a hold's length (default: {Hold().seconds:g})")
    parser.add_argument("--connect", metavar="ENDPOINT", help="where the monitor publishes (default: find it)")


def run(arguments: Namespace) -> None:
    if arguments.event == "hold":
        client.hold(Hold().seconds if arguments.seconds is None else arguments.seconds, endpoint=arguments.connect)
    elif arguments.seconds is not None:
        raise CarmoodError("--seconds goes with hold")
    elif arguments.event == "release":
        client.release(endpoint=arguments.connect)
    else:
        client.reset(endpoint=arguments.connect)
