"""The options of the commands that talk to a running monitor."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.bus.endpoints import Endpoint, parse_endpoint
from carmood.config import Config
from carmood.tomlfile import load_toml

#: A monitor that binds every address is reached on loopback.
_LOOPBACK = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def add_connect_options(parser: ArgumentParser) -> None:
    parser.add_argument("--connect", metavar="ENDPOINT", help="where the monitor publishes (default: find it)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the monitor's config, which says where that is")


def read_endpoint(arguments: Namespace) -> str | None:
    bound = load_toml(arguments.config, Config).bus.endpoint if arguments.config else None
    if arguments.connect or not bound:
        return arguments.connect
    endpoint = parse_endpoint(bound)
    return str(Endpoint(endpoint.path, _LOOPBACK.get(endpoint.host, endpoint.host), endpoint.port))
