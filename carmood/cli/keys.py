"""`carmood keys`: make CURVE keys."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.bus.keys import ALLOWED, make_keys


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the monitor's key folder; made if it is new")
    parser.add_argument("clients", nargs="+", metavar="CLIENT", help="a name for each client to allow")


def run(arguments: Namespace) -> None:
    folder = arguments.folder.absolute()
    for file in make_keys(folder, arguments.clients):
        print(f"Move {file} to that client, and there: carmood listen --connect ENDPOINT --key {file.name}")
    print(f'In the monitor\'s config, under [bus]: keys = "{folder}"')
    print(f"To shut a client out, delete its file in {folder / ALLOWED} and restart the monitor.")
