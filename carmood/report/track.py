"""What the page needs of a drive, gathered while it plays."""

import io

import numpy as np
import soundfile

from carmood.drives.outcome import Outcome
from carmood.drives.player import Audio, Played
from carmood.errors import CarmoodError
from carmood.messages import Attribution, State
from carmood.sound import RATE
from carmood.timeline import STATE_PERIOD

#: Samples in each point of the level curve.
LEVEL_STEP = RATE // 10
QUIETEST_DB = -100
#: About 17 MB an hour, and a browser holds the whole page in memory.
MAX_AUDIO_HOURS = 12
STATE_S = STATE_PERIOD / RATE


class Track:
    def __init__(self, start: float, *, audio_limit: int | None) -> None:
        """`start` is the stream time at which the file begins. `audio_limit` is in samples; None keeps no audio."""
        self.start = start
        self.samples = 0
        self.outcome = Outcome()
        #: (stream time, seconds of audio before it) wherever the audio begins or resumes after a gap.
        self.stretches: list[tuple[float, float]] = []
        #: (stream time, what is shown, whether that is valid) at each change: an emotion, `unsure`, a status or `gap`.
        self.states: list[tuple[float, str, bool]] = []
        self.attributions: list[tuple[float, Attribution]] = []
        #: dB above the quietest.
        self.levels = bytearray()
        self._rest = np.zeros(0, np.float32)
        self._audio_limit, self._ogg = audio_limit, io.BytesIO()
        self._encoder: soundfile.SoundFile | None = None

    def add(self, item: Played) -> None:
        if isinstance(item, Audio):
            self._add_audio(item)
        else:
            if isinstance(item, State):
                self._add_state(item)
            self.outcome.add(item)

    def audio(self) -> bytes:
        """Ogg Vorbis, without the gaps. The track takes no more after this."""
        if self._encoder is not None:
            self._encoder.close()
        return self._ogg.getvalue()

    def _add_state(self, state: State) -> None:
        # A state speaks only until the next is due. None comes during a suspend.
        due = max(self.outcome.end, self.start) + STATE_S
        if state.t > due + STATE_S:
            self.states.append((due, "gap", False))
        shown = (state.emotion or "unsure") if state.valid else state.status
        if not self.states or self.states[-1][1:] != (shown, state.valid):
            self.states.append((state.t, shown, state.valid))
        if not self.attributions or self.attributions[-1][1] != state.attribution:
            self.attributions.append((state.t, state.attribution))

    def _add_audio(self, audio: Audio) -> None:
        heard_s = self.samples / RATE
        t, offset = self.stretches[-1] if self.stretches else (-np.inf, 0.0)
        if audio.t - t > heard_s - offset + 0.05:
            self.stretches.append((audio.t, heard_s))
        self.samples += len(audio.samples)
        samples = np.concatenate([self._rest, audio.samples])
        whole = len(samples) // LEVEL_STEP * LEVEL_STEP
        self._rest = samples[whole:]
        power = np.square(samples[:whole]).reshape(-1, LEVEL_STEP).mean(axis=1)
        self.levels += np.rint(10 * np.log10(power + 1e-12) - QUIETEST_DB).clip(0, 255).astype(np.uint8).tobytes()
        if self._audio_limit is not None and self.samples:
            if self.samples > self._audio_limit:
                raise CarmoodError(f"a report holds at most {MAX_AUDIO_HOURS} hours of audio; make several")
            if self._encoder is None:
                # At the same size, Opus takes twenty times as long, which is most of a report's time.
                self._encoder = soundfile.SoundFile(
                    self._ogg, "w", RATE, 1, "VORBIS", format="OGG", compression_level=0.9
                )
            # libvorbis puts a whole block on the stack, and crashes on minutes of audio.
            for start in range(0, len(audio.samples), 4 * RATE):
                self._encoder.write(audio.samples[start : start + 4 * RATE].clip(-1, 1))
