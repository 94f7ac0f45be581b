"""What a package holds: the CycloneDX list, and the licence notices."""

import email
import hashlib
import json
import re
import uuid
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from tools.package import ROOT, sha256

NOTICE = re.compile(r"(licen[cs]e|copying|notice|thirdpartynotices)(?!.*\.py$).*", re.IGNORECASE)
#: The wheel states none. Vosk's repository does.
UNSTATED = {"vosk": "Apache-2.0"}


class Part(NamedTuple):
    """A CycloneDX component, and the texts that must go with it by their titles."""

    component: dict[str, Any]
    notices: dict[str, str]


def describe_wheel(path: Path) -> Part:
    with zipfile.ZipFile(path) as wheel:
        files = [PurePath(entry.filename) for entry in wheel.infolist() if not entry.is_dir()]
        (metadata,) = (file for file in files if file.match("*.dist-info/METADATA") and len(file.parts) == 2)
        fields = email.message_from_string(wheel.read(str(metadata)).decode())
        texts = [file for file in files if NOTICE.fullmatch(file.name) or file.parts[1:2] == ("licenses",)]
        notices = {str(file): wheel.read(str(file)).decode(errors="replace") for file in texts}
        bundled = [file for file in files if file.parts[0].endswith((".libs", "_data")) and ".so" in file.suffixes]
    name, version = canonicalize_name(fields["Name"]), fields["Version"]
    classes = [each.rpartition(":: ")[2] for each in fields.get_all("Classifier", []) if each.startswith("License")]
    stated = UNSTATED.get(name) or ", ".join(classes) or fields.get("License", "").partition("\n")[0] or "see its text"
    component = _component("library", name, sha256(path), stated) | {
        "version": version,
        "purl": f"pkg:pypi/{name}@{version}",
        "components": [{"type": "library", "name": file.name} for file in bundled],
    }
    if expression := fields["License-Expression"]:
        component["licenses"] = [{"expression": expression}]
    return Part(component, notices or {"License": fields.get("License", stated)})


def describe_bundle() -> Part:
    folder = ROOT / "carmood" / "default_bundle"
    manifest = json.loads((folder / "manifest.json").read_text())
    component = _component("machine-learning-model", "carmood default bundle", _digest(folder), manifest["licence"])
    return Part(component, {"It was trained on": "\n".join(manifest["training_data"]), **_texts(folder)})


def describe_model(folder: Path, licence: str) -> Part:
    return Part(_component("machine-learning-model", folder.name, _digest(folder), licence), _texts(folder))


def cyclonedx(name: str, version: str, parts: Iterable[Part]) -> str:
    components = [part.component for part in parts]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(components)).urn,
        "version": 1,
        "metadata": {"component": {"type": "application", "name": name, "version": version}},
        "components": components,
    }
    return json.dumps(document, indent=2) + "\n"


def notices(parts: Iterable[Part]) -> str:
    sections = []
    for component, texts in parts:
        (licence,) = component["licenses"]
        title = f"{component['name']} {component.get('version', '')}".strip()
        sections.append(f"{'=' * 80}\n{title}: {licence.get('expression') or licence['license']['name']}\n")
        sections += [f"--- {name}\n{text.strip()}\n" for name, text in texts.items()]
    return "\n".join(sections)


def checksums(folder: Path) -> str:
    """Every file below the folder, as `sha256sum --check` reads them."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return "".join(f"{sha256(path)}  {path.relative_to(folder)}\n" for path in files)


def _texts(folder: Path) -> dict[str, str]:
    files = [file for file in sorted(folder.iterdir()) if NOTICE.fullmatch(file.name) or file.stem == "README"]
    return {file.name: file.read_text(errors="replace") for file in files if file.is_file()}


def _digest(folder: Path) -> str:
    return hashlib.sha256(checksums(folder).encode()).hexdigest()


def _component(kind: str, name: str, digest: str, licence: str) -> dict[str, Any]:
    hashes = [{"alg": "SHA-256", "content": digest}]
    return {"type": kind, "bom-ref": name, "name": name, "hashes": hashes, "licenses": [{"license": {"name": licence}}]}
