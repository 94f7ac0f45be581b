"""A Debian tree for aarch64, whose Python runs on this machine under emulation."""

import shlex
import shutil
from pathlib import Path

from tools.package import CACHE, DEBIAN, PYTHON, run

#: What docs/install.md asks of the target, and Python's headers for the cross-compiler.
PACKAGES = "python3,libportaudio2,libatomic1,libstdc++6,libpython3-dev"
#: Extension modules read this file on import, and crash if it describes an x86 processor.
CPUINFO = "".join(
    f"processor\t: {core}\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd08\n\n"
    for core in range(2)
)


def arm_tree() -> Path:
    """Its usr/bin/python3 is a script that starts the emulator, so child processes and venvs need no binfmt_misc."""
    tree, stage = CACHE / f"{DEBIAN}-arm64", CACHE / f"{DEBIAN}-arm64.new"
    if tree.exists():
        return tree
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    run("mmdebstrap", "--quiet", "--variant=extract", "--architectures=arm64", f"--include={PACKAGES}", DEBIAN, stage)
    (stage / "proc").mkdir(exist_ok=True)
    (stage / "proc" / "cpuinfo").write_text(CPUINFO)
    python, root = stage / "usr" / "bin" / "python3", shlex.quote(str(tree))
    python.unlink()
    python.write_text(
        f'#!/bin/sh\nexec qemu-aarch64-static -cpu cortex-a72 -L {root} -0 "$0" {root}/usr/bin/python{PYTHON} "$@"\n'
    )
    python.chmod(0o755)
    return stage.rename(tree)
