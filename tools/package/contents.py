"""What a package holds: the CycloneDX list, and the licence notices."""

import email
import hashlib
import json
import re
import tomllib
import uuid
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from carmood.errors import CarmoodError
from tools.package import ROOT, sha256
from tools.package.sources import COPYLEFT, Source

NOTICE = re.compile(r"(licen[cs]e|copying|notice|thirdpartynotices)(?!.*\.py$).*", re.IGNORECASE)
CREDITS = Path(__file__).with_name("credits.toml")
LICENCES = Path(__file__).with_name("licences"), Path("/usr/share/common-licenses")
#: Words of which every licence's text has some, and a licence's mere name has none.
_TERMS = re.compile(r"permission|redistribut|warrant(y|ies)|creativecommons\.org/licenses", re.IGNORECASE)


class Part(NamedTuple):
    """A CycloneDX component, and the texts that must go with it by their titles."""

    component: dict[str, Any]
    notices: dict[str, str]


def describe_wheel(path: Path) -> Part:
    with zipfile.ZipFile(path) as wheel:
        files = [PurePath(entry.filename) for entry in wheel.infolist() if not entry.is_dir()]
        (metadata,) = (file for file in files if file.match("*.dist-info/METADATA") and len(file.parts) == 2)
        fields = email.message_from_string(wheel.read(str(metadata)).decode())
        texts = [file for file in files if NOTICE.fullmatch(file.name) or _among_licences(file)]
        notices = {str(file): wheel.read(str(file)).decode(errors="replace") for file in texts}
        bundled = [file for file in files if file.parts[0].endswith((".libs", "_data")) and ".so" in file.suffixes]
    name, version = canonicalize_name(fields["Name"]), fields["Version"]
    classes = [each.rpartition(":: ")[2] for each in fields.get_all("Classifier", []) if each.startswith("License")]
    extra = tomllib.loads(CREDITS.read_text()).get(name, {})
    if extra.get("version", version) != version:
        raise CarmoodError(f"{CREDITS} describes {name} {extra['version']}; see what {version} holds, and renew it")
    for title, licence, credit in extra.get("credits", []):
        notices[f"{title}: {licence}"] = f"{credit}\n\n{_licence_text(licence)}"
    stated = (
        extra.get("licence") or ", ".join(classes) or fields.get("License", "").partition("\n")[0] or "see its text"
    )
    inner = [title for title, _, _ in extra.get("credits", []) if canonicalize_name(title) != name]
    component = _component("library", name, sha256(path), stated) | {
        "version": version,
        "purl": f"pkg:pypi/{name}@{version}",
        "components": [{"type": "library", "name": each} for each in [*(file.name for file in bundled), *inner]],
    }
    if expression := fields["License-Expression"]:
        component["licenses"] = [{"expression": expression}]
    return Part(component, notices or {"License": fields.get("License", "")})


def describe_bundle() -> Part:
    folder = ROOT / "carmood" / "default_bundle"
    manifest = json.loads((folder / "manifest.json").read_text())
    component = _component("machine-learning-model", "carmood default bundle", _digest(folder), manifest["licence"])
    return Part(component, {"It was trained on": "\n".join(manifest["training_data"]), **_texts(folder)})


def describe_model(folder: Path, licence: str | None) -> Part:
    """`licence` is None where only the model's own files state it."""
    component = _component("machine-learning-model", folder.name, _digest(folder), licence or "see its text")
    return Part(component, _texts(folder) | ({licence: _licence_text(licence)} if licence else {}))


def check_licences(parts: Iterable[Part]) -> list[Source]:
    """Refuse a part that lacks its licence's text or a source that it owes. Give the sources that must go along."""
    sources = []
    for component, texts in parts:
        name, version = key = component["name"], component.get("version", "")
        if not any(_TERMS.search(text) for text in texts.values()):
            cure = f"add it to {CREDITS}" if version else "put it into the model's folder as LICENSE"
            raise CarmoodError(f"{name} comes without its licence's text; {cure}")
        if "GPL" in json.dumps(component["licenses"]) and key not in COPYLEFT:
            raise CarmoodError(f"{name} {version} needs its source in the package; pin it in tools/package/sources.py")
        sources += COPYLEFT.get(key, [])
    return sources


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


def _among_licences(file: PurePath) -> bool:
    return file.parts[0].endswith(".dist-info") and file.parts[1] == "licenses"


def _licence_text(name: str) -> str:
    ours, debians = (folder / name for folder in LICENCES)
    return (ours if ours.exists() else debians).read_text()


def _texts(folder: Path) -> dict[str, str]:
    files = [file for file in sorted(folder.iterdir()) if NOTICE.fullmatch(file.name) or file.stem == "README"]
    return {file.name: file.read_text(errors="replace") for file in files if file.is_file()}


def _digest(folder: Path) -> str:
    return hashlib.sha256(checksums(folder).encode()).hexdigest()


def _component(kind: str, name: str, digest: str, licence: str) -> dict[str, Any]:
    hashes = [{"alg": "SHA-256", "content": digest}]
    return {"type": kind, "bom-ref": name, "name": name, "hashes": hashes, "licenses": [{"license": {"name": licence}}]}
