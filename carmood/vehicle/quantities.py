"""What the bridge can send, read from the monitor's state. Whatever is not known for sure is `unknown`."""

from typing import get_args

from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.events import OFF
from carmood.messages import Attribution, Health, Level, Outburst, OutburstKind, State, Status

UNKNOWN = "unknown"
Reading = dict[str, str | float]

_KINDS = (*(emotion for emotion in EMOTIONS if emotion != NEUTRAL), "agitation")
_LEVELS = ("none", *get_args(Level))
#: Each quantity's names besides `unknown`. A quantity without names is a share, from 0 to 1.
QUANTITIES: dict[str, tuple[str, ...]] = {
    "status": tuple(status for status in get_args(Status) if status != "stopping"),
    "emotion": ("unsure", *EMOTIONS),
    "confidence": (),
    "arousal": (),
    "attribution": get_args(Attribution),
    "outburst": ("none", *get_args(OutburstKind)),
    "alert": _LEVELS,
    **{f"{kind}_alert": _LEVELS for kind in _KINDS},
    "listening": ("off", "on"),
    "recording": ("off", "on"),
    "speaker": ("driver",),
    "channels": ("ok", "degraded"),
}


def read_state(state: State | None, outburst: Outburst | None = None, health: Health | None = None) -> Reading:
    """Every quantity's value. `state` is None unless it is fresh, and `health` is the newest of its run."""
    reading: Reading = dict.fromkeys(QUANTITIES, UNKNOWN)
    if state is None or state.source != "live" or state.status == "stopping":
        return reading
    reading |= {"status": state.status, "attribution": state.attribution}
    reading["listening"] = "off" if OFF in state.holds else "on"
    if health:
        reading["recording"] = "on" if health.recording else "off"
        if health.channels:
            reading["channels"] = "ok" if all(each.status == "ok" for each in health.channels) else "degraded"
    if state.status not in ("held", "no_microphone"):
        reading["outburst"] = outburst.kind if outburst else "none"
    if state.valid:
        reading["emotion"] = state.emotion or "unsure"
        if state.emotion and state.probabilities:
            reading["confidence"] = state.probabilities[state.emotion]
        if state.arousal is not None:
            reading["arousal"] = state.arousal
        # The lack of an alert says something only of the kinds that can be raised, and only with evidence.
        for kind in state.alert_kinds:
            reading["alert"] = reading[f"{kind}_alert"] = "none"
    for alert in sorted(state.alerts, key=lambda alert: _LEVELS.index(alert.level)):
        reading["alert"] = reading[f"{alert.kind}_alert"] = alert.level
    if {each.speaker for each in state.alerts} | ({outburst.speaker} if outburst else set()) == {"driver"}:
        reading["speaker"] = "driver"
    return reading
