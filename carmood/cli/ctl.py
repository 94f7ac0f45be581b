"""`carmood ctl`: control the running daemon."""

import logging
from argparse import ArgumentParser, Namespace

import msgspec

from carmood import client
from carmood.bus.control import Answer
from carmood.cli.connecting import add_connect_options, read_endpoint
from carmood.cli.view import describe_enrolment, describe_health, describe_status
from carmood.errors import CarmoodError
from carmood.events import Enrol, Hold
from carmood.plumbing.display import counted, printable

log = logging.getLogger(__name__)

_COMMANDS = {
    "status": "print what the monitor is doing",
    "off": "close the microphone, through restarts and boots",
    "on": "listen again",
    "hold": "ignore the audio, as during a prompt or call",
    "release": "end the hold",
    "reset": "a new trip",
    "driver": "the person named drives now",
    "enrol": "learn the driver's voice",
    "forget": "erase the profile of the present driver, or of the one named",
    "record": "start or stop recording",
    "mark": "note this moment in the recording",
}
#: Each option, and the commands that it goes with.
_GOES_WITH = {
    "TEXT": ("driver", "forget", "record", "mark"),
    "--seconds": ("hold", "enrol"),
    "--name": ("hold", "release"),
    "--all": ("forget",),
    "--recordings": ("forget",),
    "--json": ("status",),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("command", choices=list(_COMMANDS), help="; ".join(f"{name}: {job}" for name, job in _COMMANDS.items()))
    add("text", nargs="?", metavar="TEXT", help="a driver's name, `start` or `stop`, or a mark's label")
    lengths = f"of a hold (default: {Hold().seconds:g}), or of the speech to enrol (default: {Enrol().seconds:g})"
    add("--seconds", type=float, metavar="S", help=f"the length {lengths}")
    add("--name", metavar="N", help="of the hold; holds with different names overlap")
    add("--all", action="store_true", default=None, help="forget every driver")
    add("--recordings", action="store_true", default=None, help="delete their recordings too")
    add("--json", action="store_true", default=None, help="print the status as one JSON object")
    add_connect_options(parser)


def run(arguments: Namespace) -> int:
    for option, commands in _GOES_WITH.items():
        if getattr(arguments, option.strip("-").lower()) is not None and arguments.command not in commands:
            raise CarmoodError(f"{option} goes with {' or '.join(commands)}")
    endpoint, name, seconds, text = read_endpoint(arguments), arguments.name or "", arguments.seconds, arguments.text
    match arguments.command:
        case "status":
            answer = client.status(endpoint=endpoint)
            print(msgspec.json.encode(answer).decode() if arguments.json else _describe(answer))
        case "off" | "on" | "reset":
            getattr(client, arguments.command)(endpoint=endpoint)
        case "hold":
            client.hold(Hold().seconds if seconds is None else seconds, name=name, endpoint=endpoint)
        case "release":
            if not client.release(name=name, endpoint=endpoint):
                log.error(
                    "no hold is named %r; the holds that are on: %s", name, _holds(client.status(endpoint=endpoint))
                )
                return 1
        case "driver":
            if text is None:
                raise CarmoodError("name the driver, or choose nobody with: carmood ctl driver ''")
            client.driver(text, endpoint=endpoint)
        case "enrol":
            seconds = Enrol().seconds if seconds is None else seconds
            client.enrol(seconds, endpoint=endpoint)
            print(f"Talk calmly for {seconds:g} s now, from the driver's seat, while the others are quiet.")
            print("`carmood ctl status` shows the progress and the result.")
        case "forget":
            if text is not None and arguments.all:
                raise CarmoodError("give either a driver's name or --all")
            files = client.forget(
                text, all=bool(arguments.all), recordings=bool(arguments.recordings), endpoint=endpoint
            )
            if text and not files:
                log.error("no file of a driver named %r was found", text)
                return 1
            print(f"Forgotten, and {counted(files, 'file')} erased.")
        case "record":
            if text not in ("start", "stop"):
                raise CarmoodError("say `carmood ctl record start` or `carmood ctl record stop`")
            client.record(text == "start", endpoint=endpoint)
            if text == "start":
                print(f"Recording to {client.status(endpoint=endpoint).recording}")
        case "mark":
            client.mark(text or "", endpoint=endpoint)
    return 0


def _holds(answer: Answer) -> str:
    return printable(", ".join(name or "(no name)" for name in answer.state.holds) if answer.state else "") or "none"


def _describe(answer: Answer) -> str:
    state, health = answer.state, answer.health
    rows = {
        "state": state and ((state.emotion or "unsure") if state.valid else f"unknown: {describe_status(state)}"),
        "alerts": state and (", ".join(f"{alert.kind} {alert.level}" for alert in state.alerts) or "none"),
        "holds": _holds(answer),
        "driver": health and (health.driver or "nobody is chosen"),
        "enrolment": health and (describe_enrolment(health.enrolment) if health.enrolment else "none in this run"),
        "channels": ", ".join(answer.roles) or "no roles are set",
        "recording": answer.recording or "no",
        "health": health and describe_health(health),
    }
    return "\n".join(f"{name:10} {printable(text or 'not known yet')}" for name, text in rows.items())
