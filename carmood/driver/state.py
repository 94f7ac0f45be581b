"""The driver's state and alerts, from final estimates. A mood belongs to a voice, and the most alarming one leads."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from carmood.bundle import Part
from carmood.config import DriverSettings
from carmood.driver.alerts import Score, Watch, kinds_of
from carmood.driver.mood import TRIP_WEIGHT, Habit, Heard, History, Mood, MoodModel
from carmood.emotions import AGITATION, EMOTIONS, NEUTRAL
from carmood.errors import CarmoodError
from carmood.events import DRIVER, Voice
from carmood.fusion.verdict import MIN_PROBABILITY
from carmood.messages import (
    ActiveAlert,
    Alert,
    Attribution,
    Ended,
    Estimate,
    Probabilities,
    Reason,
    Speaker,
    State,
    Status,
)

#: What an utterance weighs, by its flaw. Shouting is what clips a microphone, so clipped speech cannot be ignored.
WEIGHTS: dict[Reason | None, float] = {None: 1.0, "clipped": 0.5}
#: A shorter utterance weighs less, in proportion.
FULL_WEIGHT_S = 1.0
#: A voice's mood and scores are kept for this many times `stale_s`, since drivers speak seldom.
MEMORY = 4
#: The voices that are kept. Beyond that, the least alarming goes.
MAX_VOICES = 12
#: The share of its weight that earlier arousal keeps at each utterance.
CARRY = 0.7
#: The most evidence that a surely neutral utterance gives, however long the mood takes to follow.
CALMING = -0.5
#: What a scream may mean. It does not say which.
SCREAMED = ("anger", "fear", "surprise")
_ONLY_VOICE = Voice(0, 0, final=True)


def weight_of(seconds: float, flaw: Reason | None) -> float:
    return WEIGHTS.get(flaw, 0.0) * min(seconds / FULL_WEIGHT_S, 1.0)


def _alarming(evidence: dict[str, float]) -> bool:
    return any(each > 0 for each in evidence.values())


class Track(msgspec.Struct):
    """All that is known of one voice."""

    history: History
    seconds: float = 0.0
    #: When it was last heard, and whether that was surely the driver.
    t: float = -math.inf
    speaker: Speaker = "unknown"
    probabilities: Probabilities = {}
    #: Whether its last estimate was sure of something else than calm.
    stirred: bool = False
    arousal: float | None = None
    #: Kind of alert -> its score, as it stood at `t`.
    scores: dict[str, Score] = {}

    @property
    def alerting(self) -> bool:
        return any(score.level for score in self.scores.values())

    def calm_down(self) -> None:
        """Forget the mood, and keep the habit."""
        self.history, self.scores = History(self.history.habit), {}


class DriverState(msgspec.Struct):
    voices: dict[int, Track] = {}
    #: Whether the driver's voice is known, and whether their seat is.
    enrolled: bool = False
    placed: bool = False
    #: By kind.
    alerts: dict[str, ActiveAlert] = {}
    issued: int = 0
    #: When the newest evidence came.
    evidence_t: float | None = None
    #: The too-noisy estimates since then, and the time of the newest.
    noisy: int = 0
    noisy_t: float = -math.inf


class Driver:
    """Follows each voice's mood. It knows time only from the `t` that it is given."""

    def __init__(
        self,
        classes: Sequence[str],
        mood: Part,
        settings: DriverSettings,
        tuned: Mapping[str, Mapping[str, float]] = {},
        state: DriverState | None = None,
    ) -> None:
        """`tuned` holds the bundle's own rules."""
        # The default kinds need not suit a user's own classes, but a kind that was asked for must.
        asked = () if set(settings.alerts) <= set(DriverSettings().alerts) else settings.alerts
        kinds = kinds_of(classes)
        if unknown := sorted({*asked, *(settings.rules.keys() - {*EMOTIONS, AGITATION})} - {*kinds}):
            raise CarmoodError(f"[driver] names the alert `{unknown[0]}`, but the bundle knows {', '.join(kinds)}")
        self._classes, self._settings = tuple(classes), settings
        self.model = MoodModel(mood, classes.index(NEUTRAL) if NEUTRAL in classes else None, settings.half_life_s)
        self._watches = {
            kind: Watch(kind, settings.rule(kind, tuned.get(kind, {})), classes, bars)
            for kind, bars in zip(kinds, mood["bars"], strict=False)
            if kind in settings.alerts
        }
        self.state = state or DriverState()

    @property
    def attribution(self) -> Attribution:
        return "position" if self.state.placed else "voice" if self.state.enrolled else "none"

    @property
    def habit(self) -> Habit | None:
        """The driver's. Where nothing tells who that is, it is that of the voice that has talked most."""
        voices = self.state.voices
        main = max(voices, key=lambda id: voices[id].seconds, default=DRIVER) if self.attribution == "none" else DRIVER
        return voices[main].history.habit if main in voices else None

    def begin(self, habit: Habit | None, *, enrolled: bool) -> None:
        """Forget every voice, and start from what is known of the driver's."""
        self.state.voices, self.state.enrolled = {DRIVER: Track(History(habit))} if habit else {}, enrolled

    def estimate(self, voice: Voice, logs: np.ndarray, heard: Heard) -> np.ndarray:
        """An utterance's log-probabilities, against the habit of its voice."""
        return self.model.estimate(self._history(voice), logs, heard) if self._settings.baseline else logs

    def _history(self, voice: Voice) -> History:
        """A new voice goes on from one that it may be, since anger can make the driver sound new."""
        voices = self.state.voices
        # The driver's own id holds a profile's habit. It goes to the first voice, or to any that may be theirs.
        stored = (DRIVER,) * (not voice.enrolment and (len(voices) == 1 or self.attribution != "none"))
        known = next((voices[id] for id in (voice.id, *voice.perhaps, *stored) if id in voices), None)
        if known and known.seconds:
            return known.history
        habit = known.history.habit if known else Habit.blank(len(self._classes))
        return History(replace(habit, weight=min(habit.weight, TRIP_WEIGHT)))

    def observe(self, estimate: Estimate, heard: Heard, voice: Voice = _ONLY_VOICE) -> list[Alert]:
        """Take a final estimate, sure or not."""
        t, state, voices = estimate.t, self.state, self.state.voices
        alerts = self._expire(t)
        if estimate.reason == "too_noisy":
            state.noisy, state.noisy_t = state.noisy + 1, t
        if voice.enrolment:
            return alerts + self._enrol(estimate, heard, voice)
        if heard.weight <= 0:
            return alerts
        # Anger changes a voice, so one person's talk may be spread over several.
        alike = [voices[id] for id in (voice.id, *voice.perhaps) if id in voices]
        own = voices.get(voice.id) or Track(self._history(voice))
        newest = max((own, *alike), key=lambda each: each.t)
        for each in alike:
            if each is not newest and each.history.recent and not self._fresh(each.t, t):
                each.calm_down()
        calm, before = estimate.emotion == NEUTRAL, own
        mood, evidence = self._step(self._history(voice), heard)
        if newest is not own:
            followed = self._step(newest.history, heard)
            calmer = mood.history.calm < min(followed[0].history.calm, 0.5) and not own.alerting
            if calmer if calm else _alarming(followed[1]):
                (mood, evidence), before = followed, newest
        # Calm speech begins no alert, and may end one only where it is surely of the same person.
        sure = voice.whose == "driver" or voice.id == DRIVER or voice.id in voice.surely
        if own.alerting and not sure and (calm or not (estimate.emotion or _alarming(evidence))):
            return alerts
        for kind in self._watches:
            evidence[kind] = min(evidence[kind], CALMING) if calm else evidence[kind]
            score = self._score(own, kind, t)
            carried = self._score(before, kind, t).value * (evidence[kind] > 0)
            own.scores[kind] = replace(score, value=max(score.value, carried))
        self._take(own, mood, evidence, heard.weight)
        same = voice.perhaps if voice.whose == "driver" else voice.surely
        for other in (voices[id] for id in same if id != voice.id and id in voices):
            if other.history.recent and not _alarming(evidence):
                self._take(
                    other,
                    mood._replace(history=replace(mood.history, earlier=other.history.earlier)),
                    evidence,
                    heard.weight,
                )
        self._note(voice.id, own, estimate, heard.weight)
        return alerts + self._publish(t, "recovered")

    def _take(self, track: Track, mood: Mood, evidence: dict[str, float], weight: float) -> None:
        for kind, watch in self._watches.items():
            track.scores[kind] = watch.add(track.scores.get(kind, Score()), evidence[kind], weight)
        # While an alert holds, the state keeps showing the mood that gave cause for it.
        if not track.alerting or _alarming(evidence):
            track.probabilities = dict(zip(self._classes, np.exp(mood.logs).round(4).tolist(), strict=True))
        track.history = mood.history

    def scream(self, t: float, speaker: Speaker) -> None:
        """It ends the calm of all who may be the driver. Only the driver's own is evidence in itself."""
        state = self.state
        meant = [name for name in self._classes if name in SCREAMED] or [n for n in self._classes if n != NEUTRAL]
        if speaker == "driver":
            own = state.voices.setdefault(DRIVER, Track(self._history(_ONLY_VOICE)))
            own.scores = {kind: self._score(own, kind, t) for kind in own.scores}
            own.t, own.speaker, own.arousal, state.evidence_t, state.noisy = t, speaker, 1.0, t, 0
        for each in state.voices.values():
            if self._fresh(each.t, t) and not each.alerting:
                each.probabilities = {name: round((name in meant) / len(meant), 4) for name in self._classes}

    def report(self, t: float, blocked: Status | None) -> list[Alert | State]:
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
            attribution=self.attribution,
        )
        if state.valid:
            fresh = (each for each in self.state.voices.values() if self._fresh(each.t, t))
            leading = max(fresh, key=lambda each: self._alarm(each, t))
            state.probabilities, state.emotion = dict(leading.probabilities), self._emotion(leading)
            state.arousal = None if leading.arousal is None else round(leading.arousal, 3)
            state.age_s = round(max(t - leading.t, 0.0), 3)
        return [*alerts, state]

    def forget(self, t: float, ended: Ended) -> list[Alert]:
        """Drop all evidence and end the alerts. The habits stay."""
        state = self.state
        state.voices = {id: Track(History(each.history.habit), each.seconds) for id, each in state.voices.items()}
        state.evidence_t, state.noisy = None, 0
        return self._publish(t, ended)

    def _step(self, history: History, heard: Heard) -> tuple[Mood, dict[str, float]]:
        if self._settings.baseline:
            mood = self.model.step(history, heard)
        else:  # A profile's habit is neither used nor lost.
            mood = self.model.step(replace(history, earlier=Habit.blank(len(self._classes))), heard, learn=False)
            mood = mood._replace(history=replace(mood.history, earlier=history.earlier))
        return mood, {kind: float(watch.evidence(mood.logs)) for kind, watch in self._watches.items()}

    def _enrol(self, estimate: Estimate, heard: Heard, voice: Voice) -> list[Alert]:
        """This talk is known to be calm. When it is done, the evidence of all other voices goes."""
        own = self.state.voices.get(voice.id) or Track(self._history(voice))
        if heard.weight > 0:
            own.history = History(own.history.habit.joined(heard)) if NEUTRAL in self._classes else own.history
            own.probabilities = estimate.probabilities
            self._note(voice.id, own, estimate, heard.weight)
        if voice.enrolment != "done":
            return []
        self.state.voices, self.state.enrolled = {DRIVER: own}, True
        return self._publish(estimate.t, "reset")

    def _note(self, id: int, own: Track, estimate: Estimate, weight: float) -> None:
        t, state = estimate.t, self.state
        if estimate.arousal is not None:
            kept = (CARRY * 0.5 ** ((t - own.t) / self._settings.half_life_s)) ** weight
            own.arousal = estimate.arousal + (0.0 if own.arousal is None else kept * (own.arousal - estimate.arousal))
        own.t, own.speaker, own.stirred = t, estimate.speaker, estimate.emotion not in (None, NEUTRAL)
        own.seconds += estimate.end - estimate.start
        state.voices[id], state.evidence_t, state.noisy = own, t, 0
        if len(voices := state.voices) > MAX_VOICES:
            spare = voices.keys() - {DRIVER, id, max(voices, key=lambda id: voices[id].seconds)}
            del voices[min(sorted(spare), key=lambda id: self._alarm(voices[id], t))]

    def _emotion(self, track: Track) -> str | None:
        """That of an alert, or else the likeliest. It is never calm against an alert or the last estimate."""
        alerted = [kind for kind in self.state.alerts if kind in self._classes]
        likeliest = max(alerted or self._classes, key=track.probabilities.__getitem__)
        contradicted = likeliest == NEUTRAL and (track.stirred or self.state.alerts)
        return likeliest if alerted or (track.probabilities[likeliest] > MIN_PROBABILITY and not contradicted) else None

    def _alarm(self, track: Track, t: float) -> tuple[list[bool], float, float]:
        """An order of voices: by their alerts, then by scores that are worth the name, then the newest."""
        scores = [(self._score(track, kind, t), watch.rule) for kind, watch in self._watches.items()]
        height = max((score.value / rule.notice for score, rule in scores if score.value >= rule.clear), default=0.0)
        return [bool(score.level) for score, _ in scores], height, track.t

    def _score(self, track: Track, kind: str, t: float) -> Score:
        """A pause takes at most half of it, until it is forgotten: only calm speech says that anger has passed."""
        score, age = track.scores.get(kind, Score()), max(t - track.t, 0.0)
        kept = 0.5 ** min(age / self._settings.half_life_s, 1.0) if age <= MEMORY * self._settings.stale_s else 0.0
        return Score(score.value * kept, score.level)

    def _fresh(self, then: float | None, t: float) -> bool:
        return then is not None and t - then <= self._settings.stale_s

    def _expire(self, t: float) -> list[Alert]:
        for each in self.state.voices.values():
            if each.history.recent and t - each.t > MEMORY * self._settings.stale_s:
                each.calm_down()
            elif each.alerting and not self._fresh(each.t, t):
                each.scores = {kind: Score(score.value) for kind, score in each.scores.items()}
        return self._publish(t, "expired")

    def _publish(self, t: float, ended: Ended) -> list[Alert]:
        """Bring each kind's alert to the highest level of any voice. It is the driver's if any of them surely is."""
        state, changes = self.state, []
        for kind in self._watches:
            causes = [each for each in state.voices.values() if kind in each.scores and each.scores[kind].level]
            active = state.alerts.get(kind)
            if not causes:
                if active:
                    changes.append(Alert(t=t, active=False, ended=ended, **asdict(state.alerts.pop(kind))))
                continue
            alert = active or ActiveAlert(id=state.issued, kind=kind, level="notice", since=t)
            state.alerts[kind] = replace(
                alert,
                level="warning" if any(each.scores[kind].level == "warning" for each in causes) else "notice",
                speaker="driver" if any(each.speaker == "driver" for each in causes) else alert.speaker,
            )
            state.issued += active is None
            if state.alerts[kind] != active:
                changes.append(Alert(t=t, active=True, **asdict(state.alerts[kind])))
        return changes

    def _status(self, t: float) -> Status:
        state = self.state
        fresh = any(self._fresh(each.t, t) for each in state.voices.values())
        # One drowned utterance does not void fresh evidence; two in a row show that the driver cannot be heard.
        if state.noisy >= (2 if fresh else 1) and self._fresh(state.noisy_t, t):
            return "too_noisy"
        return "ok" if fresh else "no_evidence" if state.evidence_t is None else "stale"
