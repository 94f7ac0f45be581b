#!/usr/bin/env python3
"""Go back to the release of carmood that ran before this one. Run it again to return.

Each release is a folder of its own under /opt/carmood/releases. The link /opt/carmood/current names the one in use,
and that one's link `previous` names the one before, so a single rename switches both.
"""

import argparse
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

PREFIX = Path("/opt/carmood")
RELEASES, CURRENT = PREFIX / "releases", PREFIX / "current"
UNITS, CACHE = Path("/etc/systemd/system"), Path("/var/cache/carmood")
OFF = Path("/var/lib/carmood/off")
MONITOR, BRIDGE = "carmood.service", "carmood-can.service"
#: Release 0.1.0 made the prefix itself a venv, which cannot be moved. Its folder among the releases links to that.
FIRST, FIRST_PARTS = RELEASES / "0.1.0", ("bin", "include", "lib", "lib64", "pyvenv.cfg")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    """The text names the cause."""


def run(*command: object, **options: object) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, **options).returncode:
        raise Failure(f"`{' '.join(words[:4])}` failed")


def lock() -> None:
    """Be the only one to change the releases, until this process ends."""
    if os.geteuid():
        raise Failure("it changes a system service, so run it with sudo")
    RELEASES.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(RELEASES, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure("another installation is running; wait for it") from None


def follow(link: Path) -> Path | None:
    return link.resolve() if link.exists() else None


def put(target: Path, *, link: Path | None = None, copy: Path | None = None, mode: int = 0o644) -> None:
    """Make `target` a link or a copy, in one step that holds in a power cut."""
    target.parent.mkdir(parents=True, exist_ok=True)
    (new := target.with_name(f".{target.name}.new")).unlink(missing_ok=True)
    if copy:
        shutil.copyfile(copy, new)
        new.chmod(mode)
        run("sync", new)
    else:
        new.symlink_to(link)
    new.replace(target)
    run("sync", target.parent)


def adopt_first_release() -> None:
    if not CURRENT.exists() and (PREFIX / "bin" / "carmood").exists() and (UNITS / MONITOR).exists():
        put(FIRST / "bin", link=PREFIX / "bin")
        put(FIRST / "systemd" / MONITOR, copy=UNITS / MONITOR)
        put(CURRENT, link=FIRST)


def prune() -> None:
    """Delete all but the release in use and the one before it."""
    kept = {follow(CURRENT), follow(CURRENT / "previous")}
    for release in RELEASES.iterdir():
        if release.resolve() not in kept:
            parts = [PREFIX / part for part in FIRST_PARTS] if release == FIRST else []
            run("rm", "-rf", *parts, release)


def switch(release: Path) -> None:
    """Run this release. If it does not get ready, or we are interrupted, the present one runs again."""
    if OFF.exists() and "XDG_STATE_HOME" not in (release / "systemd" / MONITOR).read_text():
        raise Failure(f"the monitor is switched off, and {release.name} would listen; first run `carmood ctl on`")
    present = follow(CURRENT)
    bridging = _booted() and _unit_is("active", BRIDGE)
    if present:
        put(release / "previous", link=present)
    try:
        _activate(release, bridging)
    except (Failure, OSError, KeyboardInterrupt) as error:
        cause = str(error) or "interrupted"
        if not present:
            raise Failure(f"{cause}; `journalctl -u carmood` says why") from None
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        _activate(present, bridging)
        raise Failure(f"{cause}, so {present.name} is in use again; see `journalctl -u 'carmood*'`") from None


def _activate(release: Path, bridging: bool) -> None:
    put(CURRENT, link=release)
    put(Path("/usr/local/bin/carmood"), link=CURRENT / "bin" / "carmood")
    put(UNITS / MONITOR, copy=release / "systemd" / MONITOR)
    if has_bridge := (release / "systemd" / BRIDGE).exists():
        put(UNITS / BRIDGE, copy=release / "systemd" / BRIDGE)
    else:
        if _booted():
            subprocess.run(["systemctl", "stop", BRIDGE], stderr=subprocess.DEVNULL)
        (UNITS / BRIDGE).unlink(missing_ok=True)
    run("systemctl", "--quiet", "enable", MONITOR)
    _seed_cache(release / "kernels")
    if _booted():
        run("systemctl", "daemon-reload")
        run("systemctl", "restart", MONITOR)
        if has_bridge and (bridging or _unit_is("enabled", BRIDGE)):
            # A bridge that had no bus before says nothing about this release.
            run("systemctl", "restart", *([] if bridging else ["--no-block"]), BRIDGE)


def _seed_cache(kernels: Path) -> None:
    """The kernels that the self-check compiled spare the service doing so while nobody listens to the driver."""
    if kernels.exists():
        run("install", "-d", "-m", "700", "-o", "carmood", "-g", "carmood", CACHE)
        # As the folder's owner, so that no link in it leads root astray. It is only a cache, so a failure is none.
        script = 'find "$1" -mindepth 1 -delete; cp -R "$0/." "$1"'
        subprocess.run(["sh", "-c", script, kernels, CACHE], user="carmood", group="carmood", extra_groups=[], cwd="/")


def _booted() -> bool:
    """No systemd runs in an image that is being built."""
    return Path("/run/systemd/system").is_dir()


def _unit_is(state: str, unit: str) -> bool:
    return not subprocess.run(["systemctl", "--quiet", f"is-{state}", unit], stderr=subprocess.DEVNULL).returncode


def main(work: Callable[[], None], name: str) -> None:
    os.umask(0o022)
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        work()
    except (Failure, OSError, KeyboardInterrupt) as error:
        print(f"{name}: {str(error) or 'interrupted'}", file=sys.stderr)
        sys.exit(2)


def go_back() -> None:
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    lock()
    if not (previous := follow(CURRENT / "previous")):
        raise Failure("there is no earlier release to go back to")
    switch(previous)
    print(f"carmood {previous.name} is in use")


if __name__ == "__main__":
    main(go_back, "carmood-rollback")
