"""`carmood devices`: list the microphones."""

from argparse import ArgumentParser, Namespace

import msgspec

from carmood.errors import CarmoodError
from carmood.sources.portaudio import list_devices


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(arguments: Namespace) -> None:
    devices = list_devices()
    if not devices:
        raise CarmoodError("found no microphone; plug one in, and check that no other program holds it")
    width = max(len(device.name) for device in devices)
    for device in devices:
        layout = f"{f'{device.channels}-channel' if device.channels else 'any channels'}, {device.rate} Hz"
        line = f"{device.name:{width}}  {layout}{'  (default)' if device.default else ''}"
        print(msgspec.json.encode(device).decode() if arguments.json else line)
