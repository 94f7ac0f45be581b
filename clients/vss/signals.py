"""Map carmood's state to the signals of emotion.vspec, and print each change. Usage: python signals.py [ENDPOINT]"""

import sys

from carmood.client import Subscriber
from carmood.emotions import EMOTIONS
from carmood.messages import State


def to_signals(state: State | None) -> dict[str, bool | float | str]:
    """`state` is None when the monitor has fallen silent."""
    values: dict[str, bool | float | str] = {
        "IsValid": bool(state and state.valid),
        "Status": state.status.upper() if state else "OFFLINE",
        "Current": "UNKNOWN",
        "Probability": 0.0,
    }
    if state and state.valid and state.emotion and state.probabilities:
        values["Current"] = state.emotion.upper() if state.emotion in EMOTIONS else "OTHER"
        values["Probability"] = round(100 * state.probabilities[state.emotion], 1)
    levels = {alert.kind: alert.level.upper() for alert in state.alerts} if state else {}
    for kind in ("agitation", "anger", "fear", "sadness"):
        watched = state and state.valid and kind in state.alert_kinds
        values[f"Alert.{kind.title()}"] = levels.get(kind, "NONE" if watched else "UNKNOWN")
    return {f"Vehicle.Driver.Emotion.{name}": value for name, value in values.items()}


if __name__ == "__main__":
    with Subscriber(sys.argv[1] if len(sys.argv) > 1 else None, ["emotion.state"]) as monitor:
        sent: dict[str, bool | float | str] = {}
        while True:
            monitor.receive(timeout_s=0.25)
            for path, value in to_signals(monitor.latest).items():
                if sent.get(path) != value:
                    sent[path] = value
                    print(path, value, flush=True)
