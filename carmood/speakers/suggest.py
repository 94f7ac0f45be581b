"""Suggests a role for each channel, from a few seconds of the driver's speech and of playback."""

from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.channels.cues import OWN
from carmood.channels.inspector import EMPTY
from carmood.channels.microphones import Microphones, inspect
from carmood.config import Role
from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.speakers.place import OURS, Place

#: A channel hears speech if this share of its spectrum stands out of its noise, in so many steps.
SPEECH_SHARE, SPEECH_STEPS = 0.1, 20
_USELESS = {
    "late": "it lags the microphones, as an array's processed output does",
    "copy": "it is a copy of another channel",
}


class Suggestion(NamedTuple):
    roles: tuple[Role, ...]
    #: For each channel, why.
    reasons: tuple[str, ...]


def suggest_roles(network: Part, speech: np.ndarray, playback: np.ndarray | None = None) -> Suggestion:
    """Both are (samples, channels) at 16 kHz.

    In `speech` the driver talks and the loudspeakers are silent. In `playback` they play and nobody talks.
    """
    speech = speech[: len(speech) // STEP * STEP].astype(np.float32)
    if len(speech) < RATE:
        raise CarmoodError("suggesting roles needs at least a second of the driver's speech")
    statuses = [each.status for each in inspect(speech, _roles(speech))]
    found: dict[int, tuple[Role, str]] = {
        at: ("ignore", _USELESS[it]) for at, it in enumerate(statuses) if it in _USELESS
    }
    microphones = [
        channel
        for channel, status in enumerate(statuses)
        if status in ("ok", "drifting") and _speaking(_cues(speech[:, [channel, channel]])).sum() >= SPEECH_STEPS
    ]
    if not microphones:
        raise CarmoodError("no channel heard speech; talk from the driver's seat, with the loudspeakers silent")
    odds = {channel: _odds(network, speech[:, [channel, *(set(microphones) - {channel})]]) for channel in microphones}
    driver = max(odds, key=odds.__getitem__)
    found |= dict.fromkeys(microphones, ("cabin", "it hears the driver from further away"))
    found[driver] = (
        "driver",
        (
            "it is the only microphone"
            if len(odds) == 1
            else "it is nearest the driver"
            if odds[driver] > OURS
            else "it seems nearest the driver, but the microphones hear them much alike"
        ),
    )
    if playback is not None and len(playback) >= STEP:
        for channel in set(range(len(statuses))) - set(found):
            if playback[:, channel].var() > max(10 * speech[:, channel].var(), EMPTY):
                found[channel] = "reference", "it holds the playback, and not the driver's voice"
    judged = [
        found.get(channel, ("ignore", "it heard neither speech nor playback")) for channel in range(speech.shape[1])
    ]
    return Suggestion(tuple(role for role, _ in judged), tuple(reason for _, reason in judged))


def _roles(samples: np.ndarray) -> tuple[Role, ...]:
    return ("driver", *("cabin",) * (samples.shape[1] - 1))


def _cues(samples: np.ndarray) -> np.ndarray:
    """The cues, with the first channel as the driver's."""
    return Microphones(_roles(samples), samples.shape[1])(samples)[1]


def _speaking(cues: np.ndarray) -> np.ndarray:
    return (cues[:, OWN] > SPEECH_SHARE).astype(np.float32)


def _odds(network: Part, samples: np.ndarray) -> float:
    """The log-odds that whoever talks sits as a driver would, if the first channel is the driver's."""
    if samples.shape[1] == 1:
        return 0.0
    cues = _cues(samples)
    return Place(network, _roles(samples)).odds(cues, _speaking(cues))
