"""Vosk's models: fetching, finding and checking them. Only `fetch_model` uses the network."""

import hashlib
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from platformdirs import user_data_path

from carmood.errors import CarmoodError
from carmood.plumbing.progress import progress
from carmood.plumbing.storage import replacing_folder

#: The small models, both under Apache-2.0.
MODELS = {"en": "vosk-model-small-en-us-0.15", "de": "vosk-model-small-de-0.15"}
SITE = "https://alphacephei.com/vosk/models"
#: The SHA-256 of each model's archive.
CHECKSUMS = {
    "en": "30f26242c4eb449f948e42cb302dd7a686cb29a3423a8367f99ff41780942498",
    "de": "b7e53c90b1f0a38456f4cd62b366ecd58803cd97cd42b06438e2c131713d5e43",
}
#: A download is stopped at this size. The archives take under 50 MB.
MAX_BYTES = 100_000_000
_TIMEOUT_S = 10.0
_OTHER_WAY = "unpack a copy and name it with --vosk-model"
#: Where the acoustic model lies in Vosk's two layouts, and the folder of its settings.
_LAYOUTS = {"am/final.mdl": "conf", "final.mdl": "."}
_FEATURE_FILES = "mfcc.conf", "fbank.conf"
#: Dither makes the same audio give other words. The narrower search saves three fifths of Vosk's time and slows the
#: growth of its memory, for nearly the same words.
_OUR_SETTINGS = {
    **dict.fromkeys(_FEATURE_FILES, b"\n--dither=0\n"),
    "model.conf": b"\n--beam=8\n--min-active=10\n--max-active=400\n",
}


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
    """The acoustic model's file, and the folder of the settings."""
    try:
        for model, settings in _LAYOUTS.items():
            if (folder / model).is_file() and any((folder / settings / name).is_file() for name in _FEATURE_FILES):
                return folder / model, folder / settings
        inner = next(folder.glob("*/am/final.mdl"), None)
    except OSError as error:
        raise CarmoodError(f"cannot read the Vosk model in {folder}: {error.strerror}") from error
    advice = f"did you mean {inner.parent.parent}?" if inner else "name an unpacked one, or run `carmood models fetch`"
    raise CarmoodError(
        f"{folder} is no Vosk model, a folder with am/final.mdl and conf/mfcc.conf or conf/fbank.conf; {advice}"
    )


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
    settings = _layout(folder)[1]
    overlay = Path(tempfile.mkdtemp(prefix="carmood-vosk-"))
    (overlay / settings.relative_to(folder)).mkdir(exist_ok=True)
    for entry in {*folder.iterdir(), *settings.iterdir()} - {settings}:
        if entry.name in _OUR_SETTINGS:
            (overlay / entry.relative_to(folder)).write_bytes(entry.read_bytes() + _OUR_SETTINGS[entry.name])
        else:
            (overlay / entry.relative_to(folder)).symlink_to(entry.absolute())
    return overlay


def fetch_model(language: str) -> Path:
    """Download a language's model unless it is here. `CARMOOD_VOSK_URL` names a mirror of Vosk's site."""
    if found := find_model(language):
        return found
    name, folder = MODELS[language], models_folder()
    url = f"{(os.environ.get('CARMOOD_VOSK_URL') or SITE).rstrip('/')}/{name}.zip"
    try:
        with replacing_folder(folder / name) as new:
            archive = new.with_name("model.zip")
            _download(url, archive)
            if hashlib.sha256(archive.read_bytes()).hexdigest() != CHECKSUMS[language]:
                raise CarmoodError(f"{url} does not have the checksum of Vosk's model; try again, or {_OTHER_WAY}")
            shutil.unpack_archive(archive, new.parent)
            new.with_name(name).replace(new)
    except OSError as error:
        raise CarmoodError(f"cannot store the model in {folder}: {error.strerror}") from error
    return folder / name


def _download(url: str, destination: Path) -> None:
    from http.client import HTTPException
    from urllib.request import urlretrieve

    def count(blocks: int, block_bytes: int, expected_bytes: int) -> None:
        advance(block_bytes / 1000)
        if max(blocks * block_bytes, expected_bytes) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")

    # urlretrieve takes no timeout of its own.
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_TIMEOUT_S)
    try:
        with progress(f"Fetching {url.rpartition('/')[2]} (kB)") as advance:
            urlretrieve(url, destination, count)
    except (OSError, HTTPException, ValueError) as error:
        raise CarmoodError(f"cannot fetch {url}: {getattr(error, 'reason', error)}; {_OTHER_WAY}") from error
    finally:
        socket.setdefaulttimeout(usual_timeout)
