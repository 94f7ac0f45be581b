"""Time carmood beside its peers, and print a Markdown table."""

import os

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse  # noqa: E402
import tempfile  # noqa: E402
from pathlib import Path  # noqa: E402
from pkgutil import resolve_name  # noqa: E402

from tools.benchmark.material import Material  # noqa: E402

PARTS = ("voice", "kernels", "replay", "live", "scaling", "desk")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    parser.add_argument("data", type=Path, help="the corpora folder")
    parser.add_argument("--vosk-model", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--hours", type=float, default=1, help="the long input of `scaling` (default: 1)")
    parser.add_argument("--files", type=int, default=1000, help="the many files of `scaling` (default: 1000)")
    parser.add_argument(
        "--core", type=int, default=max(os.sched_getaffinity(0)), help="the core that everything shares"
    )
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {arguments.core})
    with tempfile.TemporaryDirectory() as scratch:
        material = Material(
            arguments.data, arguments.vosk_model.absolute(), Path(scratch), arguments.hours, arguments.files
        )
        print("| measure | carmood | peer | ratio | target |\n|---|---|---|---|---|")
        for part in arguments.only:
            for row in resolve_name(f"tools.benchmark.{part}:rows")(material):
                print(f"| {' | '.join(row)} |", flush=True)


main()
