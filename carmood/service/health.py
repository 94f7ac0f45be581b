"""The `health` message, and a log of its changes that cannot flood."""

import logging
import math
from collections import defaultdict

from carmood.analyser import Analyser
from carmood.channels.advice import channel_faults
from carmood.messages import Enrolment, Health, MicrophoneStatus, Shed
from carmood.service.orders import SWITCHED_OFF
from carmood.sources.microphone import Microphone

log = logging.getLogger(__name__)

#: After a few lines in a row, each subject gets one line in this many seconds.
LOG_INTERVAL_S = 60.0
LOG_BURST = 5
ALL_WORK = "all channels work again"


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
        self._logs: defaultdict[str, ChangeLog] = defaultdict(ChangeLog)
        self._logs["load"] = ChangeLog(_describe_load([]))
        self._logs["channels"] = ChangeLog(ALL_WORK)

    def note_lag(self, lag_s: float) -> None:
        self._lag_s = max(self._lag_s, lag_s)

    def report(self, now: float, shed: list[Shed]) -> Health:
        analyser, microphone = self._analyser, self._microphone
        recogniser = analyser.recogniser.status if analyser.recogniser else "off"
        status: MicrophoneStatus = (
            "silent" if microphone.status == "ok" and analyser.monitor.muted else microphone.status
        )
        faults = {
            "microphone": status != "ok" and not analyser.off,
            "words": analyser.config.words.enabled and recogniser != "ok",
            "recording": analyser.wants_recording and not (analyser.recording or analyser.off),
            "profile": analyser.profile and analyser.profile.problem,
        }
        channels = analyser.monitor.channels if microphone.status == "ok" and not analyser.off else []
        failed = channel_faults(channels)
        degraded = [*(name for name, faulty in faults.items() if faulty), *failed]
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
            recording=bool(analyser.recording),
            shed=shed,
            degraded=degraded,
            off=analyser.off,
            driver=analyser.driver or None,
            enrolment=analyser.monitor.enrolment,
            channels=channels,
        )
        self._seq, self._lag_s = self._seq + 1, 0.0
        hearing = SWITCHED_OFF if health.off else describe_microphone(microphone, muted=status == "silent")
        lines = {
            "microphone": microphone.status != "starting" and hearing,
            "channels": bool(channels) and (", and ".join(failed.values()) or ALL_WORK),
            "load": _describe_load(shed),
            "enrolment": health.enrolment and _describe_enrolment(health.enrolment, analyser),
        }
        for subject, line in lines.items():
            if line:
                self._logs[subject].update(now, line)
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


def _describe_enrolment(enrolment: Enrolment, analyser: Analyser) -> str:
    """Progress is told by halves, so that the result is never kept waiting."""
    if enrolment.status == "listening":
        half = ", and has heard half of it" * (2 * enrolment.heard_s >= enrolment.wanted_s)
        return f"the enrolment needs {enrolment.wanted_s:g} s of speech{half}"
    if enrolment.status == "failed":
        return f"the enrolment failed after {enrolment.heard_s:.0f} s of speech, as no more came"
    kept = analyser.profile and not analyser.profile.problem
    return f"the enrolment is done, and {'is in the profile' if kept else 'lasts only until the monitor stops'}"


def _describe_load(shed: list[Shed]) -> str:
    return f"short of CPU: giving up {', '.join(shed).replace('_', ' ')}" if shed else "enough CPU again"
