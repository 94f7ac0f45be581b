"""Install or upgrade the carmood service. The new release is built beside the old one and checked before it is used.

From a package this needs no network. From a checkout it downloads, and pip's own variables apply.
"""

import argparse
import ctypes
import json
import os
import platform
import shutil
import struct
import subprocess
import sys
import time
import tomllib
import venv
from pathlib import Path

import releases
from releases import BRIDGE, CURRENT, MONITOR, PREFIX, RELEASES, Failure, put, run

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent
#: Only a package has this file.
DESCRIPTION = SOURCE / "package.json"
CONFIGS = Path("/etc/carmood")
#: Where carmood looks for a language's model in its venv, and under which name.
MODELS = Path("share/carmood/models")
MODEL_NAMES = {"en": "vosk-model-small-en-us-0.15", "de": "vosk-model-small-de-0.15"}
LIBRARIES = {"libportaudio.so.2": "libportaudio2", "libatomic.so.1": "libatomic1", "libstdc++.so.6": "libstdc++6"}
#: Parts of the wheels that nothing loads: tests, build aids, model converters, the C API's copy and PyPy's backend.
UNUSED = (
    "**/tests",
    "numpy/**/*.pyi",
    "numpy/_core/include",
    "numpy/distutils",
    "onnxruntime/transformers",
    "onnxruntime/quantization",
    "onnxruntime/tools",
    "onnxruntime/capi/libonnxruntime.so*",
    "zstandard/_cffi*.so",
)


def install() -> None:
    parser = argparse.ArgumentParser(prog="install.sh", description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, metavar="VOSK_MODEL_DIR", help="use this unpacked Vosk model")
    parser.add_argument("--into", type=Path, metavar="DIR", help="only build and check it in this new folder")
    arguments = parser.parse_args()
    model = arguments.model
    if model and not any((model / name).is_file() for name in ("am/final.mdl", "final.mdl")):
        raise Failure(f"{model} is no unpacked Vosk model")
    _check_machine()
    if arguments.into:
        _build(arguments.into.absolute(), model, configs=None)
        print(f"carmood is ready as {arguments.into / 'bin' / 'carmood'}")
        return
    releases.lock()
    releases.adopt_first_release()
    releases.prune()
    release = RELEASES / f"{_version()}-{time.strftime('%Y%m%d%H%M%S')}-{os.getpid()}"
    try:
        _build(release, model, configs=CONFIGS)
    except (Failure, OSError, KeyboardInterrupt) as error:
        raise Failure(f"{str(error) or 'interrupted'}; what was installed before is unchanged") from None
    put(Path("/etc/sysusers.d/carmood.conf"), copy=HERE / "carmood.sysusers")
    run("systemd-sysusers", "/etc/sysusers.d/carmood.conf")
    for name in ("carmood.toml", "can.toml"):
        if not os.path.lexists(CONFIGS / name):
            put(CONFIGS / name, copy=SOURCE / "configs" / name)
    put(Path("/usr/local/sbin/carmood-rollback"), copy=HERE / "releases.py", mode=0o755)
    run("sync", "--file-system", release)
    try:
        releases.switch(release)
    finally:
        releases.prune()
    print(f"carmood {release.name} is in use. Let a user subscribe with: usermod -aG carmood USER")


def _version() -> str:
    return json.loads(DESCRIPTION.read_text())["version"] if DESCRIPTION.exists() else "checkout"


def _check_machine() -> None:
    if DESCRIPTION.exists():
        if subprocess.run(["sha256sum", "--check", "--quiet", "--strict", "SHA256SUMS"], cwd=SOURCE).returncode:
            raise Failure("the package is damaged; copy and unpack it again")
        wanted = json.loads(DESCRIPTION.read_text())
        if platform.machine() != wanted["architecture"]:
            raise Failure(f"this package is for {wanted['architecture']}, and this machine is {platform.machine()}")
        if not platform.python_version().startswith(f"{wanted['python']}."):
            raise Failure(f"this package needs Python {wanted['python']}; name one with PYTHON=/path/to/python")
    for library, package in LIBRARIES.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            raise Failure(f"{library} is missing; on Debian it is in the package {package}") from None


def _build(release: Path, model: Path | None, *, configs: Path | None) -> None:
    """Make a whole, checked release in a new folder, or leave nothing."""
    if os.path.lexists(release):
        raise Failure(f"{release} exists; name a new folder")
    release.mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment |= {"NUMBA_CACHE_DIR": str(release / "kernels"), "XDG_DATA_HOME": str(PREFIX / "share")}
    python = release / "bin" / "python"
    try:
        print(f"installing into {release}", flush=True)
        venv.create(release, symlinks=True)
        (_unpack_wheels if DESCRIPTION.exists() else _install_checkout)(release, environment)
        _add_model(release, model, configs, environment)
        # The examples, and carmood without this release's other packages, for a client's own Python.
        (site,) = release.glob("lib/python*/site-packages")
        shutil.copytree(SOURCE / "clients", release / "clients")
        (release / "clients" / "carmood").symlink_to(".." / site.relative_to(release) / "carmood")
        (release / "systemd").mkdir()
        for name in (MONITOR, BRIDGE, "network.conf"):
            shutil.copyfile(HERE / name, release / "systemd" / name)
        run("chmod", "-R", "a+rX,go-w", release)
        print("checking it, which compiles its kernels", flush=True)
        if subprocess.run([python, HERE / "selfcheck.py", *filter(None, [configs])], env=environment).returncode:
            raise Failure("the new release failed its check")
        run("chmod", "-R", "a+rX", release)
    except BaseException:
        shutil.rmtree(release, ignore_errors=True)
        raise


def _unpack_wheels(release: Path, environment: dict[str, str]) -> None:
    wheels, (pip,) = SOURCE / "wheels", (SOURCE / "wheels").glob("pip-*.whl")
    options = ["--no-index", "--no-deps", "--no-compile", "--no-cache-dir", "--disable-pip-version-check", "--quiet"]
    pins = ["--require-hashes", "--find-links", wheels.as_uri(), "--requirement", SOURCE / "requirements.txt"]
    unconfigured = environment | {"PIP_CONFIG_FILE": os.devnull}
    run(release / "bin" / "python", pip / "pip", "install", "--isolated", *options, *pins, env=unconfigured)
    (site,) = release.glob("lib/python*/site-packages")
    run("rm", "-rf", *(path for pattern in UNUSED for path in site.glob(pattern)))
    for library in site.rglob("*.so"):
        _strip(library)
    for name in ("NOTICES.txt", "contents.cdx.json"):
        shutil.copyfile(SOURCE / name, release / name)


def _strip(library: Path) -> None:
    """Cut off the symbols and debugging data behind a 64-bit ELF file's last segment. The target has no binutils."""
    with library.open("r+b") as file:
        magic, table, size, count = struct.unpack("<6s26xQ14xHH", file.read(58).ljust(58))
        if magic == b"\x7fELF\x02\x01":
            file.seek(table)
            segments = [struct.unpack_from("<8xQ16xQ", file.read(size)) for _ in range(count)]
            file.truncate(max(offset + length for offset, length in segments))
            # The table of sections went with them: e_shoff, and then e_shnum and e_shstrndx.
            os.pwrite(file.fileno(), bytes(8), 40)
            os.pwrite(file.fileno(), bytes(4), 60)


def _install_checkout(release: Path, environment: dict[str, str]) -> None:
    python = release / "bin" / "python"
    if subprocess.run([python, "-m", "ensurepip"], env=environment, stdout=subprocess.DEVNULL).returncode:
        raise Failure("installing from a checkout needs pip; on Debian it is in the package python3-venv")
    run(python, "-m", "pip", "install", "--quiet", f"{SOURCE}[can]", env=environment)


def _add_model(release: Path, model: Path | None, configs: Path | None, environment: dict[str, str]) -> None:
    """The model named, else the package's, else the last release's, else one from Vosk's site."""
    words = _words_settings(configs / "carmood.toml" if configs else SOURCE / "configs" / "carmood.toml")
    language = str(words.get("language", "en"))
    if model:
        shutil.copytree(model, release / MODELS / MODEL_NAMES.get(language, MODEL_NAMES["en"]))
        if "vosk_model" in words:
            print(f"to use this model, delete `vosk_model` under [words] in {configs}/carmood.toml", file=sys.stderr)
    # An upgrade must not take away the model of the language in use.
    inherited = (CURRENT / MODELS).glob(MODEL_NAMES.get(language, "none")) if configs else ()
    for folder in (*(SOURCE / "models").glob("*"), *inherited):
        if not (release / MODELS / folder.name).exists():
            shutil.copytree(folder, release / MODELS / folder.name)
    if not (release / MODELS).exists() and "vosk_model" not in words:
        command = [release / "bin" / "carmood", "models", "fetch", "--language", language]
        # An earlier installer's model lies under the prefix, where the fetch finds it.
        place = {} if configs and (PREFIX / MODELS).exists() else {"XDG_DATA_HOME": str(release / "share")}
        if subprocess.run(command, env=environment | place).returncode:
            print("the service will run on the voice alone", file=sys.stderr)


def _words_settings(config: Path) -> dict[str, object]:
    """A config that cannot be read is left to the self-check, which explains it."""
    try:
        config = config if config.exists() else SOURCE / "configs" / config.name
        return dict(tomllib.loads(config.read_text("utf-8-sig"))["words"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}


if __name__ == "__main__":
    releases.main(install, "install.sh")
