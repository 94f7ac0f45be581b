"""Putting the package together."""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from carmood import __version__
from carmood.plumbing.storage import replacing
from carmood.recogniser.models import MODELS, check_model, fetch_model
from tools.package import PYTHON, ROOT, contents, run, sha256
from tools.package.parselmouth import cross_compile
from tools.package.sources import fetch_source
from tools.package.wheels import name_of, pin_line, pinned_wheels

#: The SHA-256 of the small English model's README, by which it is known in a folder of another name.
_SMALL_ENGLISH = "c0cf286e4f7783306c5f6469b37db69228fb16803b03cae661edb2d7bba64ebb"


def make_package(
    architecture: str, out: Path, *, model: Path | None, language: str, parselmouth: bool, can: bool = True
) -> Path:
    """Without a model's folder, the language's small model comes from Vosk's site."""
    model = check_model(model) if model else fetch_model(language)
    small = model.name in MODELS.values() or _SMALL_ENGLISH in map(sha256, model.glob("README"))
    wanted = {"praat-parselmouth": parselmouth, "python-can": can}
    wheels = [wheel for wheel in pinned_wheels(architecture) if wanted.get(name_of(wheel), True)]
    if parselmouth and architecture == "aarch64":
        wheels.append(cross_compile())
    name = f"carmood-{__version__}-{architecture}{'' if parselmouth else '-nogpl'}{'' if can else '-nocan'}"
    with tempfile.TemporaryDirectory() as scratch:
        stage, models = Path(scratch, name), {language: (model, "Apache-2.0" if small else None)}
        parts = lay_out(stage, architecture, [own_wheel(Path(scratch)), *wheels], models)
        recipe = Path(__file__).parent.glob("parselmouth.*") if parselmouth else ()
        (stage / "sources").mkdir()
        for source in (*map(fetch_source, contents.check_licences(parts)), *recipe):
            shutil.copy(source, stage / "sources")
        seal(stage)
        path = out / f"{name}.tar.gz"
        # Wheels are compressed already, and the model's weights hardly shrink.
        with replacing(path, mode=0o666) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
            archive.add(stage, name, filter=_for_root)
    return path


def own_wheel(folder: Path) -> Path:
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", folder, ROOT)
    return folder / f"carmood-{__version__}-py3-none-any.whl"


def lay_out(
    stage: Path, architecture: str, wheels: list[Path], models: dict[str, tuple[Path, str | None]]
) -> list[contents.Part]:
    """`models` has a folder and its licence for each language."""
    for folder in ("systemd", "docs", "clients"):
        shutil.copytree(ROOT / folder, stage / folder, ignore=shutil.ignore_patterns("__pycache__"))
    (stage / "install.sh").symlink_to("systemd/install.sh")
    (stage / "configs").mkdir()
    for name in ("README.md", "CHANGELOG.md", "LICENSE", "configs/carmood.toml", "configs/can.toml"):
        shutil.copy(ROOT / name, stage / name)
    (stage / "wheels").mkdir()
    for wheel in wheels:
        shutil.copy(wheel, stage / "wheels")
    (stage / "requirements.txt").write_text("".join(pin_line(wheel) for wheel in wheels if name_of(wheel) != "pip"))
    parts = [*map(contents.describe_wheel, wheels), contents.describe_bundle()]
    for language, (folder, licence) in models.items():
        parts.append(contents.describe_model(shutil.copytree(folder, stage / "models" / MODELS[language]), licence))
        config = stage / "configs" / "carmood.toml"
        config.write_text(config.read_text().replace('\nlanguage = "en"', f'\nlanguage = "{language}"'))
    (stage / "contents.cdx.json").write_text(contents.cyclonedx(stage.name, __version__, parts))
    (stage / "NOTICES.txt").write_text(contents.notices(parts))
    description = {"version": __version__, "architecture": architecture, "python": PYTHON}
    (stage / "package.json").write_text(json.dumps(description) + "\n")
    return parts


def seal(stage: Path) -> None:
    (stage / "SHA256SUMS").unlink(missing_ok=True)
    sums = contents.checksums(stage)
    (stage / "SHA256SUMS").write_text(sums)


def _for_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry
