"""Suggests a role for each channel, from a few seconds of the driver's speech and of playback."""

from typing import NamedTuple

import numpy as np

from carmood.channels.choice import EMPTY, FAINT, lead
from carmood.channels.cues import OWN
from carmood.channels.microphones import Microphones
from carmood.config import Role
from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.speakers.place import OURS, Place

#: A channel hears speech if this share of its spectrum stands out of its noise, in so many steps.
SPEECH_SHARE, SPEECH_STEPS = 0.1, 20
#: No microphone hears a voice so much later than another: the channel is an array's processed output.
LATE_S = 0.008


class Suggestion(NamedTuple):
    roles: tuple[Role, ...]
    #: For each channel, why.
    reasons: tuple[str, ...]


def suggest_roles(speech: np.ndarray, playback: np.ndarray | None = None) -> Suggestion:
    """Both are (samples, channels) at 16 kHz.

    In `speech` the driver talks and the loudspeakers are silent. In `playback` they play and nobody talks.
    """
    speech = speech[: len(speech) // STEP * STEP].astype(np.float32)
    if len(speech) < RATE:
        raise CarmoodError("suggesting roles needs at least a second of the driver's speech")
    found: dict[int, tuple[Role, str]] = {}
    hearing = [
        channel for channel in _live(speech) if _speaking(_cues(speech[:, [channel, channel]])).sum() >= SPEECH_STEPS
    ]
    if not hearing:
        raise CarmoodError("no channel heard speech; talk from the driver's seat, with the loudspeakers silent")
    for channel in hearing:
        others = [other for other in hearing if other != channel and other not in found]
        if any((lead(speech[:, other], speech[:, channel]) or 0) > LATE_S for other in others):
            found[channel] = "ignore", "it lags the microphones, as an array's processed output does"
        elif any(other < channel and _copies(speech[:, other], speech[:, channel]) for other in others):
            found[channel] = "ignore", "it is a copy of another channel"
    microphones = [channel for channel in hearing if channel not in found]
    odds = {channel: _odds(speech[:, [channel, *(set(microphones) - {channel})]]) for channel in microphones}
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
        for channel in set(_live(playback)) - set(hearing):
            if playback[:, channel].var() > 10 * speech[:, channel].var():
                found[channel] = "reference", "it holds the playback, and not the driver's voice"
    judged = [
        found.get(channel, ("ignore", "it heard neither speech nor playback")) for channel in range(speech.shape[1])
    ]
    return Suggestion(tuple(role for role, _ in judged), tuple(reason for _, reason in judged))


def _live(samples: np.ndarray) -> list[int]:
    powers = samples.var(axis=0)
    return np.flatnonzero(powers > min(EMPTY, FAINT * powers.max())).tolist()


def _copies(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(abs(np.corrcoef(np.diff(one), np.diff(other))[0, 1]) > 0.999)


def _roles(samples: np.ndarray) -> tuple[Role, ...]:
    return ("driver", *("cabin",) * (samples.shape[1] - 1))


def _cues(samples: np.ndarray) -> np.ndarray:
    """The cues, with the first channel as the driver's."""
    return Microphones(_roles(samples), samples.shape[1])(samples)[1]


def _speaking(cues: np.ndarray) -> np.ndarray:
    return (cues[:, OWN] > SPEECH_SHARE).astype(np.float32)


def _odds(samples: np.ndarray) -> float:
    """The log-odds that whoever talks sits as a driver would, if the first channel is the driver's."""
    if samples.shape[1] == 1:
        return 0.0
    cues = _cues(samples)
    return Place(_roles(samples), samples.shape[1]).odds(cues, _speaking(cues))
