"""What the short scenes of the detector and the sounds head hold: voices, the radio and passing sounds."""

from collections.abc import Mapping

import numpy as np

from carmood.corpora.augment import speech_frames, stretched
from carmood.corpora.noise import Generator, excerpt, rms
from carmood.sound import HOP, RATE
from carmood.training.scenes import Line, Scene, perform
from carmood.training.sounds.material import Material, pick
from carmood.voice.sounds import Kind


def mix(
    rng: Generator, material: Material, frames: int, shares: Mapping[Kind, float], behind: str
) -> tuple[Scene, list[Kind]]:
    """Voices of the kinds in `shares`, if any, in front of "song", "music", a "passing" sound or "nothing".

    With the scene comes the kind of each line.
    """
    sound = np.zeros(frames * HOP, np.float32)
    lines, kinds = _voices(rng, material, frames, shares, radio=behind in ("song", "music"))
    if behind != "nothing":
        start = int(rng.choice([0, int(rng.integers(len(sound) // 2))])) if behind == "passing" else 0
        under_db = (rng.uniform(5, 25) if behind == "passing" else rng.triangular(0, 6, 24)) if shares else 0
        made = {"song": _song, "music": _music, "passing": _passing}[behind](rng, material, len(sound) - start)
        sound[start:] += made * 10 ** (-under_db / 20)
    noisy = rng.random() < (0.7 if behind in ("nothing", "passing") else 0.5)
    return perform(rng, material.cabin, lines, rng.uniform(-6, 20) if noisy else rng.uniform(20, 70), sound), kinds


def _voices(
    rng: Generator, material: Material, frames: int, shares: Mapping[Kind, float], *, radio: bool
) -> tuple[list[Line], list[Kind]]:
    banks = {
        "speech": material.speech,
        "song": material.vocals,
        "scream": material.screams,
        "laughter": material.laughs,
        "other": material.others,
    }
    lines, kinds, chances = [], [], np.array(list(shares.values()))
    frame = pause = int(rng.integers(150)) if rng.random() < (0.85 if radio else 0.65) else 0
    while shares and frame < frames - 50:
        kinds.append(list(shares)[rng.choice(len(shares), p=chances / chances.sum())])
        clip = stretched(pick(rng, banks[kinds[-1]]), rng.uniform(0.87, 1.15))
        if frame == 0 and rng.random() < 0.3:  # Some recordings begin in the middle of a word.
            clip = clip[int(speech_frames(clip).argmax()) * HOP :]
        if rng.random() < 0.1:  # The babies were recorded by telephone, so that band must tell nothing.
            clip = stretched(stretched(clip, 2), 0.5)
        lines.append(Line(clip, pause, rng.uniform(-5, 5)))
        frame += len(clip) // HOP + (pause := int(rng.integers(20, 150)))
    return lines, kinds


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
