"""What the detector and the sounds head learn from: recordings, and many more sounds constructed from them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from carmood.corpora import reshaped, throat
from carmood.corpora.augment import Cabin, trimmed
from carmood.corpora.bursts import load_bursts, loudest_stretch
from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator, brakes, chime, rms, siren
from carmood.corpora.songs import Voice, band, produced, rapped, sung
from carmood.emotions import ROUSED
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.sound import RATE
from carmood.sources.files import read_audio

LONGEST_CLIP = 6 * RATE

Bank = list[np.ndarray]
Maker = Callable[[Generator, Any], np.ndarray | None]


@dataclass(frozen=True)
class Material:
    speech: Bank
    screams: Bank
    laughs: Bank
    #: Sounds of throats that are none of those.
    others: Bank
    #: Recorded songs, and the two halves of constructed ones.
    songs: Bank
    vocals: Bank
    raps: Bank
    bands: Bank
    cabin: Cabin


def pick(rng: Generator, bank: Bank) -> np.ndarray:
    return bank[rng.integers(len(bank))]


def gather(
    clips: Sequence[Clip],
    bursts: Path,
    songs: Sequence[Path],
    cabin: Cabin,
    events: Sequence[Path] = (),
    *,
    size: int = 3000,
    seed: int = 0,
) -> Material:
    """Reads up to `size` of the clips and the `train` rows of the manifest `bursts`, and constructs in proportion.

    `events` are recordings of what is neither speech nor an outburst, such as babies, dogs and sirens.
    """
    rng = np.random.default_rng(seed)

    def made(share: float, make: Maker, sources: Sequence[Any]) -> Bank:
        chosen = rng.integers(len(sources), size=max(4, int(share * size))) if sources else ()
        sounds = (make(rng, sources[index]) for index in track(chosen, "sounds: constructing"))
        return [sound for sound in sounds if sound is not None]

    def synthesised(share: float, *makers: Callable[[Generator], np.ndarray]) -> Bank:
        return made(share, lambda rng, make: make(rng), makers)

    speech = [_excerpt(rng, clip) for clip in track(_drawn(rng, clips, size), "sounds: reading")]
    real = [burst._replace(samples=trimmed(burst.samples, 0.1)[0]) for burst in load_bursts(bursts, ("train",))]
    screams, laughs, yells, others = (
        [burst.samples for burst in real if burst.kind == kind] for kind in ("scream", "laughter", None, "other")
    )
    sobs, sighs = (_voiced(burst.samples for burst in real if burst.label == label) for label in ("sadness", "relief"))
    yells = _voiced(yells)
    if not (screams and laughs and (vocals := made(0.2, sung, speech))):
        raise CarmoodError(f"training needs voiced speech, and both screams and amusement among the bursts in {bursts}")
    recorded = [piece for path in events for piece in _pieces(read_audio(path))]
    wails = [piece for piece in recorded if loudest_stretch(piece).is_scream(slack=0.65)]
    return Material(
        speech=speech + made(0.13, _shouted, speech),
        screams=screams * 3
        + made(0.07, reshaped.held, screams)
        + made(0.07, reshaped.scream, [yell for yell in yells if loudest_stretch(yell).bright > 0.6])
        + synthesised(0.08, throat.scream),
        laughs=laughs,
        others=others
        + recorded
        + wails * 4
        + made(0.08, reshaped.baby, sobs + yells)
        + made(0.05, reshaped.yawn, sighs)
        + made(0.03, reshaped.held, sighs)
        + made(0.1, reshaped.blasts, others + 2 * (yells + screams))
        + synthesised(0.3, *throat.NO_SCREAMS)
        + synthesised(0.16, *(partial(each, length=3 * RATE) for each in (chime, siren, siren, brakes))),
        songs=[read_audio(path) for path in songs],
        vocals=[produced(rng, line) for line in vocals + synthesised(0.02, throat.note)],
        raps=[produced(rng, line) for line in made(0.15, rapped, speech)],
        bands=synthesised(0.04, partial(band, length=8 * RATE)),
        cabin=cabin,
    )


def _drawn(rng: Generator, clips: Sequence[Clip], size: int) -> list[Clip]:
    """A corpus gets a share by the square root of its size, so that the largest one is not what speech means.

    Roused speech comes nearest to screams and songs, so it is drawn twice as often.
    """
    sizes = Counter(clip.corpus for clip in clips)
    chances = np.array([(1 + (clip.emotion in ROUSED)) / sizes[clip.corpus] ** 0.5 for clip in clips])
    return [clips[index] for index in rng.choice(len(clips), min(size, len(clips)), False, chances / chances.sum())]


def _excerpt(rng: Generator, clip: Clip) -> np.ndarray:
    samples = read_audio(clip.path)
    return trimmed(samples[rng.integers(max(1, len(samples) - LONGEST_CLIP)) :][:LONGEST_CLIP], 0.15)[0].copy()


def _voiced(sounds: Iterable[np.ndarray]) -> Bank:
    return [sound for sound in sounds if (stretch := loudest_stretch(sound)).voiced > 0.6 and stretch.seconds > 0.25]


def _pieces(recording: np.ndarray) -> Bank:
    """Those of its first few overlapping pieces that are not silent."""
    pieces = (recording[start : start + 3 * RATE // 2] for start in range(0, min(len(recording), 4 * RATE), RATE // 2))
    return [piece for piece in pieces if len(piece) > RATE // 4 and rms(piece) > 0.5 * rms(recording)]


def _shouted(rng: Generator, speech: np.ndarray) -> np.ndarray:
    """Raised, and slower or faster. It also keeps Praat's traces from being a sign of song."""
    return Voice(speech).shifted(rng, 2 ** rng.uniform(-0.1, 0.6), rng.uniform(0.75, 1.35))
