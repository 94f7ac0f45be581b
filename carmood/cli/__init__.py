"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from carmood import __version__
from carmood.errors import CarmoodError, interruptible

COMMANDS = {
    "demo": "replay the built-in synthetic drive through the whole system",
    "run": "listen to the microphone and publish emotions",
    "replay": "analyse recorded drives",
    "classify": "give one emotion for each audio file",
    "spot": "find the emotion in typed text",
    "listen": "print what a running monitor publishes",
    "ctl": "send hold, release, reset, mark or enrol to the running monitor",
    "enrol": "learn the driver's voice and usual tone",
    "record": "record a drive from the microphone",
    "export": "write a recording as WAV, labels and CSV",
    "bridge": "connect the monitor to a vehicle's bus",
    "devices": "list the microphones",
    "doctor": "check the set-up and say how to mend it",
    "keys": "make CURVE keys for a bus beyond this machine",
    "models": "fetch and list Vosk models",
    "train": "build a bundle from labelled recordings",
    "evaluate": "score a bundle on labelled clips or drives",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    # BLAS reads this when NumPy loads. Its thread pool only costs CPU at our matrix sizes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        # Python leaves a stream that was closed at the start as None.
        setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))  # noqa: PTH123, SIM115
    logging.basicConfig(format="carmood: %(message)s")
    logging.getLogger("carmood").setLevel(logging.INFO)
    try:
        try:
            arguments = _parse(argv)
            with _tidy_when_stopped():
                return interruptible(arguments.run, arguments) or 0
        finally:
            sys.stdout.flush()
    except CarmoodError as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        return _fail(
            f"this needs {error.name}, which is not installed; the package for the car leaves out what only the desk "
            "needs, so install carmood from a checkout"
        )
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    finally:
        _drop_unwritable_output()


@contextmanager
def _tidy_when_stopped() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, so that no voice stays in a temporary folder, and then take effect."""
    caught: list[int] = []

    def unwind(number: int, _: object) -> None:
        caught.append(number)
        # `timeout` sends it twice, and the second must not interrupt the tidying.
        if len(caught) == 1:
            raise KeyboardInterrupt

    def again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finaliser, and the command would go on."""
        if lost.exc_type is KeyboardInterrupt and caught:
            threading.Timer(0.01, os.kill, (os.getpid(), caught.pop())).start()
        else:
            hook(lost)

    hook, sys.unraisablehook = sys.unraisablehook, again
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for number in numbers:
            if signal.getsignal(number) == unwind:
                signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="carmood", description="An offline driver emotion monitor.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv and argv[0] == name:
            module = importlib.import_module(f"carmood.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _fail(cause: str) -> int:
    with suppress(OSError):
        print(f"carmood: {cause}", file=sys.stderr)
    return 2


def _drop_unwritable_output() -> None:
    """Else the interpreter's last flush would complain, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
