"""`carmood replay`: recorded drives, shown, published, summed up or compared."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.cli.inputs import add_inputs, between
from carmood.cli.options import add_analysis_options, comma_list
from carmood.errors import CarmoodError


def add_playing_options(parser: ArgumentParser, *, usual_speed: str) -> None:
    """The options that `demo` has too."""
    add = parser.add_argument
    add("--bind", metavar="ENDPOINT", help="publish there, from the moment that a first subscriber has come")
    add("--speed", type=between(0.01, 10_000.0), metavar="X", help=f"X times real time (default: {usual_speed})")
    add_analysis_options(parser, baseline=True)
    add = parser.add_argument_group("report").add_argument
    add("--report", type=Path, metavar="FILE.html", help="write a self-contained page")
    add("--with-audio", action="store_true", help="put the audio in it")
    add("--with-words", action="store_true", help="put the recognised words in it")


def add_arguments(parser: ArgumentParser) -> None:
    add_inputs(parser)
    add_playing_options(parser, usual_speed="as fast as possible")
    add = parser.add_argument
    add("--recorded-events", action="store_true", help="reproduce a recording with its own words, state and settings")
    add("--as-recorded", action="store_true", help="analyse nothing, and give what the monitor said at the time")
    add = parser.add_argument_group("regression").add_argument
    add("--against", type=Path, metavar="PATH", help="earlier results, labels, a recording, or a folder of them")
    add("--update", action="store_true", help="write the present results there instead")
    share = between(0.0, 1.0)
    add("--tolerance", type=share, default=0.0, metavar="SHARE", help="of estimates that may differ (default: 0)")
    add("--alert-tolerance", type=between(0, 10**6), default=0, metavar="N", help="alerts that may (default: 0)")
    add("--drift", type=share, default=0.05, metavar="P", help="how far a probability may move (default: 0.05)")
    add = parser.add_argument_group("folders").add_argument
    cores = len(os.sched_getaffinity(0))
    add("--jobs", type=between(1, 1024), default=cores, metavar="N", help="drives at once (default: all cores)")
    add("--group-by", type=comma_list, default=(), metavar="WHAT", help="add up by vehicle, driver, or vehicle,driver")
    add(
        "--sort",
        metavar="KEY",
        help="vehicle, driver, hours, valid, alerts, outbursts, marks, faults, precision, recall",
    )
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler to run them on")


def run(arguments: Namespace) -> int:
    _check(arguments)

    from carmood.cli.replay_run import Replay

    return Replay(arguments).run()


def _check(arguments: Namespace) -> None:
    """Refuse what cannot work now, and not after an hour of replay."""
    if (arguments.with_audio or arguments.with_words) and not arguments.report:
        raise CarmoodError("--with-audio and --with-words go with --report FILE.html")
    if arguments.update and not arguments.against:
        raise CarmoodError("--update needs --against PATH, the place of the references")
    if arguments.recorded_events and (arguments.with_words or arguments.profile):
        raise CarmoodError("--recorded-events has no text for --with-words, and its own baseline in place of --profile")
    analysing = arguments.recorded_events or arguments.with_audio or arguments.with_words or arguments.profile
    if arguments.as_recorded and analysing:
        raise CarmoodError("--as-recorded analyses nothing, so it has no audio, words, profile or recorded events")
    if (arguments.group_by or arguments.sort) and (arguments.against or arguments.bind or arguments.speed):
        raise CarmoodError("--group-by and --sort are for the summary, which --against, --bind and --speed replace")
    if arguments.cluster and (arguments.bind or arguments.speed or arguments.report or arguments.profile):
        raise CarmoodError("--bind, --speed, --report and --profile play drives here, in turn, and not on a --cluster")
    if report := arguments.report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise CarmoodError(f"--report would write a web page over {report}; name a file that ends in .html")
        if report.is_dir() or not os.access(report.parent, os.W_OK):
            raise CarmoodError(f"cannot write {report}: name a file in a folder that exists and is writable")
