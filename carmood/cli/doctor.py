"""`carmood doctor`: check the set-up."""

import sys
from argparse import ArgumentParser, Namespace

import msgspec

from carmood.cli.options import add_analysis_options, override, read_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    parser.add_argument("--bind", metavar="ENDPOINT", help="the endpoint to check (default: the local socket)")
    parser.add_argument(
        "--suggest-roles", action="store_true", help="instead, find each channel's role from speech and playback"
    )
    parser.add_argument(
        "--channels",
        type=int,
        choices=range(1, 65),
        metavar="N",
        help="how many to capture, where the device does not tell",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    add_analysis_options(parser)


def run(arguments: Namespace) -> int:
    """The exit status is 1 if any check fails."""
    from carmood.service.checks import examine, find_roles

    config = read_config(arguments)
    audio = override(config.audio, channels=arguments.channels)
    if arguments.suggest_roles:
        findings = find_roles(audio, ask=lambda text: print(text, file=sys.stderr), bundle=config.bundle)
    else:
        findings = examine(override(config, audio=audio, bus=override(config.bus, endpoint=arguments.bind)))
    failed = False
    for finding in findings:
        line = f"{finding.verdict:4}  {finding.subject:10}  {finding.text}"
        print(msgspec.json.encode(finding._asdict()).decode() if arguments.json else line, flush=True)
        failed |= finding.verdict == "fail"
    return int(failed)
