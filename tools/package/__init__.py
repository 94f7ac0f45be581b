"""Make the offline package for a vehicle, and try it under emulation. docs/install.md is its manual."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from carmood.errors import CarmoodError

ROOT = Path(__file__).parents[2]
ARCHITECTURES = ("aarch64", "x86_64")
#: The target is Debian 12 or alike.
PYTHON, GLIBC_MINOR, DEBIAN = "3.11", 36, "bookworm"
CACHE = Path(os.environ.get("CARMOOD_PACKAGE_CACHE") or user_cache_path("carmood") / "package").absolute()


def need(programs: dict[str, str], purpose: str) -> None:
    """`programs` has the Debian package of each."""
    if missing := [package for program, package in programs.items() if not shutil.which(program)]:
        raise CarmoodError(f"{purpose} needs more programs: sudo apt install {' '.join(missing)}")


def run(*command: object) -> None:
    words = [str(word) for word in command]
    if status := subprocess.run(words).returncode:
        raise CarmoodError(f"`{' '.join(words[:5])} ...` failed with status {status}; its output above says why")


def pip(*arguments: object) -> None:
    run(sys.executable, "-m", "pip", "--quiet", *arguments)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
