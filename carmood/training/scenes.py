"""The scenes that every part learns from: voices in a synthetic cabin, cut by the monitor's own detector and cutter."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.corpora.augment import SPEECH_RMS, Cabin, microphone, room, speech_frames
from carmood.corpora.front_ends import front_end
from carmood.corpora.noise import Generator, rms
from carmood.sound import HOP
from carmood.sound.cutter import cut
from carmood.sound.utterance import Utterance
from carmood.training.recipe import CabinRecipe, matching

NOBODY = -1
#: The share of an utterance that a voice must fill for the utterance to be that voice's.
FILLED = 0.3


class Line(NamedTuple):
    """One sound of a voice."""

    samples: np.ndarray
    #: The frames of silence before it.
    pause: int
    #: Its RMS over that of usual speech, and how much louder the noise is from its pause on.
    level_db: float
    road_db: float = 0.0


class Scene(NamedTuple):
    samples: np.ndarray
    #: (frames,) the index of the line that is heard, or NOBODY.
    lines: np.ndarray

    def line_in(self, start: int, frames: int) -> int | None:
        """The line that these frames hold, or NOBODY. None where it fills too little of them to be told."""
        heard = (lines := self.lines[start : start + frames])[lines != NOBODY]
        if not len(heard):
            return NOBODY
        counts = np.bincount(heard)
        return int(counts.argmax()) if counts.max() >= FILLED * frames else None


@cache
def cabin_of(recipe: CabinRecipe) -> Cabin:
    return Cabin(matching(recipe.steady), matching(recipe.passing))


def perform(
    rng: Generator,
    cabin: Cabin,
    lines: Sequence[Line],
    snr_db: float,
    behind: np.ndarray | None = None,
    *,
    harsh: bool = True,
) -> Scene:
    """The lines through one room and in one noise. A `harsh` car has a random microphone and front end too.

    `behind` is what else plays, where usual speech has an RMS of 1. It sets the scene's length.
    """
    frames = [line.pause + len(line.samples) // HOP for line in lines]
    ends = np.cumsum(frames)
    sound = np.zeros((ends[-1] + 30) * HOP, np.float32) if behind is None else behind.astype(np.float32)
    heard = np.full(len(sound) // HOP, NOBODY, np.int16)
    noise = cabin.steady(rng, len(sound)) * np.float32(10 ** (-snr_db / 20))
    gains = np.ones(len(heard), np.float32)
    for index, (line, end, length) in enumerate(zip(lines, ends, frames, strict=True)):
        gains[end - length :] = 10 ** (line.road_db / 20)
        start = end - length + line.pause
        if line.samples.any() and start < len(heard):
            speech = speech_frames(line.samples)[: len(heard) - start]
            gain = 10 ** (line.level_db / 20) / rms(line.samples)
            sound[start * HOP :][: len(speech) * HOP] += line.samples[: len(speech) * HOP] * np.float32(gain)
            heard[start : start + len(speech)][speech] = index
    sound = (room(rng, sound) + noise * np.repeat(gains, HOP)) * np.float32(SPEECH_RMS)
    return Scene(front_end(rng, microphone(rng, sound)) if harsh else sound.astype(np.float32), heard)


def spoken(rng: Generator, sounds: Sequence[np.ndarray]) -> list[Line]:
    """One after another. Shouting stands out from the noise, but the level alone must not give it away."""
    levels = 20 * np.log10([rms(sound) for sound in sounds])
    levels = (levels - np.median(levels)) * rng.uniform(0, 0.7) + rng.normal(0, 2, len(sounds))
    # A suppressor settles in the first pause.
    return list(map(Line, sounds, [150, *rng.integers(30, 70, len(sounds) - 1)], levels))


def heard_lines(scene: Scene, detector: Part) -> Iterator[tuple[int, Utterance]]:
    """The utterances that the monitor finds in the scene's lines, each with its line's index."""
    for start, utterance in cut(detector, scene.samples):
        if (index := scene.line_in(start, len(utterance.mel))) is not None and index != NOBODY:
            yield index, utterance
