"""Cross-compile Parselmouth for aarch64, which has no published wheel. An interrupted build goes on where it was."""

import shutil
import sys
from pathlib import Path

from tools.package import CACHE, PYTHON, need, run, sha256
from tools.package.debian import arm_tree
from tools.package.sources import PARSELMOUTH, fetch_source

RECIPE = Path(__file__).with_suffix(".cmake")
ABI = f"cp{PYTHON.replace('.', '')}"
TAG = f"{ABI}-{ABI}-linux_aarch64"
#: Without fused multiply-adds it rounds as the x86 wheel does.
FLAGS = "--target=aarch64-linux-gnu -w -ffp-contract=off -ffunction-sections -fdata-sections"
#: GCC's package supplies the target's C and C++ libraries.
TOOLS = {
    "clang++": "clang",
    "cmake": "cmake",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "ld.lld": "lld",
    "mmdebstrap": "mmdebstrap",
    "ninja": "ninja-build",
}


def cached_wheel() -> Path:
    """Where the wheel of this source and recipe lies once it is built."""
    return CACHE / f"parselmouth-{sha256(RECIPE)[:8]}" / f"{PARSELMOUTH.stem}-{TAG}.whl"


def cross_compile() -> Path:
    wheel, work = cached_wheel(), CACHE / "parselmouth-build"
    if wheel.exists():
        return wheel
    need(TOOLS, "compiling Parselmouth, which PARSELMOUTH=no leaves out,")
    source, objects = work / PARSELMOUTH.stem, work / "objects"
    if not source.exists():
        (work / "unpacked").mkdir(parents=True, exist_ok=True)
        run("tar", "xf", fetch_source(PARSELMOUTH), "-C", work / "unpacked")
        (work / "unpacked" / source.name).rename(source)
    headers = arm_tree() / "usr" / "include"
    flags = f'{FLAGS} -idirafter "{headers}" "-ffile-prefix-map={source}=."'
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "clang",
        "CMAKE_CXX_COMPILER": "clang++",
        "CMAKE_C_FLAGS": flags,
        "CMAKE_CXX_FLAGS": flags,
        "CMAKE_C_FLAGS_RELEASE": "-DNDEBUG",
        "CMAKE_CXX_FLAGS_RELEASE": "-DNDEBUG",
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "CMAKE_MODULE_LINKER_FLAGS": "-fuse-ld=lld -s -Wl,--gc-sections,--icf=safe",
        "CMAKE_STRIP": shutil.which("true"),
        "CMAKE_INTERPROCEDURAL_OPTIMIZATION": "OFF",
        "CMAKE_PROJECT_Parselmouth_INCLUDE": RECIPE,
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": headers / f"python{PYTHON}",
    }
    run("cmake", "-G", "Ninja", "-S", source, "-B", objects, *(f"-D{key}={value}" for key, value in settings.items()))
    run("ninja", "-C", objects, "parselmouth")
    _pack(objects / "src" / "parselmouth.so", source, work / "wheel", wheel)
    shutil.rmtree(work)
    return wheel


def _pack(module: Path, source: Path, stage: Path, wheel: Path) -> None:
    shutil.rmtree(stage, ignore_errors=True)
    (info := stage / f"{PARSELMOUTH.stem}.dist-info").mkdir(parents=True)
    shutil.copy(module, stage)
    shutil.copy(source / "LICENSE", info)
    shutil.copy(source / "PKG-INFO", info / "METADATA")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: carmood\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    run(sys.executable, "-m", "wheel", "pack", stage, "--dest-dir", stage.parent)
    wheel.parent.mkdir(exist_ok=True)
    (stage.parent / wheel.name).rename(wheel)
