"""Labelled utterances for the sounds head, as the monitor cuts them from synthetic scenes."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.plumbing.progress import track
from carmood.sound import HOP
from carmood.sound.cutter import cut
from carmood.sound.melody import melody_cues
from carmood.sound.utterance import Utterance
from carmood.training.scenes import NOBODY
from carmood.training.sounds.material import Material
from carmood.training.sounds.mixes import mix
from carmood.voice.sounds import KINDS, Kind
from carmood.voice.trunk import CHUNK, Trunk

FRAMES = 400
#: Log-odds that are added to the detector's. It refuses the songs and noises that it knows, but not all new ones.
EAGERNESS, UNWANTED_EAGERNESS = (0, 0, 2, 4), (2, 4, 6, 8)
#: The voice in the cabin, what plays behind it, and the share of such scenes.
PLAN: tuple[tuple[Kind | None, str, float], ...] = (
    ("speech", "nothing", 0.17),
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
    (None, "song", 0.16),
    (None, "passing", 0.06),
    (None, "nothing", 0.03),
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
        scene, _ = mix(rng, material, FRAMES, {voice: 1} if voice else {}, behind)
        output = detector["output"].copy()
        output[-1] += rng.choice(UNWANTED_EAGERNESS if voice in (None, "other", "song") else EAGERNESS)
        for start, whole in islice(cut(detector | {"output": output}, scene.samples), 2):
            tokens = trunk(whole).astype(np.float16)
            for frames in {min(CHUNK, len(whole.mel)), len(whole.mel)}:
                if (line := scene.line_in(start, frames)) is not None:
                    kind = voice if voice and line != NOBODY else "song" if behind == "song" else "other"
                    cues = melody_cues(
                        Utterance(whole.samples[: frames * HOP], whole.mel[:frames], whole.energy[:frames])
                    )
                    examples.append(Example(tokens[: len(cues)], cues, KINDS.index(kind)))
    return examples
