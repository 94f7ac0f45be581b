"""Labelled utterances for the sounds head, cut from synthetic scenes about as the detector cuts."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from carmood.corpora.noise import Generator
from carmood.plumbing.progress import track
from carmood.sound import HOP
from carmood.sound.cutter import LEAD, TAIL
from carmood.sound.detector import STEP_FRAMES
from carmood.sound.frames import Framer, Frames
from carmood.sound.melody import melody_cues
from carmood.sound.runs import runs_of
from carmood.sound.utterance import Utterance
from carmood.training.sounds.material import Material
from carmood.training.sounds.scenes import NOBODY, Scene, scene
from carmood.voice.sounds import KINDS, Kind
from carmood.voice.trunk import CHUNK, Trunk

FRAMES = 400
SHORTEST = 40
#: The voice in the cabin, what plays behind it, and the share of such scenes.
PLAN: tuple[tuple[Kind | None, str, float], ...] = (
    ("speech", "nothing", 0.2),
    ("speech", "song", 0.10),
    ("speech", "music", 0.04),
    ("speech", "passing", 0.03),
    ("scream", "nothing", 0.09),
    ("scream", "song", 0.01),
    ("scream", "music", 0.01),
    ("laughter", "nothing", 0.045),
    ("laughter", "song", 0.005),
    ("other", "nothing", 0.2),
    ("other", "music", 0.01),
    ("song", "nothing", 0.04),
    (None, "song", 0.15),
    (None, "passing", 0.06),
    (None, "nothing", 0.01),
)


class Example(NamedTuple):
    #: (count, width) float16, and (count, CUES).
    tokens: np.ndarray
    cues: np.ndarray
    #: An index in KINDS.
    kind: int


def make_examples(material: Material, trunk: Trunk, *, scenes: int, seed: int) -> list[Example]:
    """Each utterance whole, and as it is when it is first asked about."""
    rng = np.random.default_rng(seed)
    examples = []
    for index in track(rng.choice(len(PLAN), scenes, p=[share for *_, share in PLAN]), "sounds: making scenes"):
        voice, behind, _ = PLAN[index]
        made = scene(rng, material, FRAMES, {voice: 1} if voice else {}, behind)
        frames = Framer()(made.samples)
        for start, end in islice(_spans(rng, made), 2):
            tokens = trunk(_piece(frames, start, end)).astype(np.float16)
            for stop in {min(start + CHUNK, end), end}:
                if (kind := _kind(made, start, stop)) is not None:
                    cues = melody_cues(_piece(frames, start, stop))
                    examples.append(Example(tokens[: len(cues)], cues, kind))
    return examples


def _spans(rng: Generator, made: Scene) -> Iterator[tuple[int, int]]:
    """The frames at which utterances start and end. Where nobody is heard, the detector may open anywhere."""
    heard = runs_of(made.voices != NOBODY)
    for start, end in heard:
        # The detector now and then opens late or closes early.
        if end - start > 60 and rng.random() < 0.2:
            length = rng.integers(50, end - start)
            start, end = (start, start + length) if rng.random() < 0.6 else (end - length, end)
        first = max(0, start - LEAD * STEP_FRAMES + int(rng.integers(-2, 10)))
        if (last := min(FRAMES, end + TAIL * STEP_FRAMES + int(rng.integers(14)))) - first >= SHORTEST:
            yield first, last
    while not len(heard):
        length = int(SHORTEST * 8 ** rng.random())
        yield (first := int(rng.integers(FRAMES - length))), first + length


def _piece(frames: Frames, start: int, end: int) -> Utterance:
    return Utterance(frames.samples[start * HOP : end * HOP], frames.mel[start:end], frames.energy[start:end])


def _kind(made: Scene, start: int, end: int) -> int | None:
    """None where a voice fills too little of the frames to be told, but more than nothing."""
    voices = made.voices[start:end]
    if not len(heard := voices[voices != NOBODY]):
        return KINDS.index("song" if made.song else "other")
    return int(heard[0]) if len(heard) >= 0.3 * len(voices) else None
