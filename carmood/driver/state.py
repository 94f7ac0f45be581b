"""The driver's state and alerts, from final estimates. Evidence belongs to a voice, and the most alarming one leads."""

import math
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import asdict, replace

from carmood.config import DriverSettings
from carmood.driver.alerts import Score, Watch
from carmood.driver.evidence import Evidence
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.events import DRIVER, Voice
from carmood.messages import ActiveAlert, Alert, Attribution, Ended, Estimate, Reason, State, Status

#: What an estimate weighs, by its reason. Low confidence is already in calibrated probabilities. Shouting is what
#: clips a microphone, so clipped speech cannot be ignored.
WEIGHTS: dict[Reason | None, float] = {None: 1.0, "low_confidence": 1.0, "clipped": 0.5, "too_short": 0, "too_noisy": 0}
#: A shorter utterance weighs less, in proportion.
FULL_WEIGHT_S = 1.0
#: A voice's scores are kept for this many times `stale_s`, since drivers speak seldom.
MEMORY = 4
#: The voices whose evidence is kept. Beyond that, the least alarming goes.
MAX_VOICES = 32
_ONLY_VOICE = Voice(0, 0, final=True)


class DriverState(msgspec.Struct):
    voices: dict[int, Evidence] = {}
    #: By kind.
    alerts: dict[str, ActiveAlert] = {}
    issued: int = 0
    #: When the newest evidence that counts came.
    evidence_t: float | None = None
    #: The too-noisy estimates since then, and the time of the newest.
    noisy: int = 0
    noisy_t: float = -math.inf


class Driver:
    """Accumulates evidence. It knows time only from the `t` that it is given."""

    def __init__(
        self,
        classes: Sequence[str],
        settings: DriverSettings,
        tuned: Mapping[str, Mapping[str, float]] = {},
        state: DriverState | None = None,
    ) -> None:
        """`tuned` holds the bundle's own rules."""
        # The default kinds need not suit a user's own classes, but a kind that was asked for must.
        asked = () if settings.alerts == DriverSettings().alerts else settings.alerts
        if unknown := sorted({*asked, *(settings.rules.keys() - EMOTIONS)} - {*classes}):
            raise CarmoodError(f"[driver] names the alert `{unknown[0]}`, but the bundle knows {', '.join(classes)}")
        self._classes, self._settings = tuple(classes), settings
        rules = {kind: settings.rule(kind, tuned.get(kind, {})) for kind in classes if kind in settings.alerts}
        self._watches = {kind: Watch(rule, 1 / len(classes)) for kind, rule in rules.items()}
        self.state = state or DriverState()

    def alerting(self, voice: int = DRIVER) -> bool:
        """Whether this voice gives cause for an alert."""
        return voice in self.state.voices and any(each.level for each in self.state.voices[voice].scores.values())

    def observe(self, estimate: Estimate, voice: Voice = _ONLY_VOICE) -> list[Alert]:
        """Take a final estimate, sure or not. A doubtful voice's does not count, unless that proves the driver's."""
        t, state, counts = estimate.t, self.state, voice.whose != "doubtful"
        alerts = self._expire(t)
        if estimate.reason == "too_noisy" and counts:
            state.noisy, state.noisy_t = state.noisy + 1, t
        weight = WEIGHTS[estimate.reason] * min((estimate.end - estimate.start) / FULL_WEIGHT_S, 1.0)
        if weight <= 0:
            return alerts
        # Calm speech may end an alert only where it is surely of the same person.
        sure = voice.whose == "driver" or voice.id == DRIVER or voice.id in voice.surely
        if not sure and self.alerting(voice.id) and not self._alarming(estimate):
            return alerts
        own = state.voices.setdefault(voice.id, Evidence())
        for kind, watch in self._watches.items():
            evidence, before = watch.evidence(estimate.probabilities[kind]), self._score(own, kind, t)
            if evidence > 0:
                # Anger changes a voice, so its first sentences may have gone to another.
                alike = [self._score(state.voices[id], kind, t).value for id in voice.perhaps if id in state.voices]
                before = replace(before, value=max([before.value, *alike]))
            own.scores[kind] = watch.add(before, evidence, weight)
            for other in (state.voices[id] for id in voice.surely if id != voice.id and id in state.voices):
                if evidence < 0 and kind in other.scores:
                    other.scores[kind] = watch.add(other.scores[kind], evidence, weight)
        own.add(estimate, weight, self._decay(own, t))
        own.t, own.counts = t, counts
        if counts:
            state.evidence_t, state.noisy = t, 0
        if len(state.voices) > MAX_VOICES:
            del state.voices[min(state.voices, key=lambda id: self._alarm(state.voices[id], t))]
        return alerts + self._publish(t, "recovered")

    def scream(self, t: float) -> None:
        """A scream has no voice to be told by, so it ends the calm of all who may be the driver."""
        state = self.state
        screamers = [each for each in state.voices.values() if each.counts and self._fresh(each.t, t)]
        for evidence in screamers or [state.voices.setdefault(DRIVER, Evidence())]:
            evidence.scream(self._classes, self._decay(evidence, t))
            evidence.scores = {kind: self._score(evidence, kind, t) for kind in evidence.scores}
            evidence.t, evidence.counts = t, True
        state.evidence_t, state.noisy = t, 0

    def report(self, t: float, blocked: Status | None, attribution: Attribution = "none") -> list[Alert | State]:
        """The alerts that end now, then the state. `blocked` is why the monitor cannot listen, if it cannot."""
        alerts = self._expire(t)
        status, newest = blocked or self._status(t), self.state.evidence_t
        state = State(
            t=t,
            valid=status == "ok",
            status=status,
            emotion=None,
            probabilities=None,
            age_s=None if newest is None else round(max(t - newest, 0.0), 3),
            alerts=[self.state.alerts[kind] for kind in self._watches if kind in self.state.alerts],
            alert_kinds=list(self._watches),
            attribution=attribution,
        )
        if state.valid:
            fresh = (each for each in self.state.voices.values() if each.counts and self._fresh(each.t, t))
            leading = max(fresh, key=lambda each: self._alarm(each, t))
            state.probabilities = leading.probabilities(self._classes)
            state.emotion = leading.emotion(state.probabilities, t - self._settings.stale_s)
            state.arousal = None if leading.arousal is None else round(leading.arousal, 3)
            state.age_s = round(max(t - leading.t, 0.0), 3)
        return [*alerts, state]

    def forget(self, t: float, ended: Ended) -> list[Alert]:
        """Drop all evidence and end the alerts."""
        self.state.voices, self.state.evidence_t, self.state.noisy = {}, None, 0
        return self._publish(t, ended)

    def keep_driver(self, t: float) -> list[Alert]:
        """The driver's voice is known from now on, so drop the evidence of all others."""
        own = self.state.voices.get(DRIVER)
        self.state.voices, self.state.evidence_t = ({DRIVER: own}, own.t) if own else ({}, None)
        return self._publish(t, "reset")

    def _alarming(self, estimate: Estimate) -> bool:
        return any(watch.evidence(estimate.probabilities[kind]) > 0 for kind, watch in self._watches.items())

    def _alarm(self, evidence: Evidence, t: float) -> tuple[bool, float, float]:
        """An order of voices: by their alerts, then by scores that are worth the name, then the newest."""
        scores = [(self._score(evidence, kind, t), watch.rule) for kind, watch in self._watches.items()]
        height = max((score.value / rule.notice for score, rule in scores if score.value >= rule.clear), default=0.0)
        return any(score.level for score, _ in scores), height, evidence.t

    def _score(self, evidence: Evidence, kind: str, t: float) -> Score:
        """A pause takes at most half of it, until it is forgotten: only calm speech says that anger has passed."""
        score, age = evidence.scores.get(kind, Score()), max(t - evidence.t, 0.0)
        kept = 0.5 ** min(age / self._settings.half_life_s, 1.0) if age <= MEMORY * self._settings.stale_s else 0.0
        return Score(score.value * kept, score.level)

    def _decay(self, evidence: Evidence, t: float) -> float:
        return 0.5 ** (max(t - evidence.t, 0.0) / self._settings.half_life_s) if self._fresh(evidence.t, t) else 0.0

    def _fresh(self, then: float | None, t: float) -> bool:
        return then is not None and t - then <= self._settings.stale_s

    def _expire(self, t: float) -> list[Alert]:
        voices = self.state.voices
        for id, evidence in list(voices.items()):
            if t - evidence.t > MEMORY * self._settings.stale_s:
                del voices[id]
            elif not self._fresh(evidence.t, t) and self.alerting(id):
                evidence.scores = {kind: Score(score.value) for kind, score in evidence.scores.items()}
        return self._publish(t, "expired")

    def _publish(self, t: float, ended: Ended) -> list[Alert]:
        """Bring each kind's alert to the highest level of any voice that counts."""
        state, changes = self.state, []
        for kind in self._watches:
            levels = {each.scores[kind].level for each in state.voices.values() if each.counts and kind in each.scores}
            active = state.alerts.get(kind)
            if not levels - {None}:
                if active:
                    changes.append(Alert(t=t, active=False, ended=ended, **asdict(state.alerts.pop(kind))))
                continue
            alert = active or ActiveAlert(id=state.issued, kind=kind, level="notice", since=t)
            state.alerts[kind] = replace(alert, level="warning" if "warning" in levels else "notice")
            state.issued += active is None
            if state.alerts[kind] != active:
                changes.append(Alert(t=t, active=True, **asdict(state.alerts[kind])))
        return changes

    def _status(self, t: float) -> Status:
        state = self.state
        fresh = any(each.counts and self._fresh(each.t, t) for each in state.voices.values())
        # One drowned utterance does not void fresh evidence; two in a row show that the driver cannot be heard.
        if state.noisy >= (2 if fresh else 1) and self._fresh(state.noisy_t, t):
            return "too_noisy"
        return "ok" if fresh else "no_evidence" if state.evidence_t is None else "stale"
