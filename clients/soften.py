"""Soften notifications while the driver is agitated. Usage: python soften.py [--connect ENDPOINT] [--replay]

It reads one notification a line, urgent if it begins with "!", and prints how each is to be given: `chime` or `silent`.
"""

import argparse
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator

from carmood.client import Subscriber

#: No notification waits for longer, and no more of them wait, whatever becomes of the driver or the monitor.
MAX_WAIT_S, MAX_WAITING = 120.0, 20


class Softener:
    def __init__(self, monitor: Subscriber, source: str = "live") -> None:
        self._monitor, self._source = monitor, source
        self._waiting: deque[tuple[float, str]] = deque()

    def step(self, now: float, text: str | None = None) -> Iterator[str]:
        """What is to be given now, after this notification has come."""
        monitor, waiting = self._monitor, self._waiting
        trusted = monitor.source == self._source
        # An alert holds even while the state is invalid, as during a call.
        levels = {alert.level for alert in monitor.alerts if trusted and alert.kind == "agitation"}
        state = monitor.state
        calm = trusted and state is not None and "agitation" in state.alert_kinds and not levels
        if text and (text.startswith("!") or not levels):
            yield f"chime {text}"
        elif text and "warning" in levels:
            waiting.append((now, text))
        elif text:
            yield f"silent {text}"
        # Unknown is not calm, so what waits goes on waiting.
        while waiting and (calm or now - waiting[0][0] >= MAX_WAIT_S or len(waiting) > MAX_WAITING):
            yield f"silent {waiting.popleft()[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connect", metavar="ENDPOINT")
    parser.add_argument("--replay", action="store_true", help="follow a replay, and not a live monitor")
    arguments = parser.parse_args()
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=lambda: [lines.put(line.strip()) for line in sys.stdin], daemon=True).start()
    with Subscriber(arguments.connect, ["emotion.state"]) as monitor:
        softener = Softener(monitor, "replay" if arguments.replay else "live")
        while True:
            monitor.receive(timeout_s=0.1 if lines.empty() else 0)
            for line in softener.step(time.monotonic(), None if lines.empty() else lines.get()):
                print(line, flush=True)


if __name__ == "__main__":
    main()
