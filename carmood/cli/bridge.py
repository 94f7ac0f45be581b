"""`carmood bridge can`: the state and alerts onto a CAN bus, and its signals as commands to the monitor."""

import logging
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from msgspec.structs import replace

from carmood.errors import CarmoodError
from carmood.service.systemd import notify
from carmood.tomlfile import load_toml
from carmood.vehicle.settings import CanSettings

_OVERRIDES = ("interface", "channel", "dbc", "connect", "key")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=["can"], help="the vehicle's bus")
    add("--config", type=Path, metavar="FILE", help="the bridge's own TOML config, which names the signals")
    add("--interface", metavar="NAME", help="one of python-can's (default: socketcan)")
    add("--channel", metavar="NAME", help="a network interface or serial port (default: can0)")
    add("--dbc", type=Path, metavar="FILE", help="the vehicle's DBC, used before the shipped one")
    add("--connect", metavar="ENDPOINT", help="where the monitor publishes (default: find it)")
    add("--key", type=Path, metavar="FILE", help="this client's file from `carmood keys`")
    add("--check", action="store_true", help="check the config against the DBC, and exit")
    add("--print-dbc", action="store_true", help="print the shipped DBC, and exit")


def run(arguments: Namespace) -> None:
    try:
        from carmood.vehicle.bridge import Bridge
        from carmood.vehicle.dbc import SHIPPED
    except ModuleNotFoundError as error:
        cure = "use a package made without CAN=no, or in a checkout: pip install '.[can]'"
        raise CarmoodError(f"the bridge needs the module {error.name}; {cure}") from error

    if arguments.print_dbc:
        print(SHIPPED.read_text(), end="")
        return
    # python-can warns of what our own messages say, once for each attempt.
    logging.getLogger("can").setLevel(logging.CRITICAL)
    settings = load_toml(arguments.config, CanSettings) if arguments.config else CanSettings()
    given = {name: value for name in _OVERRIDES if (value := getattr(arguments, name)) is not None}
    bridge = Bridge(replace(settings, **given))
    if arguments.check:
        print("the config fits the DBC")
        return
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, bridge.stop)
    bridge.run(beat=lambda: notify("READY=1\nWATCHDOG=1"))
