"""Print the driver's state whenever it changes. Usage: python subscriber.py [ENDPOINT]"""

import sys

from carmood.client import Subscriber

with Subscriber(sys.argv[1] if len(sys.argv) > 1 else None, ["emotion.state"]) as monitor:
    shown = ""
    while True:
        monitor.receive(timeout_s=0.25)
        state = monitor.latest  # None once the last state is two seconds old.
        if state is None:
            line = "unknown (stale)"
        else:
            line = (state.emotion or "unsure") if state.valid else f"unknown ({state.status})"
            line += "".join(f" ALERT {alert.kind} {alert.level}" for alert in state.alerts)
        if line != shown:
            print(shown := line, flush=True)
