"""`carmood listen`: a subscriber."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.cli.connecting import add_connect_options, read_endpoint
from carmood.cli.view import open_view
from carmood.client import Missed, Restarted, Silent, Subscriber
from carmood.messages import TOPICS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"of {', '.join(TOPICS)} (default: all)")
    add_connect_options(parser)
    parser.add_argument("--key", type=Path, metavar="FILE", help="this client's file from `carmood keys`")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(arguments: Namespace) -> None:
    subscriber = Subscriber(read_endpoint(arguments), arguments.topics, key=arguments.key)
    with subscriber, open_view(json=arguments.json) as view:
        silent = False
        for item in subscriber:
            match item:
                case Missed():
                    view.notice(f"missed {item.count} of {item.topic}")
                case Restarted():
                    view.notice("the monitor has restarted; earlier alerts are void", stale=True)
                case Silent() if not silent:
                    places = " or ".join(map(str, subscriber.endpoints))
                    doubt = ", and is this key allowed" if arguments.key else ""
                    view.notice(f"nothing comes from {places}; is the monitor running{doubt}?", stale=True)
                case Silent():
                    pass
                case _:
                    view.show(item)
            silent = isinstance(item, Silent)
