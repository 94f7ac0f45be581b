"""The commands behind `make package`, `make pins`, `make parselmouth` and `make check-arm`."""

import argparse
import sys
from pathlib import Path

from carmood.errors import CarmoodError
from carmood.recogniser.models import MODELS
from tools.package import ARCHITECTURES, ROOT
from tools.package.archive import make_package
from tools.package.emulation import check_on_arm
from tools.package.parselmouth import cross_compile
from tools.package.wheels import renew_pins


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.package", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("build", help="make a package in build/").add_argument
    add("architecture", choices=ARCHITECTURES)
    add("--vosk-model", type=Path, metavar="DIR", help="default: the language's small model from Vosk's site")
    add("--language", choices=list(MODELS), default="en")
    add("--parselmouth", choices=["yes", "no"], default="yes")
    add("--can", choices=["yes", "no"], default="yes")
    commands.add_parser("pins", help="pin the newest wheels that pyproject.toml allows")
    commands.add_parser("parselmouth", help="cross-compile Parselmouth into the cache")
    add = commands.add_parser("check-arm", help="compare the emulated ARM package with the x86 one").add_argument
    add("--vosk-model", type=Path, metavar="DIR", required=True)
    given = parser.parse_args()
    match given.command:
        case "build":
            options = {"model": given.vosk_model, "language": given.language, "parselmouth": given.parselmouth == "yes"}
            print(make_package(given.architecture, ROOT / "build", can=given.can == "yes", **options))
        case "pins":
            for architecture in ARCHITECTURES:
                renew_pins(architecture)
        case "parselmouth":
            print(cross_compile())
        case "check-arm":
            check_on_arm(given.vosk_model)


try:
    main()
except (CarmoodError, OSError) as error:
    sys.exit(f"package: {error}")
except KeyboardInterrupt:
    sys.exit(130)
