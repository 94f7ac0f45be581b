"""Install both packages, the one for ARM under emulation, and compare the demo that each runs as its self-check."""

import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from carmood.drives.compare import compare_outcomes
from carmood.drives.outcome import Outcome, read_outcome
from carmood.errors import CarmoodError
from tools.package import need, run
from tools.package.archive import make_package
from tools.package.debian import arm_tree
from tools.package.parselmouth import cached_wheel

MAX_INSTALLED_MB = 500
#: How far a probability may differ. The integer matrix kernels of the two processors round differently.
DRIFT = 0.05


def check_on_arm(model: Path) -> None:
    if platform.machine() != "x86_64":
        raise CarmoodError("this compares ARM with x86, so run it on an x86_64 machine")
    need({"mmdebstrap": "mmdebstrap", "qemu-aarch64-static": "qemu-user-static"}, "emulating ARM")
    parselmouth = cached_wheel().exists()
    print(f"trying both packages {'with' if parselmouth else 'without'} Parselmouth", flush=True)
    pythons = {"aarch64": arm_tree() / "usr" / "bin" / "python3", "x86_64": Path(sys.executable).resolve()}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        installs = []
        for architecture, python in pythons.items():
            package = make_package(architecture, Path(scratch), model=model, language="en", parselmouth=parselmouth)
            installs.append(pool.submit(_install, package, python, parselmouth))
        arm, x86 = (install.result() for install in installs)
    comparison = compare_outcomes(x86, arm, DRIFT)
    if differences := [f"at {each.t:.1f} s, {each.kind}: {each.text}" for each in comparison.differences]:
        raise CarmoodError("\n  ".join(["the demo differs on ARM:", *differences]))
    pairs = zip(x86.estimates, arm.estimates, strict=True)
    most = max(abs(ours.probabilities[name] - p) for ours, theirs in pairs for name, p in theirs.probabilities.items())
    print(f"{comparison.compared} estimates and {len(arm.episodes())} alerts agree; probabilities within {most:.3f}")


def _install(package: Path, python: Path, parselmouth: bool) -> Outcome:
    name = package.name.removesuffix(".tar.gz")
    run("tar", "xf", package, "-C", package.parent)
    release = package.with_name(f"{name}-installed")
    command = [package.with_name(name) / "install.sh", "--into", release]
    if subprocess.run(command, env=os.environ | {"PYTHON": str(python)}).returncode:
        raise CarmoodError(f"{name} did not install")
    megabytes = sum(path.lstat().st_blocks for path in release.rglob("*")) * 512 / 1e6
    print(f"{name}: {package.stat().st_size / 1e6:.0f} MB packed, {megabytes:.0f} MB installed", flush=True)
    if megabytes > MAX_INSTALLED_MB:
        raise CarmoodError(f"{name} takes more than {MAX_INSTALLED_MB} MB installed")
    outcome = read_outcome(release / "demo.jsonl")
    if not (outcome.alerts and any(estimate.words == "heard" for estimate in outcome.estimates)):
        raise CarmoodError(f"{name} heard no words in the demo, or raised no alert")
    if parselmouth and not any("prosody_ubm" in estimate.experts for estimate in outcome.estimates):
        raise CarmoodError(f"{name} ran without the pseudo-syllable expert")
    return outcome
