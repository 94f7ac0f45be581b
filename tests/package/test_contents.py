import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from carmood import __version__
from carmood.recogniser.models import MODELS
from tools.package import ARCHITECTURES, ROOT, sha256
from tools.package.archive import lay_out, seal
from tools.package.wheels import pins_file, unmet


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_pins_meet_the_projects_requirements_and_each_has_a_hash(architecture):
    assert unmet(architecture) == []
    _, *pins = pins_file(architecture).read_text().splitlines()
    assert {len(pin.partition(" --hash=sha256:")[2]) for pin in pins} == {64}


def test_the_installer_knows_the_models_by_the_names_that_carmood_looks_for():
    assert f"MODEL_NAMES = {json.dumps(MODELS)}" in (ROOT / "systemd" / "installer.py").read_text()


@pytest.fixture
def package(tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "Some_Lib-1.2-py3-none-any.whl", "w") as archive:
        archive.writestr("some_lib-1.2.dist-info/METADATA", "Name: Some_Lib\nVersion: 1.2\nLicense-Expression: MIT\n")
        archive.writestr("some_lib-1.2.dist-info/licenses/terms.txt", "Keep this notice.")
        archive.writestr("some_lib.libs/libinner-0a1b.so.5", "")
    (model := tmp_path / "model").mkdir()
    (model / "README").write_text("A German model.")
    lay_out(stage := tmp_path / "package", "riscv64", [wheel], {"de": (model, "Apache-2.0")})
    seal(stage)
    return stage


def test_every_part_is_listed_with_its_hash_and_its_notices(package):
    (wheel,) = (package / "wheels").iterdir()
    listing = json.loads((package / "contents.cdx.json").read_text())
    library, bundle, model = listing["components"]
    assert listing["metadata"]["component"]["version"] == __version__
    assert (library["purl"], library["licenses"]) == ("pkg:pypi/some-lib@1.2", [{"expression": "MIT"}])
    assert library["hashes"][0]["content"] == sha256(wheel)
    assert [each["name"] for each in library["components"]] == ["libinner-0a1b.so.5"]
    assert (bundle["type"], model["name"]) == ("machine-learning-model", MODELS["de"])
    assert (package / "requirements.txt").read_text() == f"some-lib==1.2 --hash=sha256:{sha256(wheel)}\n"
    notices = (package / "NOTICES.txt").read_text()
    assert all(text in notices for text in ("Keep this notice.", "A German model.", "Whisper"))
    assert '\nlanguage = "de"' in (package / "configs" / "carmood.toml").read_text()


def test_a_package_for_another_processor_installs_nothing(package, tmp_path):
    result = subprocess.run([package / "install.sh", "--into", tmp_path / "new"], capture_output=True, text=True)
    assert result.returncode == 2 and result.stderr.startswith("install.sh: this package is for riscv64")
    assert not Path(tmp_path, "new").exists()
