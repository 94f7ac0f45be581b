"""Judging: observations become messages. It needs no audio, so it is cheap to run again with other settings."""

import msgspec
import numpy as np

from carmood.bundle import Bundle
from carmood.config import DriverSettings
from carmood.driver.baseline import Baseline, Habit
from carmood.driver.state import Driver, DriverState
from carmood.emotions import EMOTIONS
from carmood.events import DRIVER, Voice
from carmood.fusion.verdict import judge, named
from carmood.fusion.words import fuse
from carmood.messages import Alert, Attribution, Ended, Estimate, Message, OtherSpeech, Outburst, State, Status
from carmood.observations import Burst, Observation, Retraction, SetAside, Speech
from carmood.speakers.voices import MAX_VOICES

#: The baseline learns nothing from noisier speech.
BASELINE_MIN_SNR_DB = 3.0


class Usual(msgspec.Struct):
    """How one voice usually sounds, and the seconds for which it has been heard."""

    habit: Habit
    seconds: float = 0.0


class JudgeState(msgspec.Struct):
    driver: DriverState = msgspec.field(default_factory=DriverState)
    #: By the voice's id, the one heard longest ago first.
    usual: dict[int, Usual] = {}
    #: Whether the driver's voice is known, and whether their seat is.
    enrolled: bool = False
    placed: bool = False


class Judge:
    def __init__(self, bundle: Bundle, settings: DriverSettings, state: JudgeState | None = None) -> None:
        self.state = state or JudgeState()
        self._bundle, self._adapts = bundle, settings.baseline
        self._baseline = Baseline(bundle)
        self._driver = Driver(bundle.classes, settings, bundle.manifest.alerts, self.state.driver)

    @property
    def attribution(self) -> Attribution:
        return "position" if self.state.placed else "voice" if self.state.enrolled else "none"

    @property
    def habit(self) -> Habit | None:
        """The driver's. Where nothing tells who that is, it is that of the voice that has talked most."""
        usual = self.state.usual
        if self.attribution != "none":
            return usual[DRIVER].habit if DRIVER in usual else None
        return max(usual.values(), key=lambda each: each.seconds).habit if usual else None

    def begin(self, habit: Habit | None, *, enrolled: bool) -> None:
        """Forget every voice, and start from what is known of the driver's."""
        self.state.usual = {DRIVER: Usual(habit)} if habit else {}
        self.state.enrolled = enrolled

    def __call__(self, t: float, observation: Observation) -> list[Message]:
        start, end = observation.start, observation.end
        match observation:
            case Speech():
                return self._speech(t, observation)
            case Retraction():
                return [self._retraction(t, observation)]
            case Burst(kind=kind, speaker=speaker):
                probability = round(observation.probability, 4)
                if kind == "scream":
                    self._driver.scream(t)
                return [Outburst(t=t, kind=kind, start=start, end=end, probability=probability, speaker=speaker)]
            case SetAside():
                return [OtherSpeech(t=t, start=start, end=end, why=observation.why)]

    def report(self, t: float, blocked: Status | None) -> list[Alert | State]:
        """The alerts that end now, then the state."""
        return self._driver.report(t, blocked, self.attribution)

    def forget(self, t: float, ended: Ended) -> list[Alert]:
        """Drop all evidence and end the alerts."""
        return self._driver.forget(t, ended)

    def _speech(self, t: float, speech: Speech) -> list[Message]:
        classes, voice, words = self._bundle.classes, speech.voice, speech.words
        usual = self._usual(voice)
        reading = self._baseline.read(speech.votes, usual.habit if self._adapts else None)
        fused = fuse(self._bundle.parts["fusion"], reading.anchored, words.scores if words else None)
        verdict = judge(classes, np.exp(fused), speech.flaw or ("low_confidence" if reading.unfamiliar else None))
        votes = {
            name: named(classes, np.exp(each)) for name, each in (reading.experts | {"voice": reading.voice}).items()
        }
        if words and words.scores:
            votes["words"] = named(EMOTIONS, np.array(words.scores))
        estimate = Estimate(
            t=t,
            utterance=speech.utterance,
            start=speech.start,
            end=speech.end,
            final=words is not None,
            **verdict._asdict(),
            experts=votes,
            words=words.status if words else "pending",
            snr_db=round(speech.snr_db, 1),
            speaker="driver" if voice.whose == "driver" else "unknown",
            arousal=None if reading.arousal is None else round(reading.arousal, 3),
        )
        if not estimate.final:
            return [estimate]
        evidence_of = Voice(voice.utterance, voice.steps, True, "driver") if voice.enrolment else voice
        alerts = self._driver.observe(estimate, evidence_of)
        self._learn(speech, usual, alerting=self._driver.alerting(evidence_of.id))
        if voice.enrolment == "done":
            self.state.usual, self.state.enrolled = {DRIVER: usual}, True
            alerts += self._driver.keep_driver(t)
        return [estimate, *alerts]

    def _usual(self, voice: Voice) -> Usual:
        """A new voice starts from the habit of one that it may be, since anger can make the driver sound new."""
        known = self.state.usual
        if voice.id in known:
            return known[voice.id]
        # The driver's own id holds a profile's habit. It goes to the first voice, or to any that may be theirs.
        stored = (DRIVER,) * (not voice.enrolment and (len(known) == 1 or self.attribution != "none"))
        alike = next((known[id] for id in (*voice.perhaps, *stored) if id in known), None)
        return Usual(alike.habit if alike else self._baseline.blank)

    def _learn(self, speech: Speech, usual: Usual, *, alerting: bool) -> None:
        seconds, calm, known = speech.end - speech.start, speech.voice.enrolment is not None, self.state.usual
        usual.seconds += seconds
        if self._adapts and not speech.flaw and (calm or (speech.snr_db >= BASELINE_MIN_SNR_DB and not alerting)):
            usual.habit = self._baseline.learn(usual.habit, speech.votes, seconds, calm=calm)
        known.pop(speech.voice.id, None)
        known[speech.voice.id] = usual
        if len(known) > MAX_VOICES + 2:
            main = max(known, key=lambda id: known[id].seconds)
            del known[next(id for id in known if id not in (DRIVER, main))]

    def _retraction(self, t: float, retraction: Retraction) -> Estimate:
        """It favours nothing, so a client that does not know `retracted` is not misled."""
        classes = self._bundle.classes
        even = named(classes, np.full(len(classes), 1 / len(classes)))
        return Estimate(
            t=t,
            utterance=retraction.utterance,
            start=retraction.start,
            end=retraction.end,
            final=True,
            emotion=None,
            probabilities=even,
            reason="low_confidence",
            experts={"voice": even},
            words="none",
            snr_db=round(retraction.snr_db, 1),
            retracted=True,
        )
