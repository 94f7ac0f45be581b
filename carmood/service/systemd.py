"""Readiness and watchdog notices to systemd."""

import os
import socket
from contextlib import suppress


def notify(notice: str) -> None:
    """Send the notice if systemd started this process. A busy systemd must not hold up the loop."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.settimeout(0.2)
            sender.sendto(notice.encode(), "\0" + address[1:] if address.startswith("@") else address)
