"""Hearing: steps of sound become utterances, and each utterance becomes observations."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypedDict

import msgspec

from carmood.events import Voice, Words
from carmood.fusion.verdict import flaw
from carmood.messages import Speaker
from carmood.observations import Burst, Observation, Retraction, SetAside, Speech
from carmood.sound import RATE
from carmood.sound.cutter import PAUSE, Cutter, CutterState, seconds
from carmood.sound.detector import STEP
from carmood.sound.quality import clipped_share, levels_db, snr_db
from carmood.sound.steps import Step, join_cues, join_mel, join_raw, join_samples
from carmood.speakers.place import Place
from carmood.speakers.voices import Voiceprint, Voices
from carmood.voice.expert import NoSpeech
from carmood.voice.panel import Consultation, Panel
from carmood.words.listener import Listener

#: Lengths of an utterance, in steps, that are due an early estimate. At the first, an outburst is looked for too.
#: They are whole chunks of the trunk, so that nothing is encoded twice.
EARLY_STEPS = (48, 96, 192)
#: The speaker's place is checked, and the listener is given audio, once in this many steps.
CHECK_STEPS = 5
#: Answers that may be given ahead of their questions.
MAX_GIVEN = 32

#: An observation, or an answer that it rests on and that a recording must keep to give it again.
Finding = Observation | Words | Voice
Seat = Literal["driver", "position", "loudspeaker", "unknown"]


class HearingState(msgspec.Struct):
    """Between two utterances."""

    cutter: CutterState = msgspec.field(default_factory=CutterState)
    utterances: int = 0
    early_estimates: bool = True
    recognition: bool = True


class _Span(TypedDict):
    utterance: int
    start: float
    end: float


@dataclass
class _Turn:
    """What is kept while an utterance is open."""

    number: int
    listener: Listener | None
    consultation: Consultation
    seat: Seat = "unknown"
    #: The steps at the last check, and those that the listener has been given.
    checked: int = 0
    passed_on: int = 0
    early_due: list[int] = field(default_factory=lambda: list(EARLY_STEPS))
    announced: bool = False
    outbursts: set[str] = field(default_factory=set)


class Hearing:
    """It is told the time, in samples, at the end of each step. Other people's speech reaches no expert."""

    def __init__(self, panel: Panel, voices: Voices, listener: Listener | None, state: HearingState | None) -> None:
        self._panel, self._voices, self._listener = panel, voices, listener
        self._state = state or HearingState()
        self._cutter = Cutter(self._state.cutter)
        self._turn: _Turn | None = None
        self._given: list[Words | Voice] = []
        #: Without voiceprints, all speech is one voice.
        self.voiceprints = True

    @property
    def state(self) -> HearingState:
        self._state.cutter = self._cutter.state
        return self._state

    @property
    def speaking(self) -> bool:
        return self._turn is not None

    @property
    def unhurried(self) -> bool:
        """Whether the open utterance can neither fall silent nor be due an early estimate within `PAUSE` steps."""
        turn, cutter = self._turn, self._cutter
        if turn is None or cutter.state.pause:
            return False
        return not turn.early_due or cutter.length + PAUSE <= turn.early_due[0]

    def give(self, answer: Words | Voice) -> None:
        """Have this answer used, when its utterance comes to it, in place of the listener's or the voices'."""
        self._given = [*self._given[1 - MAX_GIVEN :], answer]

    def follow(self, step: Step, now: int, place: Place) -> Iterator[Finding]:
        cutter = self._cutter
        ended = cutter.ends_with(step)
        if self._turn is None and cutter.long_enough:
            listener = self._listener if self._state.recognition else None
            self._turn = _Turn(self._state.utterances, listener, self._panel.begin())
            self._state.utterances += 1
        if (turn := self._turn) is None:
            if ended:
                cutter.clear()
            return
        steps = cutter.state.steps
        if ended or len(steps) - turn.checked >= CHECK_STEPS:
            turn.checked = len(steps)
            if steps[0].piece.cues.size:
                cues = join_cues(steps)
                if (at := place.change(*cues)) and 0 < at < len(steps):
                    yield from self._change_speaker(turn, at, now, place)
                    return
                turn.seat = place.whose(*cues)
            else:
                # With no place to check, keep time with the listener's blocks, so that none waits for the next check.
                turn.checked -= len(steps) % CHECK_STEPS
            if turn.seat == "driver" or (turn.seat == "unknown" and not place.known):
                self._pass_on(turn)
        if ended:
            yield from self.close(now, place)
        elif turn.early_due and cutter.length >= turn.early_due[0] and not cutter.state.pause:
            first = turn.early_due.pop(0) == EARLY_STEPS[0]
            if self._state.early_estimates or (first and self._panel.knows_outbursts):
                turn.announced |= yield from self._observe(turn, now, final=False, outbursts=first)

    def close(self, now: int, place: Place) -> Iterator[Finding]:
        """End the utterance, if one is open."""
        turn, self._turn = self._turn, None
        if turn:
            steps = self._cutter.state.steps
            if steps[0].piece.cues.size:
                turn.seat = place.whose(*(cues := join_cues(steps)))
                place.learn(*cues)
            if turn.seat in ("driver", "unknown"):
                self._pass_on(turn)
            if turn.listener and turn.passed_on:
                turn.listener.end(turn.number)
            if not (yield from self._observe(turn, now, final=True, outbursts=True)) and turn.announced:
                yield Retraction(**self._span(turn, now), snr_db=snr_db(join_mel(steps)))
        self._cutter.clear()

    def _change_speaker(self, turn: _Turn, at: int, now: int, place: Place) -> Iterator[Finding]:
        rest = self._cutter.split(at)
        turn.consultation = self._panel.begin()
        now -= len(rest) * STEP
        yield from self.close(now, place)
        for count, step in enumerate(rest, 1):
            yield from self.follow(step, now + count * STEP, place)

    def _pass_on(self, turn: _Turn) -> None:
        steps = self._cutter.state.steps
        if turn.listener and (fresh := steps[turn.passed_on :]):
            turn.listener.hear(turn.number, join_samples(fresh))
            turn.passed_on = len(steps)

    def _observe(self, turn: _Turn, now: int, *, final: bool, outbursts: bool) -> Generator[Finding, None, bool]:
        """Where is it from, what sound is it, whose voice, and what do the experts say? True if they were heard."""
        span, cutter = self._span(turn, now), self._cutter
        if turn.seat == "position" or turn.seat == "loudspeaker":
            yield from [SetAside(**span, why=turn.seat)] * final
            return False
        seat: Speaker = turn.seat
        utterance = cutter.utterance()
        kind, probability, vector = turn.consultation.impression(utterance)
        if (kind == "scream" or kind == "laughter") and outbursts and kind not in turn.outbursts:
            turn.outbursts.add(kind)
            yield Burst(**span, kind=kind, probability=probability, speaker=seat)
        if kind == "song" and final:
            yield SetAside(**span, why="song")
        if kind != "speech" or not (final or self._state.early_estimates):
            return False

        blank = Voice(turn.number, cutter.length, final)
        voiceprint = Voiceprint(vector(), utterance.seconds) if vector and self.voiceprints else None
        yield (voice := self._given_voice(blank) or self._voices.whose(blank, now / RATE, voiceprint, seat))
        if voice.whose == "other":
            yield from [SetAside(**span, why="voice")] * final
            return False
        if isinstance(votes := turn.consultation.votes(utterance), NoSpeech):
            return False
        words = None
        if final:
            yield (words := self._words(turn))
        snr = snr_db(join_mel(cutter.state.steps))
        reason = flaw(seconds(cutter.length), snr, clipped_share(join_raw(cutter.state.steps)))
        levels = levels_db(utterance.mel)
        yield Speech(**span, voice=voice, votes=votes, words=words, snr_db=snr, levels=levels, flaw=reason)
        return True

    def _given_voice(self, blank: Voice) -> Voice | None:
        return next((each for each in self._given if isinstance(each, Voice) and each.asked == blank.asked), None)

    def _words(self, turn: _Turn) -> Words:
        given = (each for each in reversed(self._given) if isinstance(each, Words) and each.utterance == turn.number)
        return next(given, None) or (turn.listener.words(turn.number) if turn.listener else Words(turn.number, "off"))

    def _span(self, turn: _Turn, now: int) -> _Span:
        start = now - len(self._cutter.state.steps) * STEP
        return {"utterance": turn.number, "start": start / RATE, "end": (start + self._cutter.length * STEP) / RATE}
