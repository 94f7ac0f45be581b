"""The core: samples and events in, messages out. It knows no socket, device, process or wall clock."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import assert_never

import msgspec
import numpy as np
from msgspec.structs import replace

from carmood import events
from carmood.bundle import Bundle
from carmood.channels.ears import Ears, EarsState, roles_for
from carmood.channels.microphones import Seating
from carmood.config import Config
from carmood.driver.profile import Known
from carmood.driver.state import DriverState
from carmood.errors import CarmoodError
from carmood.events import Event, Role, Voice, Words
from carmood.hearing import Finding, Hearing, HearingState
from carmood.judging import Judge
from carmood.messages import Channel, Enrolment, Message, State
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.sound.samples import as_block
from carmood.speakers.place import Place, PlaceState
from carmood.speakers.seating import found_seating, judged_channels, seated
from carmood.speakers.voices import ENROLMENT_WAIT_S, Voices, VoicesState
from carmood.timeline import STATE_PERIOD, Timeline
from carmood.voice.panel import panel_of
from carmood.words.listener import Listener


class MonitorState(msgspec.Struct):
    """All that a monitor remembers between two utterances, but for voiceprints, which are biometric."""

    roles: tuple[Role, ...]
    ears: EarsState | None = None
    place: PlaceState | None = None
    seating: Seating | None = None
    #: The stream time until which an enrolment waits for speech.
    enrolling_until: float = 0.0
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    hearing: HearingState | None = None
    driver: DriverState | None = None
    #: The next `seq` of each topic.
    counts: dict[str, int] = {}
    profiled: bool = False
    #: Whether the driver was chosen by name, and so stays the same through a reset.
    named: bool = False
    #: All that is to be stored: what was known at a reset, after which the voice may be someone else's.
    before_reset: Known | None = None


class Monitor:
    """The same audio and events give the same messages, however they are chunked."""

    def __init__(
        self,
        bundle: Bundle,
        config: Config = Config(),  # noqa: B008 (frozen)
        *,
        listener: Listener | None = None,
        known: Known | None = None,
        state: MonitorState | None = None,
    ) -> None:
        """`known` is given where the driver has a profile, and `state` to go on where another monitor stood."""
        self.bundle = bundle
        self._channel = config.audio.channel
        self._own = state or MonitorState(config.audio.roles, profiled=known is not None)
        self._time = self._own.timeline
        self._panel = panel_of(bundle)
        self._voices = Voices(self._panel.log_ratio, self._panel.thresholds)
        self._hearing = Hearing(self._panel, self._voices, listener, self._own.hearing)
        self._judge = Judge(bundle, config.driver, self._own.driver)
        self._driver = self._judge.driver
        self._ears = Ears(bundle.parts["detector"], self._own.roles, state=self._own.ears)
        self._place = Place(bundle.parts["seats"], self._ears.roles, self._own.place)
        #: The enrolments that have been completed.
        self.enrolments = 0
        self._enrolment: Enrolment | None = None
        if state is None:
            self._begin(known)

    @property
    def t(self) -> float:
        """The stream time in seconds, gaps included."""
        return self._time.t

    @property
    def speaking(self) -> bool:
        return self._hearing.speaking

    @property
    def unhurried(self) -> bool:
        """Whether somebody is speaking, and nothing about it will be due for the length of a pause."""
        return self._hearing.unhurried

    @property
    def muted(self) -> bool:
        """Whether the microphone has given nothing but digital silence for a long time."""
        return self._time.muted

    @property
    def holds(self) -> dict[str, float]:
        """The seconds that are left of each hold."""
        time = self._time
        return {name: (until - time.now) / RATE for name, until in time.holds.items() if until > time.now}

    @property
    def roles(self) -> tuple[Role, ...]:
        return self._own.roles

    @property
    def channels(self) -> list[Channel]:
        """Each channel's role as it is used, and whether it works."""
        return judged_channels(self._ears, self._place)

    @property
    def absent_experts(self) -> list[str]:
        return self._panel.absent

    @property
    def known(self) -> Known:
        """What has been learnt of the driver, up to the first reset, for their profile."""
        known = Known(self._driver.habit, self._voices.state.driver, self._driver.state.enrolled)
        return replace(self._own.before_reset or known, seating=self._own.seating)

    @property
    def enrolment(self) -> Enrolment | None:
        """The present driver's latest."""
        latest, under_way = self._enrolment, self._voices.state.enrolment
        if latest and latest.status == "listening" and not (under_way and self.t <= under_way.until):
            return replace(latest, status="failed")
        return latest

    @property
    def state(self) -> MonitorState:
        """It is whole only while nobody is `speaking`, and it changes with the next input."""
        own = self._own
        before_reset = own.before_reset and replace(own.before_reset, voiceprint=None)
        stages = {"ears": self._ears.state, "hearing": self._hearing.state, "driver": self._driver.state}
        return replace(own, **stages, place=self._place.state, before_reset=before_reset)

    def meet(self, known: Known | None, *, named: bool) -> None:
        """After `ChooseDriver`, start from the new driver's profile."""
        self._own.profiled, self._own.named, self._own.before_reset = known is not None, named, None
        self._begin(known)

    def skip_voiceprints(self) -> None:
        """Take all speech for one voice. Without a baseline, a profile or an enrolment, no estimate changes."""
        self._hearing.voiceprints = False

    def push(self, samples: np.ndarray) -> list[Message]:
        """Take 16 kHz samples, float or int16: mono, or (samples, channels)."""
        return [each for each in self.take(np.asarray(samples)) if isinstance(each, Message)]

    def handle(self, event: Event) -> list[Message]:
        """Take an event, at the present point of the stream."""
        return [each for each in self.take(event) if isinstance(each, Message)]

    def finish(self) -> list[Message]:
        """The stream is over: end the utterance and the alerts, and say so."""
        return self.handle(events.Finish())

    def take(self, item: np.ndarray | Event) -> list[Message | Finding]:
        """The messages that the next item of the stream leads to, each after the findings that it rests on."""
        results = list(self._listen(self.audible(item)) if isinstance(item, np.ndarray) else self._obey(item))
        for message in results:
            if isinstance(message, Message):
                message.seq = self._own.counts.get(message.topic, 0)
                self._own.counts[message.topic] = message.seq + 1
            if isinstance(message, State):
                message.holds = sorted(name for name, until in self._time.holds.items() if until > message.t * RATE)
        return results

    def audible(self, samples: np.ndarray) -> np.ndarray:
        """The next samples as the monitor takes them: float32 (samples, channels), and zero while they are held."""
        return self._time.blank(as_block(samples), self._ears.waiting)

    def _listen(self, block: np.ndarray) -> Iterator[Message | Finding]:
        """Echo, frames and detector; then whose voice, the experts and the words; then the judge and the state."""
        if block.shape[1] != self._ears.channels and len(block):
            yield from self._rewire(self._own.roles, block.shape[1])
        time, own = self._time, self._own
        # The end of an enrolment may wire the channels anew, so until then none is taken ahead of its time.
        stepwise = self.t < own.enrolling_until and self._place.state.misfits.size
        pieces = np.split(block, range(STEP, len(block), STEP)) if stepwise else [block]
        for step in chain.from_iterable(map(self._ears, pieces)):
            self._place.follow(step.piece.cues[step.position], enrolling=self.t < own.enrolling_until)
            self._driver.state.placed = self._place.known
            if time.step(step.energy):
                yield from self._judged(self._hearing.follow(step, time.now, self._place))
            if time.now >= time.state_due:
                yield from self._report()

    def _judged(self, findings: Iterable[Finding]) -> Iterator[Message | Finding]:
        for finding in findings:
            yield finding
            if not isinstance(finding, Words | Voice):
                yield from self._judge(self.t, finding)
            elif isinstance(finding, Voice) and finding.enrolment:
                self._note_enrolment(final=finding.final, done=finding.enrolment == "done")

    def _note_enrolment(self, *, final: bool, done: bool) -> None:
        voices = self._voices.state
        self._own.enrolling_until = 0.0 if done else self.t + ENROLMENT_WAIT_S
        if final:
            self._place.enrol()
        if done:
            self._seat(found_seating(self._own.roles, self._ears, self._place))
            self._own.before_reset, self._own.profiled = None, True
            self.enrolments += 1
        if self._enrolment and (heard := voices.driver if done else voices.enrolment and voices.enrolment.heard):
            self._enrolment = replace(self._enrolment, status="done" if done else "listening", heard_s=heard.seconds)

    def _obey(self, event: Event) -> Iterator[Message | Finding]:
        events.check(event)
        time, before = self._time, (self._time.blocked, self.holds.keys())
        match event:
            case Words() | Voice():
                self._hearing.give(event)
            case events.EarlyEstimates():
                self._hearing.state.early_estimates = event.on
            case events.Recognition():
                self._hearing.state.recognition = event.on
            case events.Roles():
                yield from self._rewire(event.roles, len(event.roles) or 1)
            case events.Gap():
                yield from self._bridge(event)
            case events.Hold():
                time.hold(event.name, event.seconds)
                yield from self._close()
            case events.Release():
                time.release(event.name)
            case events.Enrol():
                if self._panel.log_ratio is None:
                    raise CarmoodError(f"the bundle {self.bundle.identity} cannot tell voices apart; train it again")
                yield from self._close()
                self._voices.enrol(self.t, event.seconds)
                self._own.enrolling_until = self.t + ENROLMENT_WAIT_S
                self._place.state.enrolment = self._place.state.seat = None
                self._enrolment = Enrolment(status="listening", heard_s=0.0, wanted_s=event.seconds)
            case events.Reset() | events.ChooseDriver() | events.Forget():
                yield from (*self._close(), *self._driver.forget(self.t, "reset"))
                self._start_over(event)
                yield from self._report()
                return
            case events.Off():
                time.hold(events.OFF, events.MAX_SECONDS)
                yield from (*self._close(), *self._driver.forget(self.t, "reset"))
                self._voices.state.enrolment, self._own.enrolling_until = None, 0.0
            case events.On():
                time.release(events.OFF)
            case events.Record():
                yield from self._close()
            case events.Finish():
                yield from (*self._close(), *self._driver.forget(self.t, "shutdown"))
                yield from self._driver.report(self.t, "stopping")
                return
            case events.Mark():
                pass
            case _:
                assert_never(event)
        if time.now >= time.state_due or (time.blocked, self.holds.keys()) != before:
            yield from self._report()

    def _start_over(self, event: events.Reset | events.ChooseDriver | events.Forget) -> None:
        own, known, enrolment = self._own, self.known, self._voices.state.enrolment
        if isinstance(event, events.Reset):
            self._begin(known if known.enrolled or own.named else None)
            self._voices.state.enrolment = enrolment
            own.before_reset = own.before_reset if own.named else known
        else:
            self._begin(None)
            own.enrolling_until = 0.0
            own.before_reset, self._enrolment = Known() if isinstance(event, events.Forget) else known, None

    def _close(self) -> Iterator[Message | Finding]:
        return self._judged(self._hearing.close(self._time.now, self._place))

    def _begin(self, known: Known | None) -> None:
        known = known or Known()
        self._voices.state = VoicesState(known.voiceprint, last_id=self._voices.state.last_id)
        self._driver.begin(known.habit, enrolled=known.enrolled)
        self._seat(known.seating)

    def _seat(self, seating: Seating | None) -> None:
        """The wiring is the car's, so what is known of it stays when the driver changes."""
        self._own.seating = seating = seating or self._own.seating
        if seating and seating.given == self._own.roles:
            self._place = seated(seating, self._ears, self._place)
        self._driver.state.placed = self._place.known

    def _rewire(self, roles: tuple[Role, ...], channels: int) -> Iterator[Message | Finding]:
        ears = Ears(self.bundle.parts["detector"], roles_for(roles, channels, self._channel), channels)
        yield from self._close()
        self._time.now += self._ears.waiting
        self._own.roles, self._ears, self._place = roles, ears, Place(self._place.network, ears.roles)
        self._seat(None)

    def _bridge(self, gap: events.Gap) -> Iterator[Message | Finding]:
        yield from self._close()
        deaf = gap.cause == "no_microphone"
        long = self._time.skip(round(gap.seconds * RATE) + self._ears.interrupt(), deaf=deaf)
        if deaf or long:
            yield from self._driver.forget(self.t, "fault" if deaf else "reset")
        if long:
            # Start as a new process would: from the profile, or from nothing.
            self._begin(self.known if self._own.profiled else None)
            self._own.before_reset = None

    def _report(self) -> Iterator[Message]:
        time = self._time
        time.state_due = (time.now // STATE_PERIOD + 1) * STATE_PERIOD
        yield from self._driver.report(time.t, time.blocked)


def warm_up(bundle: Bundle, config: Config = Config()) -> None:  # noqa: B008 (frozen)
    """Load or compile every kernel and model now, so that the first utterance is not late."""
    time = np.arange(RATE) / RATE
    buzz = (0.1 * (time * 120 % 1 - 0.5) * np.sin(3 * np.pi * time) ** 2).astype(np.float32)
    channels = len(config.audio.roles) or 2
    Monitor(bundle, config).push(np.column_stack([np.roll(buzz, 3 * each) for each in range(channels)]))
    panel_of(bundle).warm_up(buzz)
