"""Whose profile lies in which file, and which process may write it."""

import hashlib
import os
import re
import socket
from pathlib import Path
from urllib.parse import quote

from carmood.config import DriverSettings
from carmood.errors import CarmoodError

MAX_FILES = 10_000
#: With a bundle's identity added, a file's name must stay within 255 bytes.
MAX_STEM = 100


def profile_path(settings: DriverSettings, driver: str) -> Path | None:
    """None where this driver has no profile. "" is the driver who has not been named."""
    if not (driver and settings.profiles):
        return None if driver else settings.profile
    stem = quote(driver, safe="").replace(".", "%2E")
    if len(stem) > MAX_STEM:
        stem = f"{stem[:MAX_STEM]}+{hashlib.sha256(driver.encode()).hexdigest()[:16]}"
    path = settings.profiles / f"{stem}.json"
    if not os.path.lexists(path) and sum(1 for _ in settings.profiles.glob("*.json")) >= MAX_FILES:
        raise CarmoodError(f"{settings.profiles} holds {MAX_FILES:,} files, which is the limit; forget a driver")
    return path


def files_of(settings: DriverSettings, driver: str | None) -> set[Path]:
    """All that holds this driver's profile, or with None anyone's: for any bundle or release, whole or damaged."""
    named = settings.profile if driver is None else profile_path(settings, driver)
    found = list(_all_in(settings.profiles)) if driver is None and settings.profiles else []
    if named:
        # What a killed save left is `.NAME.RANDOM` from release 0.1.0, and later `new` in a hidden folder.
        stem, suffix = re.escape(named.stem), re.escape(named.suffix)
        own = re.compile(rf"{stem}(\.[\w-]*-[0-9a-f]{{12}})?{suffix}|\.{stem}{suffix}\.\w{{8}}|new")
        found += [path for path in _all_in(named.parent) if own.fullmatch(path.name)]
    return {path.resolve() for path in found if path.is_file() and _holds_profile(path)}


def _all_in(folder: Path) -> list[Path]:
    return [*folder.iterdir(), *folder.glob(".carmood-*/new")] if folder.is_dir() else []


def _holds_profile(path: Path) -> bool:
    """As every release begins one, or as an editor may have left it. One that root made cannot be read."""
    if path.suffix == ".json" and not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b'{"format":') or (b'"bundle"' in head and b'"habit"' in head)


def claim(path: Path) -> socket.socket | None:
    """Be the profile's one writer until the socket closes, or get None. It leaves no file behind with a name in it."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0carmood-profile-{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()}")
    except OSError:
        lock.close()
        return None
    return lock
