"""The driver's state and alerts, from final estimates."""

import math
from collections.abc import Sequence

from carmood.config import DriverSettings
from carmood.driver.alerts import Ids, Watch
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.messages import Alert, Ended, Estimate, Probabilities, Reason, State, Status

#: What an estimate weighs, by its reason. Low confidence is already in calibrated probabilities. Shouting is what
#: clips a microphone, so clipped speech cannot be ignored.
WEIGHTS: dict[Reason | None, float] = {None: 1.0, "low_confidence": 1.0, "clipped": 0.5, "too_short": 0, "too_noisy": 0}
#: A shorter utterance weighs less, in proportion.
FULL_WEIGHT_S = 1.0
#: The weight of "any emotion" in the state, which keeps thin evidence from looking sure.
PRIOR_WEIGHT = 0.25
#: The share of its weight that earlier evidence keeps at each utterance, so that the state follows fast talk too.
CARRY = 0.7
#: The state names an emotion from this probability on.
NAMING_PROBABILITY = 0.5
_ENDS_ALERTS: dict[Status | None, Ended] = {"no_microphone": "fault", "stopping": "shutdown"}


class Driver:
    """Accumulates evidence. It knows time only from the `t` that it is given."""

    def __init__(self, classes: Sequence[str], settings: DriverSettings) -> None:
        # The default kinds need not suit a user's own classes, but a kind that was asked for must.
        asked = () if settings.alerts == DriverSettings().alerts else settings.alerts
        if unknown := sorted({*asked, *(settings.rules.keys() - EMOTIONS)} - {*classes}):
            raise CarmoodError(f"[driver] names the alert `{unknown[0]}`, but the bundle knows {', '.join(classes)}")
        self._classes = tuple(classes)
        self._settings = settings
        ids = Ids()
        self._watches = [
            Watch(kind, settings.rule(kind), 1 / len(classes), ids) for kind in classes if kind in settings.alerts
        ]
        self._evidence = dict.fromkeys(classes, 0.0)
        self._evidence_t: float | None = None
        #: Emotion -> when a sure estimate last named it.
        self._named_t: dict[str, float] = {}
        #: The too-noisy estimates since the last evidence, and the time of the newest.
        self._noisy = 0
        self._noisy_t = -math.inf

    @property
    def alerting(self) -> bool:
        return any(watch.active for watch in self._watches)

    def observe(self, estimate: Estimate) -> list[Alert]:
        """Take a final estimate, sure or not."""
        t = estimate.t
        alerts = self._expire(t)
        if estimate.reason == "too_noisy":
            self._noisy, self._noisy_t = self._noisy + 1, t
        weight = WEIGHTS[estimate.reason] * min((estimate.end - estimate.start) / FULL_WEIGHT_S, 1.0)
        if weight <= 0:
            return alerts
        decay = 0.5 ** (self._age(t) / self._settings.half_life_s) if self._fresh(t) else 0.0
        for name, probability in estimate.probabilities.items():
            self._evidence[name] = self._evidence[name] * decay * CARRY + weight * probability
        self._evidence_t, self._noisy = t, 0
        if estimate.emotion:
            self._named_t[estimate.emotion] = t
        for watch in self._watches:
            alerts += watch.observe(t, estimate.probabilities[watch.kind], weight, decay)
        return alerts

    def report(self, t: float, blocked: Status | None) -> list[Alert | State]:
        """The alerts that end now, then the state. `blocked` is why the monitor cannot listen, if it cannot."""
        alerts = self.forget(t, _ENDS_ALERTS[blocked]) if blocked in _ENDS_ALERTS else self._expire(t)
        status = blocked or self._status(t)
        probabilities = self._probabilities() if status == "ok" else None
        state = State(
            t=t,
            valid=status == "ok",
            status=status,
            emotion=self._emotion(t, probabilities) if probabilities else None,
            probabilities=probabilities,
            age_s=None if self._evidence_t is None else round(self._age(t), 3),
            alerts=[watch.active for watch in self._watches if watch.active],
            alert_kinds=[watch.kind for watch in self._watches],
        )
        return [*alerts, state]

    def forget(self, t: float, ended: Ended) -> list[Alert]:
        """Drop all evidence and end the alerts."""
        self._evidence_t, self._noisy = None, 0
        self._named_t.clear()
        return self._end_alerts(t, ended)

    def _end_alerts(self, t: float, ended: Ended) -> list[Alert]:
        return [alert for watch in self._watches for alert in watch.end(t, ended)]

    def _expire(self, t: float) -> list[Alert]:
        return [] if self._fresh(t) else self._end_alerts(t, "expired")

    def _age(self, t: float) -> float:
        return math.inf if self._evidence_t is None else max(t - self._evidence_t, 0.0)

    def _fresh(self, t: float) -> bool:
        return self._age(t) <= self._settings.stale_s

    def _status(self, t: float) -> Status:
        # One drowned utterance does not void fresh evidence; two in a row show that the driver cannot be heard.
        if self._noisy >= (2 if self._fresh(t) else 1) and t - self._noisy_t <= self._settings.stale_s:
            return "too_noisy"
        if self._evidence_t is None:
            return "no_evidence"
        return "ok" if self._fresh(t) else "stale"

    def _probabilities(self) -> Probabilities:
        total = sum(self._evidence.values()) + PRIOR_WEIGHT
        prior = PRIOR_WEIGHT / len(self._classes)
        return {name: round((weight + prior) / total, 4) for name, weight in self._evidence.items()}

    def _emotion(self, t: float, probabilities: Probabilities) -> str | None:
        likeliest = max(probabilities, key=probabilities.__getitem__)
        named_lately = t - self._named_t.get(likeliest, -math.inf) <= self._settings.stale_s
        return likeliest if named_lately and probabilities[likeliest] >= NAMING_PROBABILITY else None
