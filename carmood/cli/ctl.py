"""`carmood ctl`: send the running daemon an event."""

from argparse import ArgumentParser, Namespace

from carmood import client
from carmood.cli.connecting import add_connect_options, read_endpoint
from carmood.errors import CarmoodError
from carmood.events import Enrol, Hold

#: Each option, and the events that it goes with.
_GOES_WITH = {"--seconds": ("hold", "enrol"), "--name": ("hold", "release"), "LABEL": ("mark",)}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "event",
        choices=["hold", "release", "reset", "mark", "enrol"],
        help="hold: ignore the audio, as during a prompt or call; release: end the hold; reset: a new driver or trip; "
        "mark: note this moment in the recording; enrol: learn the driver's voice",
    )
    add("label", nargs="?", metavar="LABEL", help="a mark's text")
    lengths = f"of a hold (default: {Hold().seconds:g}), or of the speech to enrol (default: {Enrol().seconds:g})"
    add("--seconds", type=float, metavar="S", help=f"the length {lengths}")
    add("--name", metavar="N", help="of the hold; holds with different names overlap")
    add_connect_options(parser)


def run(arguments: Namespace) -> None:
    for option, events in _GOES_WITH.items():
        if getattr(arguments, option.strip("-").lower()) is not None and arguments.event not in events:
            raise CarmoodError(f"{option} goes with {' or '.join(events)}")
    endpoint, name, seconds = read_endpoint(arguments), arguments.name or "", arguments.seconds
    match arguments.event:
        case "hold":
            client.hold(Hold().seconds if seconds is None else seconds, name=name, endpoint=endpoint)
        case "release":
            client.release(name=name, endpoint=endpoint)
        case "reset":
            client.reset(endpoint=endpoint)
        case "mark":
            client.mark(arguments.label or "", endpoint=endpoint)
        case "enrol":
            seconds = Enrol().seconds if seconds is None else seconds
            client.enrol(seconds, endpoint=endpoint)
            print(f"Talk calmly for {seconds:g} s now, from the driver's seat, while the others are quiet.")
            print("With one microphone, `carmood listen` shows the driver as told by voice when it is done.")
