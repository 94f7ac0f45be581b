"""`carmood doctor`: check the set-up."""

from argparse import ArgumentParser, Namespace

import msgspec

from carmood.cli.options import add_analysis_options, override, read_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    parser.add_argument("--bind", metavar="ENDPOINT", help="the endpoint to check (default: the local socket)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    add_analysis_options(parser)


def run(arguments: Namespace) -> int:
    """The exit status is 1 if any check fails."""
    from carmood.service.checks import examine

    config = read_config(arguments)
    failed = False
    for finding in examine(override(config, bus=override(config.bus, endpoint=arguments.bind))):
        line = f"{finding.verdict:4}  {finding.subject:10}  {finding.text}"
        print(msgspec.json.encode(finding._asdict()).decode() if arguments.json else line, flush=True)
        failed |= finding.verdict == "fail"
    return int(failed)
