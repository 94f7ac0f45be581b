"""A few seconds in a synthetic cabin: voices, the radio and noise, through some car's microphone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from carmood.corpora.augment import SPEECH_RMS, microphone, room, speech_frames, stretched
from carmood.corpora.front_ends import front_end
from carmood.corpora.noise import Generator, excerpt, rms
from carmood.sound import HOP, RATE
from carmood.training.sounds.material import Material, pick
from carmood.voice.sounds import KINDS, Kind

NOBODY = -1


class Scene(NamedTuple):
    samples: np.ndarray
    #: (frames,) the index in KINDS of the voice in the cabin, or NOBODY.
    voices: np.ndarray
    #: Whether the radio plays a song.
    song: bool


def scene(rng: Generator, material: Material, frames: int, shares: Mapping[Kind, float], behind: str) -> Scene:
    """Voices of the kinds in `shares`, if any, in front of "song", "music", a "passing" sound or "nothing"."""
    length = frames * HOP
    sound, voices = _voices(rng, material, frames, shares, radio=behind in ("song", "music"))
    if behind != "nothing":
        start = int(rng.choice([0, int(rng.integers(length // 2))])) if behind == "passing" else 0
        under_db = (rng.uniform(5, 25) if behind == "passing" else rng.triangular(0, 6, 24)) if shares else 0
        made = {"song": _song, "music": _music, "passing": _passing}[behind](rng, material, length - start)
        sound[start:] += made * 10 ** (-under_db / 20)
    snr_db = (
        rng.uniform(-6, 20)
        if rng.random() < (0.7 if behind in ("nothing", "passing") else 0.5)
        else rng.uniform(20, 70)
    )
    sound = room(rng, sound) + material.cabin.steady(rng, length) * 10 ** (-snr_db / 20)
    return Scene(front_end(rng, microphone(rng, sound) * SPEECH_RMS), voices, behind == "song")


def _voices(
    rng: Generator, material: Material, frames: int, shares: Mapping[Kind, float], *, radio: bool
) -> tuple[np.ndarray, np.ndarray]:
    banks = {
        "speech": material.speech,
        "song": material.vocals,
        "scream": material.screams,
        "laughter": material.laughs,
        "other": material.others,
    }
    sound, voices = np.zeros(frames * HOP, np.float32), np.full(frames, NOBODY, np.int8)
    chances = np.array(list(shares.values()))
    frame = int(rng.integers(150)) if rng.random() < (0.85 if radio else 0.65) else 0
    while shares and frame < frames - 50:
        kind = list(shares)[rng.choice(len(shares), p=chances / chances.sum())]
        clip = stretched(pick(rng, banks[kind]), rng.uniform(0.87, 1.15))
        truth = speech_frames(clip)
        # Some recordings begin in the middle of a word.
        skipped = int(truth.argmax()) if frame == 0 and rng.random() < 0.3 else 0
        truth = truth[skipped:][: frames - frame]
        gain = 10 ** rng.uniform(-0.25, 0.25) / rms(clip)
        sound[frame * HOP :][: len(truth) * HOP] = clip[skipped * HOP :][: len(truth) * HOP] * gain
        voices[frame : frame + len(truth)][truth] = KINDS.index(kind)
        frame += len(truth) + int(rng.integers(20, 150))
    return sound, voices


def _passing(rng: Generator, material: Material, length: int) -> np.ndarray:
    return material.cabin.passing(rng, length)


def _played(rng: Generator, sound: np.ndarray, length: int) -> np.ndarray:
    """An excerpt at another pitch and tempo."""
    speed = 2 ** rng.uniform(-0.3, 0.4)
    return stretched(excerpt(rng, sound, int(length * speed * 1.05) + HOP), speed)[:length]


def _music(rng: Generator, material: Material, length: int) -> np.ndarray:
    return _played(rng, pick(rng, material.bands), length)


def _song(rng: Generator, material: Material, length: int) -> np.ndarray:
    if material.songs and rng.random() < 0.3:
        return _played(rng, pick(rng, material.songs), length)
    bank = material.raps if material.raps and rng.random() < 0.4 else material.vocals
    lines = [pick(rng, bank)]
    while sum(map(len, lines)) < length + RATE:
        lines.append(pick(rng, bank))
    mix = _music(rng, material, length) + excerpt(rng, np.concatenate(lines), length) * 10 ** (rng.uniform(-4, 10) / 20)
    return mix / rms(mix)
