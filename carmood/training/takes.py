"""Clips as training hears them: a speaker's clips together in one drive, clean or through one synthetic cabin."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.corpora.augment import Cabin, stretched, trimmed
from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator
from carmood.emotions import NEUTRAL
from carmood.sound import RATE
from carmood.sound.cutter import cut
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio
from carmood.training.recipe import CabinRecipe, matching

#: A speaker with more clips than this has several drives in each copy, and so meets more cabins.
MOST_CLIPS = 42
#: Samples in the shortest take, in the longest, and in a piece of a clip that is longer still.
SHORTEST, LONGEST, PIECE = RATE // 2, 6 * RATE, 4 * RATE


class Drive(NamedTuple):
    clips: tuple[Clip, ...]
    #: 0 is the clean one.
    copy: int
    seed: tuple[int, ...]


def plan_drives(clips: Sequence[Clip], copy: int, seed: int) -> list[Drive]:
    """One copy of the clips. Each of a speaker's drives gets a like share of each emotion."""
    rng = np.random.default_rng((seed, copy))
    by_speaker = defaultdict(list)
    for index in rng.permutation(len(clips)):
        by_speaker[clips[index].group].append(clips[index])
    drives: list[Drive] = []
    for number, (_, own) in enumerate(sorted(by_speaker.items())):
        # Those who are never anything but neutral teach less, so they sit out every other cabin.
        if copy and (number + copy) % 2 and all(clip.emotion == NEUTRAL for clip in own):
            continue
        own.sort(key=lambda clip: clip.emotion)
        count = -(-len(own) // MOST_CLIPS) if copy else 1
        for first in range(count):
            dealt = own[first::count]
            shuffled = tuple(dealt[index] for index in rng.permutation(len(dealt)))
            drives.append(Drive(shuffled, copy, (seed, copy, int(rng.integers(2**32)))))
    return drives


@cache
def cabin_of(recipe: CabinRecipe) -> Cabin:
    return Cabin(matching(recipe.steady), matching(recipe.passing))


def takes(drive: Drive, cabin: CabinRecipe, detector: Part | None = None) -> Iterator[tuple[int, Utterance]]:
    """The drive's utterances, each with its clip's index in the drive.

    Without a detector they are cut by the clean clips' energy, so that speech which a detector misses is learnt too,
    and a cabin also changes the size of the voice.
    """
    rng = np.random.default_rng(drive.seed)
    sounds = [(index, sound) for index, clip in enumerate(drive.clips) if (sound := read_audio(clip.path)).any()]
    if detector is None:
        speed = np.exp(rng.uniform(-0.14, 0.14))
        sounds = [
            (index, stretched(piece, speed * rng.uniform(0.98, 1.02)) if drive.copy else piece)
            for index, sound in sounds
            for piece in _pieces(rng, sound, pad=drive.copy > 0)
        ]
    if drive.copy and sounds:
        indices, clean = zip(*sounds, strict=True)
        sounds = list(zip(indices, cabin_of(cabin).drive(rng, clean), strict=True))
    for index, sound in sounds:
        for utterance in cut(detector, sound) if detector else [Utterance(*Framer()(sound[:LONGEST]))]:
            yield index, utterance


def _pieces(rng: Generator, sound: np.ndarray, pad: bool) -> list[np.ndarray]:
    """The speech with margins like the detector's. `pad` adds the lead-in that a clip lacks, for noise to fill."""
    sound, start, end = trimmed(np.pad(sound, (0, max(0, SHORTEST - len(sound)))))
    start -= int(rng.uniform(0.06, 0.26) * RATE)
    end += int(rng.uniform(-0.02, 0.16) * RATE)
    speech = np.pad(sound[max(start, 0) : max(end, start + SHORTEST)], (max(-start, 0) * pad, 0))
    return np.array_split(speech, -(-len(speech) // PIECE) if len(speech) > LONGEST else 1)
