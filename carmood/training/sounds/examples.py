"""Labelled utterances for the sounds head, cut from synthetic scenes by the detector that ships with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.plumbing.progress import track
from carmood.sound import HOP
from carmood.sound.cutter import Cutter
from carmood.sound.detector import STEP_FRAMES
from carmood.sound.frames import Framer, Frames
from carmood.sound.melody import melody_cues
from carmood.sound.steps import Stepper
from carmood.sound.utterance import Utterance
from carmood.training.sounds.material import Material
from carmood.training.sounds.scenes import NOBODY, Scene, scene
from carmood.voice.sounds import KINDS, Kind
from carmood.voice.trunk import CHUNK, Trunk

FRAMES = 450
#: The voice in the cabin, what plays behind it, and the share of such scenes.
PLAN: tuple[tuple[Kind | None, str, float], ...] = (
    ("speech", "nothing", 0.22),
    ("speech", "song", 0.10),
    ("speech", "music", 0.04),
    ("speech", "passing", 0.03),
    ("scream", "nothing", 0.09),
    ("scream", "song", 0.01),
    ("scream", "music", 0.01),
    ("laughter", "nothing", 0.045),
    ("laughter", "song", 0.005),
    ("other", "nothing", 0.16),
    ("other", "music", 0.01),
    ("song", "nothing", 0.04),
    (None, "song", 0.14),
    (None, "passing", 0.09),
    (None, "nothing", 0.01),
)


class Example(NamedTuple):
    #: (count, width) float16, and (count, CUES).
    tokens: np.ndarray
    cues: np.ndarray
    #: An index in KINDS.
    kind: int


def make_examples(material: Material, detector: Part, trunk: Trunk, *, scenes: int, seed: int) -> list[Example]:
    """Each utterance whole, and as it is when it is first asked about."""
    rng = np.random.default_rng(seed)
    examples = []
    for index in track(rng.choice(len(PLAN), scenes, p=[share for *_, share in PLAN]), "sounds: making scenes"):
        voice, behind, _ = PLAN[index]
        made = scene(rng, material, FRAMES, {voice: 1} if voice else {}, behind)
        frames = Framer()(made.samples)
        found = list(_spans(detector, made.samples))[:2]
        # The detector shuts out most of the songs and noises that it knows, and will let in some that it does not.
        if not found and not voice:
            length = int(2 ** rng.uniform(5.3, 8.5))
            found = [(start := int(rng.integers(FRAMES - length)), start + length)]
        for start, end in found:
            tokens = trunk(_piece(frames, start, end)).astype(np.float16)
            for stop in {min(start + CHUNK, end), end}:
                if (kind := _kind(made, start, stop)) is not None:
                    cues = melody_cues(_piece(frames, start, stop))
                    examples.append(Example(tokens[: len(cues)], cues, kind))
    return examples


def _spans(detector: Part, samples: np.ndarray) -> Iterator[tuple[int, int]]:
    """The frames at which each utterance starts and ends."""
    cutter = Cutter()
    steps = list(Stepper(detector)(samples))
    for taken, step in enumerate(steps, 1):
        if cutter.ends_with(step) or taken == len(steps):
            if cutter.long_enough:
                start = taken - len(cutter.state.steps)
                yield start * STEP_FRAMES, (start + cutter.length) * STEP_FRAMES
            cutter.clear()


def _piece(frames: Frames, start: int, end: int) -> Utterance:
    return Utterance(frames.samples[start * HOP : end * HOP], frames.mel[start:end], frames.energy[start:end])


def _kind(made: Scene, start: int, end: int) -> int | None:
    """None where a voice fills too little of the frames to be told, but more than nothing."""
    voices = made.voices[start:end]
    if not len(heard := voices[voices != NOBODY]):
        return KINDS.index("song" if made.song else "other")
    return int(heard[0]) if len(heard) >= 0.3 * len(voices) else None
