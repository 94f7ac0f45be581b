"""Where the bus and the control socket are, and how one process comes to own them."""

import errno
import fcntl
import ipaddress
import os
import re
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import zmq

from carmood.errors import CarmoodError

SERVICE_FOLDER = Path("/run/carmood")
#: sockaddr_un holds 107 bytes, and the control socket's name is the bus's with `.ctl`.
MAX_PATH_BYTES = 103


@dataclass(frozen=True)
class Endpoint:
    """A socket file, or a TCP host and port."""

    path: Path | None = None
    host: str = ""
    port: int = 0

    def __str__(self) -> str:
        return f"ipc://{self.path}" if self.path else f"tcp://{self.host}:{self.port}"

    @property
    def local(self) -> bool:
        """Whether it can be reached from this machine only."""
        try:
            return self.path is not None or ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return False

    def control(self, folder: Path) -> "Endpoint":
        """The control socket of the monitor that publishes here and has this runtime folder."""
        return Endpoint(Path(f"{self.path}.ctl") if self.path else folder / f"tcp-{self.port}.ctl")


def parse_endpoint(text: str) -> Endpoint:
    """Read `ipc://PATH` or `tcp://HOST:PORT`. Abstract sockets are refused, as they have no permissions."""
    if found := re.fullmatch(r"ipc://([^@*\0][^\0]*)", text):
        path = Path(os.path.expanduser(found[1])).absolute()  # noqa: PTH111 (Path's raises)
        if len(bytes(path)) > MAX_PATH_BYTES:
            raise CarmoodError(f"{path} is longer than {MAX_PATH_BYTES} bytes, the limit for a socket")
        return Endpoint(path)
    if (found := re.fullmatch(r"tcp://([\w.*-]+|\[[\w:.%]+\]):(\d{1,5})", text)) and 0 < int(found[2]) < 65536:
        return Endpoint(host="127.0.0.1" if found[1] == "localhost" else found[1], port=int(found[2]))
    raise CarmoodError(f"{text!r} is no endpoint; write it like ipc:///run/carmood/bus or tcp://127.0.0.1:5556")


def runtime_folder() -> Path:
    """This user's folder for sockets, made if need be. The systemd unit sets it to /run/carmood."""
    if named := os.environ.get("CARMOOD_RUNTIME_DIR"):
        return Path(named).absolute()
    session = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = Path(session, "carmood") if os.access(session, os.W_OK) else Path(f"/tmp/carmood-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise CarmoodError(f"{folder} belongs to another user; set CARMOOD_RUNTIME_DIR to a folder of your own")
    except OSError as error:
        raise CarmoodError(f"cannot make {folder}: {error.strerror}; set CARMOOD_RUNTIME_DIR") from error
    return folder


def own_endpoint(text: str | None) -> Endpoint:
    """Where this process is to publish."""
    return parse_endpoint(text or f"ipc://{runtime_folder()}/bus")


def find_buses(text: str | None) -> list[Endpoint]:
    """Where to subscribe: the named endpoint, else the user's monitor, else the service, else both, to wait."""
    if text:
        endpoint = parse_endpoint(text)
        if endpoint.path:
            is_served(endpoint.path)
        return [endpoint]
    paths = [folder / "bus" for folder in _search_folders()]
    served = next((path for path in paths if is_served(path)), None)
    return [Endpoint(path) for path in ([served] if served else paths)]


def find_control(text: str | None) -> Endpoint:
    """The control socket of the running monitor that publishes at `text`, or of the first one found."""
    for endpoint in served_controls(text):
        return endpoint
    place = f"at {text}" if text else "on the default endpoint (--connect names another)"
    raise CarmoodError(f"no monitor is running {place}; start `carmood run` or the service")


def served_controls(text: str | None) -> Iterator[Endpoint]:
    for folder in _search_folders():
        paths = [parse_endpoint(text).control(folder).path] if text else [folder / "bus.ctl", *folder.glob("*.ctl")]
        yield from (Endpoint(path) for path in paths if path and is_served(path))


def _search_folders() -> list[Path]:
    return [runtime_folder()] if os.environ.get("CARMOOD_RUNTIME_DIR") else [runtime_folder(), SERVICE_FOLDER]


def is_served(path: Path) -> bool:
    """Whether a process listens on the socket file. ZeroMQ would retry a forbidden one for ever, so that raises."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except PermissionError as error:
            raise CarmoodError(
                f"no permission to open {path}; join its group (`sudo usermod -aG carmood $USER`) and log in again"
            ) from error
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return True


def bind(server: zmq.Socket, endpoint: Endpoint, cleanup: ExitStack) -> None:
    """Bind for any number of peers."""
    with claiming(endpoint, cleanup):
        server.ipv6 = endpoint.host.startswith("[")
        server.bind(str(endpoint))


@contextmanager
def claiming(endpoint: Endpoint, cleanup: ExitStack) -> Iterator[None]:
    """Around a bind, for the owner and the group. It takes no path from its owner, and replaces no file."""
    try:
        if path := endpoint.path:
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)
            cleanup.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
                raise CarmoodError(f"{path} exists and is no socket; choose another endpoint")
            if is_served(path):
                raise BlockingIOError
            path.unlink(missing_ok=True)
        yield
        if path:
            cleanup.callback(path.unlink, missing_ok=True)
            path.chmod(0o660)
    except (OSError, zmq.ZMQError) as error:
        if isinstance(error, BlockingIOError) or error.errno == errno.EADDRINUSE:
            raise CarmoodError(f"{endpoint} is in use; stop the monitor that has it, or choose another") from error
        hint = "; under systemd, TCP needs the drop-in network.conf" if error.errno == errno.EAFNOSUPPORT else ""
        raise CarmoodError(f"cannot bind {endpoint}: {os.strerror(error.errno or 0)}{hint}") from error
