"""Constructed drives: labelled clips in a row, over steady noise."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from carmood.corpora.clips import Clip
from carmood.corpora.labels import Label
from carmood.corpora.noise import rms
from carmood.emotions import NEUTRAL
from carmood.evaluation.conditions import Condition, noise_stretch
from carmood.sound import RATE
from carmood.sources.files import read_audio

#: Each clip is brought to this RMS (-30 dBFS), so that all have the stated SNR over one steady noise.
LEVEL = 0.03
GAP_S = 1.5
#: The clips of a turn: neutral ones, then those of the emotion.
TURN = (8, 4)


@dataclass(frozen=True)
class Script:
    name: str
    clips: tuple[Clip, ...]
    #: So many of the first clips only set the scene, and are not scored.
    opening: int = 0


def _by_speaker(clips: Sequence[Clip], seed: int) -> dict[str, list[Clip]]:
    """Each speaker's clips, shuffled. The unnamed speakers of a corpus share one drive."""
    speakers: dict[str, list[Clip]] = {}
    for index in np.random.default_rng(seed).permutation(len(clips)):
        clip = clips[index]
        speakers.setdefault(clip.speaker or clip.corpus or "unnamed", []).append(clip)
    return dict(sorted(speakers.items()))


def talks(clips: Sequence[Clip], *, opening: int = 0, seed: int = 0) -> list[Script]:
    """For each speaker who has them: `opening` neutral clips, then all the others in random order."""
    scripts = []
    for speaker, own in _by_speaker(clips, seed).items():
        calm = [clip for clip in own if clip.emotion == NEUTRAL][:opening]
        if len(calm) == opening < len(own):
            # Shuffled again, or the rest would begin with no neutral clip.
            rest = [clip for clip in own if clip not in calm]
            order = np.random.default_rng(seed + 1).permutation(len(rest))
            scripts.append(Script(speaker, (*calm, *(rest[index] for index in order)), opening))
    return scripts


def turns(clips: Sequence[Clip], emotion: str, *, seed: int = 0, sizes: tuple[int, int] = TURN) -> list[Script]:
    """For each speaker who has them: so many neutral clips, then so many of `emotion`."""
    scripts = []
    for speaker, own in _by_speaker(clips, seed).items():
        calm = [clip for clip in own if clip.emotion == NEUTRAL][: sizes[0]]
        roused = [clip for clip in own if clip.emotion == emotion][: sizes[1]]
        if (len(calm), len(roused)) == sizes:
            scripts.append(Script(f"{speaker}-{emotion}" + f"-{seed}" * bool(seed), (*calm, *roused), len(calm)))
    return scripts


def perform(
    script: Script, cabin: Condition, labels: list[Label], *, gap_s: float = GAP_S, later_gap_s: float | None = None
) -> Iterator[np.ndarray]:
    """The drive's samples, a clip at a time, in the noise of `cabin`. Each clip's label is added to `labels`.

    A pause of `gap_s` follows each clip; after the opening, one of `later_gap_s` if that is given.
    """
    noise_start, position = zlib.crc32(os.fsencode(script.name)), 0
    for index, clip in enumerate((None, *script.clips)):
        block = gap = np.zeros(
            round((later_gap_s if later_gap_s and index > script.opening else gap_s) * RATE), np.float32
        )
        if clip:
            speech = read_audio(clip.path)
            labels.append(Label(position / RATE, (position + len(speech)) / RATE, clip.emotion))
            block = np.concatenate((speech * (LEVEL / rms(speech)) if speech.any() else speech, gap))
        if cabin.noise:
            noise = noise_stretch(cabin.noise, noise_start + position, len(block))
            block = block + noise * (LEVEL * 10 ** (-cabin.snr_db / 20))
        position += len(block)
        yield block
