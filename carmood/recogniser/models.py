"""Vosk's models: fetching, finding and checking them. Only `fetch_model` uses the network."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from platformdirs import user_data_path

from carmood.errors import CarmoodError

#: The small models, both under Apache-2.0.
MODELS = {"en": "vosk-model-small-en-us-0.15", "de": "vosk-model-small-de-0.15"}
SITE = "https://alphacephei.com/vosk/models"
#: For the archive and for what it unpacks to. The models take about 45 and 90 MB.
MAX_BYTES = 500_000_000
_TIMEOUT_S = 10.0
#: Where the acoustic model and the feature settings lie, in Vosk's two layouts.
_LAYOUTS = {"am/final.mdl": "conf/mfcc.conf", "final.mdl": "mfcc.conf"}
#: Dither makes the same audio give other words. The narrower search saves three fifths of Vosk's time and slows the
#: growth of its memory, for nearly the same words.
_OUR_SETTINGS = {"mfcc.conf": b"\n--dither=0\n", "model.conf": b"\n--beam=8\n--min-active=10\n--max-active=400\n"}


def models_folder() -> Path:
    return user_data_path("carmood") / "models"


def find_model(language: str) -> Path | None:
    """The model for a language that this user has fetched, or else the service's installer."""
    places = models_folder(), Path(sys.prefix, "share", "carmood", "models")
    # Path.is_dir would raise under an unreadable home.
    return next(filter(os.path.isdir, (place / MODELS[language] for place in places)), None)


def check_model(folder: Path) -> Path:
    """The absolute path of a folder that holds a Vosk model."""
    _layout(folder)
    return folder.absolute()


def _layout(folder: Path) -> tuple[Path, Path]:
    try:
        for model, features in _LAYOUTS.items():
            if (folder / model).is_file() and (folder / features).is_file():
                return folder / model, folder / features
        inner = next(folder.glob("*/am/final.mdl"), None)
    except OSError as error:
        raise CarmoodError(f"cannot read the Vosk model in {folder}: {error.strerror}") from error
    advice = f"did you mean {inner.parent.parent}?" if inner else "name an unpacked one, or run `carmood models fetch`"
    raise CarmoodError(f"{folder} is no Vosk model, a folder with am/final.mdl and conf/mfcc.conf; {advice}")


def model_identity(folder: Path) -> str:
    """The folder's name and a digest of the acoustic model's last megabyte."""
    try:
        with _layout(folder)[0].open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1_000_000))
            return f"{folder.resolve().name}-{hashlib.sha256(file.read()).hexdigest()[:12]}"
    except OSError as error:
        raise CarmoodError(f"cannot read the Vosk model in {folder}: {error.strerror}") from error


def make_overlay(folder: Path) -> Path:
    """A temporary folder of links to the model, but with our settings after its own."""
    features = _layout(folder)[1]
    overlay = Path(tempfile.mkdtemp(prefix="carmood-vosk-"))
    (overlay / features.parent.relative_to(folder)).mkdir(exist_ok=True)
    for entry in {*folder.iterdir(), *features.parent.iterdir()} - {features.parent}:
        if entry.name in _OUR_SETTINGS:
            (overlay / entry.relative_to(folder)).write_bytes(entry.read_bytes() + _OUR_SETTINGS[entry.name])
        else:
            (overlay / entry.relative_to(folder)).symlink_to(entry.absolute())
    return overlay


def fetch_model(language: str) -> Path:
    """Download a language's model unless it is here. `CARMOOD_VOSK_URL` names a mirror of Vosk's site."""
    import zipfile
    import zlib

    if found := find_model(language):
        return found
    name, folder = MODELS[language], models_folder()
    url = f"{(os.environ.get('CARMOOD_VOSK_URL') or SITE).rstrip('/')}/{name}.zip"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".fetch-") as temporary:
            stage = Path(temporary)
            _download(url, stage / "archive")
            with zipfile.ZipFile(stage / "archive") as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise zipfile.BadZipFile(f"it unpacks to more than {MAX_BYTES // 10**6} MB")
                if f"{name}/am/final.mdl" not in archive.namelist() and f"{name}/final.mdl" not in archive.namelist():
                    raise zipfile.BadZipFile(f"it lacks {name}/am/final.mdl")
                # This makes no links, and keeps every member below the folder, whatever its name.
                archive.extractall(stage / "unpacked")
            # Whole on the disk before it is in place, since a car may lose power at any time.
            for file in filter(Path.is_file, (stage / "unpacked" / name).rglob("*")):
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            check_model(stage / "unpacked" / name).rename(folder / name)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise CarmoodError(f"{url} is no Vosk model: {error}; try again, or give --vosk-model") from error
    except OSError as error:
        # Another fetch may have finished first.
        if not find_model(language):
            raise CarmoodError(f"cannot store the model in {folder}: {error.strerror}") from error
    return folder / name


def _download(url: str, destination: Path) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    from carmood.plumbing.progress import progress

    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response, destination.open("wb") as file:
            expected = int(response.headers.get("Content-Length", 0))
            with progress(f"Fetching {url.rpartition('/')[2]} (kB)", expected // 1000 or None) as advance:
                while block := response.read(1 << 16):
                    file.write(block)
                    advance(len(block) / 1000)
                    if max(expected, file.tell()) > MAX_BYTES:
                        raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
            if file.tell() < expected:
                raise ValueError("the download broke off")
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise CarmoodError(f"cannot fetch {url}: {cause}; unpack a copy and name it with --vosk-model") from error
