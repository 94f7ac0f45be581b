"""Speech as the voiceprint learns it: several people of one corpus, who take turns in one seat of one car.

They share the microphone and the noise, so that only their voices tell them apart.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from carmood.corpora.augment import SPEECH_RMS, Cabin, trimmed
from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator, rms, road
from carmood.corpora.simulator import SEATS, simulated_cabin
from carmood.sound import RATE
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio

PEOPLE = 7
#: A speaker rides in at most this many cars, with at most this many clips in each.
RIDES, CLIPS = 2, 20
#: Calm and angry speech matter most. Any other emotion has a share of 1.
SHARES = {"neutral": 3.5, "anger": 2.5}
#: Seeds of simulated cabins, far from those that are measured in.
CABINS = range(9000, 9012)
#: The shares of cars whose sound crosses a simulated cabin, and of utterances that are cut short.
REVERBERANT, CUT_SHORT = 0.7, 0.15
#: Samples in the shortest utterance, and in a piece of a long clip.
SHORTEST, PIECE = 6 * RATE // 10, 5 * RATE // 2


class Car(NamedTuple):
    clips: tuple[Clip, ...]
    #: A harsh car has whatever `Cabin` draws, down to a telephone's band below the noise. Another has only road noise.
    harsh: bool
    seed: int


def plan_cars(clips: Sequence[Clip], seed: int, *, harsh: bool) -> list[Car]:
    rng = np.random.default_rng((seed, harsh))
    by_speaker = defaultdict(list)
    for index in rng.permutation(len(clips)):
        by_speaker[clips[index].group].append(clips[index])
    queues = defaultdict(list)
    for own in by_speaker.values():
        dealt = _dealt(own)
        for ride in range(min(max(1, round(len(own) / CLIPS)), RIDES)):
            queues[own[0].corpus, ride].append(dealt[ride * CLIPS : (ride + 1) * CLIPS])
    cars = []
    for _, rides in sorted(queues.items()):
        count = -(-len(rides) // PEOPLE)
        for first in range(count):
            aboard = tuple(clip for ride in rides[first::count] for clip in ride)
            cars.append(Car(aboard, harsh, int(rng.integers(2**32))))
    return cars


def _dealt(clips: list[Clip]) -> list[Clip]:
    """In an order in which the emotions take turns, as often as `SHARES` says."""
    seen: Counter[str] = Counter()
    turns = []
    for clip in clips:
        seen[clip.emotion] += 1
        turns.append(seen[clip.emotion] / SHARES.get(clip.emotion, 1))
    return [clips[index] for index in np.argsort(turns, kind="stable")]


def utterances(car: Car, cabin: Cabin) -> Iterator[tuple[int, Utterance]]:
    """What the car's microphone hears, each with the index of its clip."""
    rng = np.random.default_rng(car.seed)
    pieces = [
        (int(index), piece)
        for index in rng.permutation(len(car.clips))
        for piece in _pieces(rng, read_audio(car.clips[index].path))
    ]
    if not pieces:
        return
    indices, sounds = zip(*pieces, strict=True)
    if rng.random() < REVERBERANT:
        room, seat = simulated_cabin(int(rng.choice(CABINS)), "console"), SEATS[rng.integers(len(SEATS))]
        sounds = tuple(room.say(rng, seat, sound)[: len(sound), 0] for sound in sounds)
    heard = cabin.drive(rng, sounds) if car.harsh else _on_the_road(rng, cabin, sounds)
    for index, sound in zip(indices, heard, strict=True):
        yield index, Utterance(*Framer()(sound))


def _on_the_road(rng: Generator, cabin: Cabin, sounds: Sequence[np.ndarray]) -> list[np.ndarray]:
    noise, snr_db = road(rng, 8 * RATE) + 0.3 * cabin.steady(rng, 8 * RATE), rng.uniform(3, 18)
    heard = []
    for sound in sounds:
        under = np.resize(np.roll(noise, rng.integers(len(noise))), len(sound))
        mixed = sound / rms(sound) + under / rms(under) * 10 ** (-rng.normal(snr_db, 2) / 20)
        heard.append((SPEECH_RMS * mixed).astype(np.float32))
    return heard


def _pieces(rng: Generator, sound: np.ndarray) -> list[np.ndarray]:
    """The speech with margins like the detector's, as utterances of mostly 1 to 3 s."""
    if len(sound) < SHORTEST or not sound.any():
        return []
    speech = trimmed(sound, margin_s=0.15)[0]
    pieces = np.array_split(speech, max(1, round(len(speech) / PIECE)))[:5]
    return [
        piece[: rng.integers(SHORTEST, 2 * SHORTEST)] if rng.random() < CUT_SHORT else piece
        for piece in pieces
        if len(piece) >= SHORTEST and piece.any()
    ]
