"""The wheels of the dependencies, pinned by version and hash in pins/ARCH.txt."""

import shutil
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from carmood.errors import CarmoodError
from tools.package import CACHE, GLIBC_MINOR, PYTHON, ROOT, pip, sha256
from tools.package.sources import PARSELMOUTH, SRT, fetch_source

#: Only work at the desk needs these, and they would add half to the package's size.
DESK_ONLY = {"av", "scipy"}


def pins_file(architecture: str) -> Path:
    return Path(__file__).with_name("pins") / f"{architecture}.txt"


def requirements(architecture: str) -> list[Requirement]:
    """What pyproject.toml asks for on the target."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    target = {"platform_machine": architecture, "python_version": PYTHON}
    asked = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["can"]])
    return [each for each in asked if each.name not in DESK_ONLY and (not each.marker or each.marker.evaluate(target))]


def name_of(wheel: Path) -> str:
    return parse_wheel_filename(wheel.name)[0]


def pin_line(wheel: Path) -> str:
    return f"{name_of(wheel)}=={parse_wheel_filename(wheel.name)[1]} --hash=sha256:{sha256(wheel)}\n"


def renew_pins(architecture: str) -> None:
    """Pin the newest versions that pyproject.toml allows. The installer runs pip from its wheel."""
    wanted = [f"{each.name}{each.specifier}" for each in requirements(architecture)]
    if canonicalize_name(PARSELMOUTH.name) in {each.name for each in requirements(architecture)}:
        wanted.append(f"{PARSELMOUTH.name}=={PARSELMOUTH.version}")
    srt = _srt_wheel()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        _download(architecture, Path(scratch), "pip", srt, *wanted)
        wheels = sorted((wheel for wheel in Path(scratch).iterdir() if wheel.name != srt.name), key=name_of)
        pins_file(architecture).write_text("# Written by `make pins`.\n" + "".join(map(pin_line, wheels)))
        shutil.copytree(scratch, CACHE / "wheels", dirs_exist_ok=True)


def unmet(architecture: str) -> list[str]:
    pinned = dict(line.split()[0].split("==") for line in _pins(architecture))
    return [
        str(each)
        for each in requirements(architecture)
        if (version := pinned.get(canonicalize_name(each.name))) is None or version not in each.specifier
    ]


def pinned_wheels(architecture: str) -> list[Path]:
    """They are downloaded once, and checked against their hashes each time."""
    if missing := unmet(architecture):
        raise CarmoodError(f"the pins lack {', '.join(missing)}; renew them with `make pins`")
    pins, folder = _pins(architecture), CACHE / "wheels"

    def at_hand() -> dict[str, Path]:
        return {pin_line(wheel): wheel for wheel in folder.glob("*.whl")}

    if not (found := at_hand()).keys() >= set(pins):
        _download(architecture, folder, "--no-deps", "--require-hashes", "--requirement", pins_file(architecture))
        found = at_hand()
    return [*(found[pin] for pin in pins), _srt_wheel()]


def _pins(architecture: str) -> list[str]:
    return [line for line in pins_file(architecture).read_text().splitlines(keepends=True) if "==" in line]


def _download(architecture: str, folder: Path, *what: object) -> None:
    # pip prefers the tags that come first.
    glibcs = [*(f"_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1)), "2014", "2010", "1"]
    platforms = [f"--platform=manylinux{glibc}_{architecture}" for glibc in glibcs]
    pip("download", "--dest", folder, "--only-binary=:all:", f"--python-version={PYTHON}", *platforms, *what)


def _srt_wheel() -> Path:
    wheel = CACHE / "built" / f"{SRT.stem}-py3-none-any.whl"
    if not wheel.exists():
        pip("wheel", "--no-deps", "--use-pep517", "--wheel-dir", wheel.parent, fetch_source(SRT))
    return wheel
