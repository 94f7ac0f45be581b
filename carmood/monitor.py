"""The core: samples and events in, messages out. It knows no socket, device, process or wall clock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from carmood.bundle import Bundle
from carmood.classifiers.mlp import log_softmax
from carmood.config import Config
from carmood.driver.baseline import Baseline
from carmood.driver.state import Driver
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.events import Event, Gap, Hold, Release, Reset, Words
from carmood.fusion.verdict import flaw, judge, named
from carmood.fusion.voice import fuse_voice
from carmood.fusion.words import fuse
from carmood.messages import Alert, Estimate, Message, Status
from carmood.sound import RATE
from carmood.sound.cutter import Cutter, Step, Stepper, join, join_raw, seconds
from carmood.sound.detector import STEP
from carmood.sound.frames import Framer
from carmood.sound.quality import clipped_share, snr_db
from carmood.sound.utterance import Utterance
from carmood.sources.convert import as_float
from carmood.voice.expert import Scorer
from carmood.voice.panel import Scores, panel_of
from carmood.words.listener import Listener

#: Samples between states.
STATE_PERIOD = RATE // 2
#: After this long without audio, somebody else may be driving.
LONG_GAP_S = 120
#: Lengths of an utterance, in steps, that are due an early estimate. Each costs a pass over all of it so far.
EARLY_STEPS = (48, 110, 200)
#: Steps handed to the listener at a time.
HEAR_STEPS = 5
#: The baseline learns nothing from noisier speech.
BASELINE_MIN_SNR_DB = 3.0


@dataclass
class _Turn:
    """What the monitor keeps while an utterance is open."""

    number: int
    listener: Listener | None
    scorers: dict[str, Scorer]
    #: The words event, if it was given ahead of the utterance's end.
    words: Words | None = None
    heard_steps: int = 0
    early_due: list[int] = field(default_factory=lambda: list(EARLY_STEPS))
    announced: bool = False


class Monitor:
    """The same audio and events give the same messages, however they are chunked."""

    def __init__(
        self,
        bundle: Bundle,
        config: Config = Config(),  # noqa: B008 (frozen)
        *,
        listener: Listener | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        self.bundle = bundle
        #: Both may be changed at any time to shed work. A new listener starts with the next utterance.
        self.listener = listener
        self.early_estimates = True
        self.baseline = baseline
        self._panel = panel_of(bundle)
        self._driver = Driver(bundle.classes, config.driver)
        self._stepper = Stepper(bundle.parts["detector"])
        self._cutter = Cutter()
        self._turn: _Turn | None = None
        self._utterances = 0
        self._counts: Counter[str] = Counter()
        # Stream times, in samples.
        self._now = 0
        self._state_due = STATE_PERIOD
        self._held_until = 0
        self._missing = 0
        self._deaf = False

    @property
    def t(self) -> float:
        """The stream time in seconds, gaps included."""
        return self._now / RATE

    @property
    def speaking(self) -> bool:
        return self._turn is not None

    @property
    def absent_experts(self) -> list[str]:
        return self._panel.absent

    def push(self, samples: np.ndarray) -> list[Message]:
        """Take 16 kHz mono samples, float or int16."""
        messages: list[Message] = []
        for step in self._stepper(as_float(samples)):
            held = self._now < self._held_until
            self._now += STEP
            self._missing, self._deaf = 0, False
            if not held:
                messages += self._follow(step)
            if self._now >= self._state_due:
                messages += self._report()
        return self._numbered(messages)

    def handle(self, event: Event) -> list[Message]:
        """Take an event, at the present point of the stream."""
        messages: list[Message] = []
        if isinstance(event, Gap | Hold) and not 0 <= event.seconds < float("inf"):
            raise CarmoodError(f"{event} needs a finite number of seconds, 0 or more")
        blocked = self._blocked
        match event:
            case Words():
                if self._turn and self._turn.number == event.utterance:
                    self._turn.words = event
            case Gap():
                messages = self._bridge(event)
            case Hold():
                messages = self._close()
                self._held_until = self._now + round(event.seconds * RATE)
            case Release():
                self._held_until = 0
            case Reset():
                messages = [*self._close(), *self._driver.forget(self.t, "reset")]
                if self.baseline:
                    self.baseline.reset()
        if isinstance(event, Reset) or self._now >= self._state_due or self._blocked != blocked:
            messages += self._report()
        return self._numbered(messages)

    def finish(self) -> list[Message]:
        """The stream is over: end the utterance and the alerts, and say so."""
        messages = [*self._close(), *self._driver.forget(self.t, "shutdown"), *self._driver.report(self.t, "stopping")]
        return self._numbered(messages)

    def _follow(self, step: Step) -> list[Message]:
        cutter = self._cutter
        ended = cutter.ends_with(step)
        if self._turn is None and cutter.long_enough:
            self._turn = _Turn(self._utterances, self.listener, self._panel.begin())
            self._utterances += 1
        if ended:
            return self._close()
        if (turn := self._turn) is None:
            return []
        if len(cutter.steps) - turn.heard_steps >= HEAR_STEPS:
            self._pass_on(turn)
        if turn.early_due and cutter.length >= turn.early_due[0] and not cutter.pause:
            del turn.early_due[0]
            if self.early_estimates and (scores := self._panel.score(cutter.utterance(), turn.scorers)):
                turn.announced = True
                return [self._estimate(turn, scores, None)[0]]
        return []

    def _pass_on(self, turn: _Turn) -> None:
        if turn.listener and (fresh := self._cutter.steps[turn.heard_steps :]):
            turn.listener.hear(turn.number, join(fresh).samples)
        turn.heard_steps = len(self._cutter.steps)

    def _close(self) -> list[Message]:
        """End the utterance, if one is open."""
        turn, self._turn = self._turn, None
        messages = self._conclude(turn) if turn else []
        self._cutter.clear()
        return messages

    def _conclude(self, turn: _Turn) -> list[Message]:
        self._pass_on(turn)
        if turn.listener:
            turn.listener.end(turn.number)
        scores = self._panel.score(self._cutter.utterance(), turn.scorers)
        if scores is None:
            # It was no speech after all. An early estimate is taken back by a final one that favours nothing.
            return [self._estimate(turn, {}, Words(turn.number, "none"))[0]] if turn.announced else []
        words = turn.words or (turn.listener.words(turn.number) if turn.listener else Words(turn.number, "off"))
        estimate, voice = self._estimate(turn, scores, words)
        return [estimate, *absorb(self._driver, self.baseline, estimate, voice)]

    def _estimate(self, turn: _Turn, scores: Scores, words: Words | None) -> tuple[Estimate, np.ndarray]:
        """The estimate, final if `words` is given, and the voice's log-probabilities before the baseline."""
        classes, parts, cutter = self.bundle.classes, self.bundle.parts, self._cutter
        votes = {name: named(classes, np.exp(log_softmax(each))) for name, each in scores.items() if each is not None}
        voice = fused = log_softmax(np.zeros(len(classes)))
        if scores:
            voice = fuse_voice(parts["voice"], scores)
            fused = combine(self.bundle, self.baseline, voice, words.scores if words else None)
        votes["voice"] = named(classes, np.exp(voice))
        if words and words.scores:
            votes["words"] = named(EMOTIONS, np.array(words.scores))
        snr = snr_db(join(cutter.steps).mel)
        reason = flaw(seconds(cutter.length), snr, clipped_share(join_raw(cutter.steps)))
        verdict = judge(classes, np.exp(fused), reason)
        start = self._now - len(cutter.steps) * STEP
        estimate = Estimate(
            t=self.t,
            utterance=turn.number,
            start=start / RATE,
            end=(start + cutter.length * STEP) / RATE,
            final=words is not None,
            emotion=verdict.emotion,
            probabilities=verdict.probabilities,
            reason=verdict.reason,
            experts=votes,
            words=words.status if words else "pending",
            snr_db=round(snr, 1),
        )
        return estimate, voice

    def _bridge(self, gap: Gap) -> list[Message]:
        messages = self._close()
        lost = round(gap.seconds * RATE) + self._stepper.waiting
        self._stepper = Stepper(self.bundle.parts["detector"])
        self._now += lost
        self._missing += lost
        self._deaf = gap.cause == "no_microphone"
        if self._missing - lost < LONG_GAP_S * RATE <= self._missing:
            messages += self._driver.forget(self.t, "fault" if self._deaf else "reset")
            if self.baseline:
                self.baseline.wake()
        return messages

    @property
    def _blocked(self) -> Status | None:
        return "no_microphone" if self._deaf else "held" if self._now < self._held_until else None

    def _report(self) -> list[Message]:
        self._state_due = (self._now // STATE_PERIOD + 1) * STATE_PERIOD
        return [*self._driver.report(self.t, self._blocked)]

    def _numbered(self, messages: list[Message]) -> list[Message]:
        for message in messages:
            message.seq = self._counts[message.topic]
            self._counts[message.topic] += 1
        return messages


def combine(bundle: Bundle, baseline: Baseline | None, voice: np.ndarray, words: Sequence[float] | None) -> np.ndarray:
    """The log-probabilities of an estimate: the voice against its baseline, fused with the words."""
    return fuse(bundle.parts["fusion"], baseline.correct(voice) if baseline else voice, words)


def absorb(driver: Driver, baseline: Baseline | None, estimate: Estimate, voice: np.ndarray) -> list[Alert]:
    """Add a final estimate to the state and, if it is clear and no alert holds, to the baseline."""
    alerts = driver.observe(estimate)
    clear = estimate.reason in (None, "low_confidence") and estimate.snr_db >= BASELINE_MIN_SNR_DB
    if baseline and clear and not driver.alerting:
        baseline.learn(voice, estimate.end - estimate.start)
    return alerts


def warm_up(bundle: Bundle) -> None:
    """Load or compile every kernel and model now, so that the first utterance is not late."""
    time = np.arange(RATE) / RATE
    buzz = (0.1 * (time * 120 % 1 - 0.5) * np.sin(3 * np.pi * time) ** 2).astype(np.float32)
    Monitor(bundle).push(buzz)
    utterance = Utterance(*Framer()(buzz))
    for expert in panel_of(bundle).experts.values():
        expert.begin()(utterance.features(type(expert).extractor))
