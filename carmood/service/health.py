"""The `health` message, and a log of its changes that cannot flood."""

import logging
import math

from carmood.analyser import Analyser
from carmood.messages import Health, MicrophoneStatus, Shed
from carmood.sources.microphone import Microphone

log = logging.getLogger(__name__)

#: After a few lines in a row, each subject gets one line in this many seconds.
LOG_INTERVAL_S = 60.0
LOG_BURST = 5


class ChangeLog:
    """Logs one subject when it has changed. What changed while it had to keep quiet is logged later."""

    def __init__(self, usual: str = "") -> None:
        self._logged = usual
        self._free_at = -math.inf

    def update(self, now: float, line: str) -> None:
        if line != self._logged and now >= self._free_at - (LOG_BURST - 1) * LOG_INTERVAL_S:
            self._logged, self._free_at = line, max(self._free_at, now) + LOG_INTERVAL_S
            log.info("%s", line)


class HealthReporter:
    """Gathers what the shell knows about itself."""

    def __init__(self, analyser: Analyser, microphone: Microphone) -> None:
        self._analyser, self._microphone = analyser, microphone
        self._bundle = analyser.bundle.identity
        self._seq = 0
        self._lag_s = 0.0
        self._microphone_log, self._load_log = ChangeLog(), ChangeLog(_describe_load([]))

    def note_lag(self, lag_s: float) -> None:
        self._lag_s = max(self._lag_s, lag_s)

    def report(self, now: float, shed: list[Shed]) -> Health:
        analyser, microphone = self._analyser, self._microphone
        recogniser = analyser.recogniser.status if analyser.recogniser else "off"
        status: MicrophoneStatus = (
            "silent" if microphone.status == "ok" and analyser.monitor.muted else microphone.status
        )
        faults = {
            "microphone": status != "ok",
            "words": analyser.config.words.enabled and recogniser != "ok",
            "recording": analyser.config.record.folder and not analyser.recording,
            "profile": analyser.profile and analyser.profile.problem,
        }
        degraded = [name for name, faulty in faults.items() if faulty]
        degraded += [work for work in shed if work not in degraded]
        degraded += [f"expert:{name}" for name in analyser.monitor.absent_experts]
        level_db, clipped = microphone.meter.read()
        health = Health(
            seq=self._seq,
            t=round(analyser.monitor.t, 3),
            microphone=status,
            level_db=level_db,
            clipped=clipped,
            samples_lost=microphone.samples_lost,
            lag_s=round(self._lag_s, 3),
            recogniser=recogniser,
            bundle=self._bundle,
            recording=analyser.recording,
            shed=shed,
            degraded=degraded,
        )
        self._seq, self._lag_s = self._seq + 1, 0.0
        if microphone.status != "starting":
            self._microphone_log.update(now, describe_microphone(microphone, muted=status == "silent"))
        self._load_log.update(now, _describe_load(shed))
        return health


def describe_microphone(microphone: Microphone, *, muted: bool = False) -> str:
    """The microphone's status in words."""
    name = repr(microphone.device) if microphone.device else "the microphone"
    match microphone.status:
        case "ok" if muted:
            return f"{name} delivers digital silence; unmute it or choose another"
        case "ok" if not microphone.meter.sounded:
            return f"{name} delivers digital silence so far; unless it has a noise gate, unmute it or choose another"
        case "ok":
            return f"listening to {name}"
        case "absent":
            return microphone.problem or f"{name} is gone; waiting for it"
        case _:
            return f"{name} delivers no audio; waiting for it"


def _describe_load(shed: list[Shed]) -> str:
    return f"short of CPU: giving up {', '.join(shed).replace('_', ' ')}" if shed else "enough CPU again"
