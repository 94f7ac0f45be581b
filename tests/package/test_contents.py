import json
import re
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest

from carmood import __version__
from carmood.errors import CarmoodError
from carmood.recogniser.models import MODELS
from tools.package import ARCHITECTURES, ROOT, sha256
from tools.package.archive import lay_out, seal
from tools.package.contents import CREDITS, check_licences, describe_bundle, describe_model, describe_wheel, notices
from tools.package.sources import COPYLEFT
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


def described(folder, name, version, fields="License: UNKNOWN", text=None):
    with zipfile.ZipFile(path := folder / "some.whl", "w") as wheel:
        wheel.writestr("some.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n{fields}\n")
        if text:
            wheel.writestr("some.dist-info/LICENSE", text)
    return describe_wheel(path)


def test_what_a_wheel_leaves_out_of_its_notices_is_added(tmp_path):
    vosk, serial = described(tmp_path, "vosk", "0.3.45"), described(tmp_path, "pyserial", "3.5", "License: BSD")
    assert check_licences([vosk, serial, describe_bundle()]) == []
    text = notices([vosk, serial])
    assert "vosk 0.3.45: Apache-2.0" in text and "UNKNOWN" not in text
    assert re.search(r"--- Kaldi: Apache-2.0\n.*\s+Apache License\s+Version 2.0", text)
    assert all(re.search(rf"{holder}.*\s+Redistribution and use", text) for holder in ("OpenBLAS Project", "Liechti"))
    assert {"Kaldi", "OpenBLAS"} < {each["name"] for each in vosk.component["components"]}


@pytest.mark.parametrize(
    ("wheel", "cause"),
    [
        (("new", "1", "License: MIT License"), "new comes without its licence's text"),
        (("new", "1", "License-Expression: MIT", "MIT"), "new comes without its licence's text"),
        (("soxr", "9", "License-Expression: LGPL-2.1-or-later", "No warranty."), "soxr 9 needs its source"),
        (("vosk", "9"), "describes vosk 0.3.45; see what 9 holds"),
    ],
)
def test_a_wheel_without_its_licence_or_source_fails_the_build(tmp_path, wheel, cause):
    with pytest.raises(CarmoodError, match=cause):
        check_licences([described(tmp_path, *wheel)])


def test_a_model_of_unknown_licence_fails_the_build_until_its_folder_has_the_text(tmp_path):
    (tmp_path / "README").write_text("A large model.")
    with pytest.raises(CarmoodError, match="put it into the model's folder as LICENSE"):
        check_licences([describe_model(tmp_path, None)])
    (tmp_path / "LICENSE").write_text("Permission is granted.")
    assert check_licences([describe_model(tmp_path, None)]) == []


def test_the_sources_and_credits_are_those_of_the_pinned_wheels(tmp_path):
    pins = dict(re.findall(r"(\S+)==(\S+)", pins_file("x86_64").read_text()))
    assert set(COPYLEFT) <= pins.items()
    parts = [described(tmp_path, name, pins[name]) for name in tomllib.loads(CREDITS.read_text())]
    assert [source.name for source in check_licences(parts)] == ["libsndfile", "lame", "python_can"]


def test_the_package_holds_the_clients_that_its_docs_link_to(package):
    links = {
        link for page in package.glob("docs/*.md") for link in re.findall(r"\(\.\./(clients/.*?)[)#]", page.read_text())
    }
    assert "clients/vss/signals.py" in links and all((package / link).exists() for link in links)


def test_a_package_for_another_processor_installs_nothing(package, tmp_path):
    result = subprocess.run([package / "install.sh", "--into", tmp_path / "new"], capture_output=True, text=True)
    assert result.returncode == 2 and result.stderr.startswith("install.sh: this package is for riscv64")
    assert not Path(tmp_path, "new").exists()
