"""What the detector and the sounds head learn from: recordings, and many more sounds constructed from them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from carmood.corpora import throat
from carmood.corpora.augment import Cabin, trimmed
from carmood.corpora.bursts import load_bursts, loudest_stretch
from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator
from carmood.corpora.songs import Voice, band, produced, sung
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.sound import RATE
from carmood.sources.files import read_audio

#: These come nearest to screams and songs, so they are drawn twice as often.
RAISED = ("anger", "fear", "joy", "surprise")
LONGEST_CLIP = 6 * RATE

Bank = list[np.ndarray]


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
    bands: Bank
    cabin: Cabin


def pick(rng: Generator, bank: Bank) -> np.ndarray:
    return bank[rng.integers(len(bank))]


def gather(
    clips: Sequence[Clip], bursts: Path, songs: Sequence[Path], cabin: Cabin, *, size: int = 3000, seed: int = 0
) -> Material:
    """Reads up to `size` of the clips and the `train` rows of the manifest `bursts`, and constructs in proportion."""
    rng = np.random.default_rng(seed)

    def made(share: float, what: str, make: Callable[[], np.ndarray | None]) -> Bank:
        sounds = (make() for _ in track(range(max(4, int(share * size))), f"sounds: {what}"))
        return [sound for sound in sounds if sound is not None]

    speech = [_excerpt(rng, clip) for clip in track(_drawn(rng, clips, size), "sounds: reading")]
    labelled = load_bursts(bursts, ("train",))
    screams, laughs, others = (
        [trimmed(burst.samples, 0.1)[0] for burst in labelled if burst.kind == kind]
        for kind in ("scream", "laughter", "other")
    )
    vocals = [produced(rng, line) for line in made(0.2, "singing", lambda: sung(rng, pick(rng, speech)))]
    if not (screams and laughs and vocals):
        raise CarmoodError(f"training needs voiced speech, and both screams and amusement among the bursts in {bursts}")

    def respoken() -> np.ndarray:
        """Raised and drawn out, as in a shout. It also keeps Praat's traces from being a sign of song."""
        return Voice(pick(rng, speech)).shifted(rng, 2 ** rng.uniform(-0.1, 0.6), rng.uniform(0.8, 1.35))

    return Material(
        speech=speech + made(0.13, "shouts", respoken),
        screams=screams * 3
        + made(0.1, "long screams", lambda: _held(rng, pick(rng, screams)))
        + made(0.08, "screams", lambda: throat.scream(rng)),
        laughs=laughs,
        others=others + made(0.35, "coughs", lambda: throat.NO_SCREAMS[rng.integers(len(throat.NO_SCREAMS))](rng)),
        songs=[read_audio(path) for path in songs],
        vocals=vocals,
        bands=made(0.04, "bands", lambda: band(rng, 8 * RATE)),
        cabin=cabin,
    )


def _drawn(rng: Generator, clips: Sequence[Clip], size: int) -> list[Clip]:
    """A corpus gets a share by the square root of its size, so that the largest one is not what speech means."""
    sizes = Counter(clip.corpus for clip in clips)
    chances = np.array([(1 + (clip.emotion in RAISED)) / sizes[clip.corpus] ** 0.5 for clip in clips])
    return [clips[index] for index in rng.choice(len(clips), min(size, len(clips)), False, chances / chances.sum())]


def _excerpt(rng: Generator, clip: Clip) -> np.ndarray:
    samples = read_audio(clip.path)
    return trimmed(samples[rng.integers(max(1, len(samples) - LONGEST_CLIP)) :][:LONGEST_CLIP], 0.15)[0].copy()


def _held(rng: Generator, scream: np.ndarray) -> np.ndarray:
    """Acted screams are short. This one plays the middle of its loudest stretch back and forth for a while."""
    stretch = loudest_stretch(scream)
    start, end = (int((stretch.start_s + share * stretch.seconds) * RATE) for share in (0.2, 0.75))
    middle = scream[start:end]
    turns = max(1, round(rng.uniform(0.3, 1.8) * RATE / 2 / len(middle)))
    return np.concatenate((scream[:end], np.tile(np.r_[middle[::-1], middle], turns), scream[end:]))
