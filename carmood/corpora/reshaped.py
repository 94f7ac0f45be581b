"""Real voices reshaped into sounds that the corpora lack. They keep the grain that the synthetic throat has not."""

import numpy as np

from carmood.corpora.augment import stretched
from carmood.corpora.bursts import Stretch, loudest_stretch
from carmood.corpora.noise import Generator
from carmood.corpora.songs import Voice
from carmood.corpora.throat import in_turn
from carmood.sound import RATE


def _at(stretch: Stretch, share: float) -> int:
    return int((stretch.start_s + share * stretch.seconds) * RATE)


def held(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """Acted bursts are short. This one plays the middle of its loudest stretch back and forth for a while."""
    stretch = loudest_stretch(sound)
    middle = sound[_at(stretch, 0.2) : (end := _at(stretch, 0.75))]
    turns = max(1, round(rng.uniform(0.3, 1.8) * RATE / 2 / len(middle)))
    return np.concatenate((sound[:end], np.tile(np.r_[middle[::-1], middle], turns), sound[end:]))


def scream(rng: Generator, yell: np.ndarray) -> np.ndarray:
    """The same throat at a scream's pitch."""
    higher = max(1.1, 2 ** rng.uniform(8.3, 9.6) / max(loudest_stretch(yell).hertz, 180))
    return Voice(yell, 120, 900).shifted(rng, min(higher, 2.4), rng.uniform(1.2, 2.5))


def baby(rng: Generator, wail: np.ndarray) -> np.ndarray:
    """Sped up until the throat is a baby's, at a baby's pitch."""
    speed = rng.uniform(1.45, 1.9)
    pitch = rng.uniform(380, 540) / speed / max(loudest_stretch(wail).hertz, 100)
    return stretched(Voice(wail, 100, 900).shifted(rng, pitch, speed * rng.uniform(1, 1.8)), speed)


def yawn(rng: Generator, sigh: np.ndarray) -> np.ndarray:
    """Drawn out, on a pitch that sinks from high up."""
    stretch = loudest_stretch(sigh)
    usual = float(np.clip(stretch.hertz, 110, 250))
    melody = [(stretch.start_s, usual * rng.uniform(1.2, 2.2)), (stretch.start_s + stretch.seconds, usual * 0.85)]
    return Voice(sigh).remade(rng, melody, [(0, rng.uniform(1.5, 3))])


def blasts(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """Its loudest part, set off abruptly one to three times: a grunt becomes coughs, and a scream barks."""
    stretch, pieces = loudest_stretch(sound), []
    for _ in range(rng.integers(1, 4)):
        piece = stretched(sound[_at(stretch, rng.uniform(0, 0.4)) :][: RATE // 2], rng.uniform(0.9, 1.1))
        pieces.append(piece * np.exp(-((np.arange(len(piece)) / RATE / rng.uniform(0.07, 0.17)) ** 1.5)))
    return in_turn(rng, [piece[: int(rng.uniform(0.25, 0.45) * RATE)] for piece in pieces], (0, 0.15))
