"""Readiness and watchdog notices to systemd."""

import logging
import os
import socket
from functools import cache

log = logging.getLogger(__name__)


def notify(notice: str) -> None:
    """Send the notice if systemd started this process. A busy systemd must not hold up the loop."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(0.2)
            try:
                sender.sendto(notice.encode(), "\0" + address[1:] if address.startswith("@") else address)
            except OSError as error:
                _warn_once(f"cannot notify systemd at {address}: {error}")


@cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)
