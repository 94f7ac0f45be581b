"""A bundle: the folder that holds every trained part, with a manifest and checksums."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from carmood.errors import CarmoodError
from carmood.framing import FEATURE_SETTINGS
from carmood.migrations import mood_parts
from carmood.plumbing.storage import replacing_folder

FORMAT = 3
SHIPPED = Path(__file__).parent / "default_bundle"
MANIFEST, NOTICES = "manifest.json", "NOTICES.txt"

#: One trained thing, as named arrays. An array named `onnx` holds a model's bytes and is stored as its own file.
Part = dict[str, np.ndarray]


class Manifest(msgspec.Struct, kw_only=True):
    """What a bundle is. Each expert's arrays are the part of the same name."""

    format: int = FORMAT
    name: str
    classes: tuple[str, ...]
    #: Expert name -> kind, as in `carmood.voice.experts.KINDS`.
    experts: dict[str, str]
    features: dict[str, float] = msgspec.field(default_factory=FEATURE_SETTINGS.copy)
    training_data: tuple[str, ...] = ()
    licence: str = ""
    #: Kind of alert -> the keys of its `AlertRule` that were tuned for this bundle.
    alerts: dict[str, dict[str, float]] = {}
    #: File name -> SHA-256.
    checksums: dict[str, str] = {}
    #: From format 2 on, the SHA-256 of all the fields that decide a result.
    seal: str = ""
    #: Some parts' names -> their licence and the notices that must go with them. NOTICES.txt repeats these.
    notices: dict[str, str] = {}

    def sealed(self) -> "Manifest":
        seal = _digest((self.classes, list(self.experts.items()), self.features, self.alerts, self.checksums))
        return msgspec.structs.replace(self, seal=seal if self.format > 1 else "")


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    parts: dict[str, Part]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.manifest.classes

    @property
    def identity(self) -> str:
        """The name and a digest of the stored weights and, from format 2 on, of the classes."""
        checksums = self.manifest.checksums
        digest = _digest((checksums, self.classes) if self.manifest.format > 1 else checksums)
        return f"{self.manifest.name}-{digest[:12]}"


def load_bundle(folder: Path | None = None) -> Bundle:
    """Read and verify the bundle in `folder`, or the shipped one."""
    folder = folder or SHIPPED
    parts: dict[str, Part] = {}
    try:
        text = (folder / MANIFEST).read_text(encoding="utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            raise CarmoodError(f"{folder} has bundle format {found}, and this carmood reads {FORMAT}; upgrade carmood")
        manifest = msgspec.json.decode(text, type=Manifest)
        for file, checksum in manifest.checksums.items():
            path = folder / Path(file).name
            with path.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != checksum:
                    raise CarmoodError(f"{path} is damaged: its checksum differs; copy the bundle again")
            parts.setdefault(path.stem, {}).update(_arrays(path))
    except OSError as error:
        raise CarmoodError(f"{folder} is no whole bundle: cannot read {error.filename}: {error.strerror}") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise CarmoodError(f"{folder / MANIFEST} is damaged: {error}; copy the bundle again") from error
    if (
        missing := {"detector", "voice", "fusion", *manifest.experts, *["contrast", "mood", "seats"] * (found > 2)}
        - parts.keys()
    ):
        raise CarmoodError(f"{folder} is no whole bundle: it lacks {', '.join(sorted(missing))}")
    if manifest.features != FEATURE_SETTINGS:
        raise CarmoodError(f"{folder} was trained on other feature settings than {FEATURE_SETTINGS}; train it again")
    if manifest != manifest.sealed():
        raise CarmoodError(f"{folder / MANIFEST} was changed after training: its seal differs; copy the bundle again")
    if "mood" not in parts:
        parts |= mood_parts(parts, manifest.classes) | {"seats": _arrays(SHIPPED / "seats.npz")}
    return Bundle(manifest, parts)


def _arrays(path: Path) -> Part:
    if path.suffix == ".onnx":
        # Mapped and not read: onnxruntime opens the file itself, and two more copies would stay in memory.
        return {"onnx": np.memmap(path, np.uint8, "r")}
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def check_destination(folder: Path) -> None:
    """Refuse a place where saving a bundle would destroy anything but an older bundle."""
    if not folder.exists():
        return
    try:
        names = {path.name for path in folder.iterdir()}
        if names:
            manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
            names -= {MANIFEST, *manifest.checksums, *[NOTICES] * bool(manifest.notices)}
    except (OSError, msgspec.DecodeError, RecursionError):
        names = {folder.name}
    if names:
        raise CarmoodError(f"{folder} exists and holds more than a bundle; name a new or empty folder")


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """Write the bundle beside `folder` and move it into place, so that no reader sees half of it."""
    check_destination(folder)
    folder = folder.resolve()
    files = {}
    for name, part in bundle.parts.items():
        if "onnx" in part:
            files[f"{name}.onnx"] = part["onnx"].tobytes()
        if arrays := {key: array for key, array in part.items() if key != "onnx"}:
            buffer = io.BytesIO()
            np.savez_compressed(buffer, allow_pickle=False, **arrays)
            files[f"{name}.npz"] = buffer.getvalue()
    checksums = {file: hashlib.sha256(content).hexdigest() for file, content in sorted(files.items())}
    manifest = msgspec.structs.replace(bundle.manifest, checksums=checksums)
    # Read back, so that the seal is of the values as a reader gets them: 2.0 where 2 was given.
    manifest = msgspec.json.decode(msgspec.json.encode(manifest), type=Manifest).sealed()
    if manifest.notices:
        notices = (f"== {parts} ==\n\n{text.strip()}\n" for parts, text in manifest.notices.items())
        files[NOTICES] = "\n".join((f"{manifest.licence}\n", *notices)).encode()
    files[MANIFEST] = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    try:
        with replacing_folder(folder) as new:
            for file, content in files.items():
                (new / file).write_bytes(content)
    except OSError as error:
        raise CarmoodError(f"cannot write the bundle to {folder}: {error.strerror}") from error
