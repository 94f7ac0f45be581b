"""CURVE keys: a folder with the server's secret and the allowed clients, and one file for each client."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import zmq
from msgspec import Meta

from carmood.errors import CarmoodError
from carmood.tomlfile import Settings, load_toml

Key = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$")]
SERVER = "server.secret"
ALLOWED = "allowed"


class _Server(Settings, frozen=True):
    secret: Key


class _Client(Settings, frozen=True):
    server: Key
    public: Key
    secret: Key


def make_keys(folder: Path, clients: Sequence[str]) -> list[Path]:
    """Give the folder a server key if it has none, allow the new clients, and return their files."""
    files = {name: (folder / f"{name}.key", folder / ALLOWED / name) for name in clients}
    try:
        for name, paths in files.items():
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise CarmoodError(f"{name!r} is no name for a client; use letters, digits, dots and dashes")
            if taken := next((path for path in paths if path.exists()), None):
                raise CarmoodError(f"{taken} exists; delete it to give {name} a new key, or choose another name")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ALLOWED).mkdir(mode=0o700, exist_ok=True)
        if not (folder / SERVER).exists():
            _write_private(folder / SERVER, f'secret = "{zmq.curve_keypair()[1].decode()}"\n')
        server = zmq.curve_public(_server_secret(folder)).decode()
        for key_file, allowed_file in files.values():
            public, secret = (key.decode() for key in zmq.curve_keypair())
            _write_private(key_file, f'server = "{server}"\npublic = "{public}"\nsecret = "{secret}"\n')
            _write_private(allowed_file, f"{public}\n")
    except OSError as error:
        raise CarmoodError(f"cannot write {error.filename or folder}: {error.strerror}") from error
    return [key_file for key_file, _ in files.values()]


def _write_private(path: Path, text: str) -> None:
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def _server_secret(folder: Path) -> bytes:
    return load_toml(folder / SERVER, _Server).secret.encode()


class _AllowList:
    """Read at each handshake, so that adding or deleting a client's file needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / ALLOWED

    def keys(self) -> set[bytes]:
        try:
            return {path.read_text(encoding="utf-8-sig").strip().encode() for path in self._folder.iterdir()}
        except (OSError, UnicodeDecodeError):
            return set()

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self.keys()


def secure_server(server: zmq.Socket, folder: Path, cleanup: ExitStack) -> None:
    """Encrypt, and admit listed clients only. CURVE alone would admit anyone who knows the server's public key."""
    from zmq.auth.thread import ThreadAuthenticator

    server.curve_secretkey = _server_secret(folder)
    allowed = _AllowList(folder)
    if not allowed.keys():
        raise CarmoodError(f"{folder / ALLOWED} lists no readable client key; add one: carmood keys {folder} NAME")
    authenticator = ThreadAuthenticator(server.context)
    authenticator.configure_curve_callback(credentials_provider=allowed)
    authenticator.start()
    cleanup.callback(authenticator.stop)
    server.curve_server = True


def secure_client(client: zmq.Socket, key_file: Path) -> None:
    """Use a client's file from `make_keys`."""
    keys = load_toml(key_file, _Client)
    client.curve_serverkey = keys.server.encode()
    client.curve_publickey = keys.public.encode()
    client.curve_secretkey = keys.secret.encode()
