"""What is wrong with the channels, in words, for the log, `doctor` and a replay's warnings."""

from collections.abc import Sequence

from carmood.messages import Channel, ChannelStatus

_ADVICE: dict[ChannelStatus, str] = {
    "silent": "gives digital silence; check its wire, and that it is not muted",
    "dead": "holds only hiss or hum; check the microphone, its wire and its power",
    "copy": "is a copy of another microphone; capture each microphone raw, on a channel of its own",
    "late": "comes more than 8 ms after another microphone; capture all of them raw, from one device",
    "drifting": "drifts against the driver's microphone; capture both from one device",
    "swapped": "is the only side that anybody talks from; if that is the driver, swap the roles or enrol them",
    "clipped": "is clipped, so the radio cannot be taken out; lower its capture gain",
    "unheard": "plays, but no microphone hears it within -100 to 500 ms; check that it feeds the loudspeakers",
}


def channel_faults(channels: Sequence[Channel]) -> dict[str, str]:
    """For each channel that does not work, its name in `degraded`, and what to do about it."""
    return {
        f"channel:{number}": f"channel {number} ({each.role}) {_ADVICE[each.status]}"
        for number, each in enumerate(channels, 1)
        if each.status != "ok"
    }
