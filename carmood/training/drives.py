"""Labelled clips as training hears them: each alone and clean, or a speaker's together in one synthetic drive."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.corpora.augment import raised, stretched, trimmed
from carmood.corpora.clips import Clip
from carmood.emotions import NEUTRAL
from carmood.sound import RATE
from carmood.sound.cutter import cut
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio
from carmood.training.recipe import CabinRecipe
from carmood.training.scenes import Line, cabin_of, heard_lines, perform, spoken

#: The experts learn from `clean` clips, from `harsh` cabins with any microphone and front end, and from `loud` roads.
#: What follows them is fitted on `usual` drives: whole speakers, who end with calm talk `RAISED` over a louder road.
Style = Literal["clean", "harsh", "loud", "usual"]
RAISED = "raised"
#: A speaker with more clips has several drives, and so meets more cabins.
MOST_CLIPS: dict[Style, int] = {"clean": 100, "harsh": 21, "loud": 21, "usual": 100}
RAISED_CLIPS, LOUDER_DB = 4, (12, 24)


class Drive(NamedTuple):
    clips: tuple[Clip, ...]
    style: Style
    seed: tuple[int, ...]


def plan_drives(clips: Sequence[Clip], style: Style, seed: tuple[int, ...]) -> list[Drive]:
    """One copy of the clips. Each of a speaker's drives gets a like share of each emotion."""
    rng = np.random.default_rng(seed)
    by_speaker = defaultdict(list)
    for index in rng.permutation(len(clips)):
        by_speaker[clips[index].group].append(clips[index])
    drives: list[Drive] = []
    for _, own in sorted(by_speaker.items()):
        own.sort(key=lambda clip: clip.emotion)
        count = -(-len(own) // MOST_CLIPS[style])
        for first in range(count):
            dealt = [own[first::count][index] for index in rng.permutation(len(own[first::count]))]
            if style == "usual":
                dealt += [replace(clip, emotion=RAISED) for clip in dealt if clip.emotion == NEUTRAL][:RAISED_CLIPS]
            drives.append(Drive(tuple(dealt), style, (*seed, int(rng.integers(2**32)))))
    return drives


def hear_drive(drive: Drive, cabin: CabinRecipe, detector: Part) -> Iterator[tuple[int, Utterance]]:
    """The drive's utterances, each with its clip's index in the drive."""
    sounds = [read_audio(clip.path) for clip in drive.clips]
    if drive.style == "clean":
        return ((index, each) for index, sound in enumerate(sounds) for _, each in cut(detector, sound))
    rng = np.random.default_rng(drive.seed)
    speed = 1.0 if drive.style == "usual" else np.exp(rng.uniform(-0.12, 0.12))
    sounds = [stretched(trimmed(np.pad(sound, (0, RATE // 4)), 0.15)[0], speed) for sound in sounds]
    if drive.style == "harsh":
        snr_db = rng.triangular(-8, 2, 30)
    else:
        snr_db = rng.uniform(-7, 15) if drive.style == "loud" else rng.uniform(3, 25)
    lines, road_db = spoken(rng, sounds), rng.uniform(*LOUDER_DB)
    for index in (index for index, clip in enumerate(drive.clips) if clip.emotion == RAISED):
        # Speakers make up for only a part of the noise, but for enough to be heard.
        lines[index] = Line(raised(sounds[index], road_db / 20), 150, max(road_db / 2, road_db - snr_db + 3), road_db)
    return heard_lines(perform(rng, cabin_of(cabin), lines, snr_db, harsh=drive.style == "harsh"), detector)
