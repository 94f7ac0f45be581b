"""Run by a new release's Python before it is used: can it read this machine's configs, and does it hear the demo?

Its argument is the folder of the configs. The demo's messages stay in the release as demo.jsonl.
"""

import compileall
import importlib.util
import subprocess
import sys
from pathlib import Path

import carmood
from carmood.bundle import load_bundle
from carmood.config import Config
from carmood.drives.outcome import read_outcome
from carmood.errors import CarmoodError
from carmood.recogniser.models import check_model
from carmood.tomlfile import load_toml
from carmood.vehicle.settings import CanSettings

RELEASE = Path(sys.prefix)
#: None in a package that was made without python-can.
BRIDGE = importlib.util.find_spec("can") and importlib.import_module("carmood.vehicle.bridge")


def check_configs(folder: Path) -> None:
    if (path := folder / "carmood.toml").exists():
        config = load_toml(path, Config)
        load_bundle(config.bundle)
        if config.words.enabled and config.words.vosk_model:
            check_model(config.words.vosk_model)
    if BRIDGE and (path := folder / "can.toml").exists():
        BRIDGE.Bridge(load_toml(path, CanSettings))


def check_demo() -> None:
    """With default settings, so that it touches no profile and no recording."""
    model = max(RELEASE.glob("share/carmood/models/vosk-*"), default=None)
    command = [RELEASE / "bin" / "carmood", "demo", "--json", *(["--vosk-model", model] if model else ["--no-words"])]
    with (RELEASE / "demo.jsonl").open("wb") as output:
        result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise CarmoodError(f"the demo ended with status {result.returncode}:\n{result.stderr}")
    estimates = read_outcome(RELEASE / "demo.jsonl").estimates
    if not any(estimate.emotion for estimate in estimates):
        raise CarmoodError(f"the demo found no emotion:\n{result.stderr}")
    if model and not any(estimate.words in ("heard", "none") for estimate in estimates):
        raise CarmoodError(f"the speech recogniser gave no answer in the demo:\n{result.stderr}")


def main() -> None:
    try:
        for folder in sys.argv[1:]:
            check_configs(Path(folder))
        check_demo()
    except CarmoodError as error:
        sys.exit(f"carmood: {error}")
    # The services cannot write bytecode. What they import gets it here, and the rest is spared the room.
    compileall.compile_dir(Path(carmood.__file__).parent, quiet=2)
    for module in ("cli.run", "cli.bridge", "cli.listen", "service.daemon"):
        importlib.import_module(f"carmood.{module}")


if __name__ == "__main__":
    main()
