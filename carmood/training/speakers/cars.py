"""Speech as the voiceprint learns it: several people of one corpus, who take turns in one seat of one car.

They share the microphone and the noise, so that only their voices tell them apart.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.corpora.augment import Cabin, trimmed
from carmood.corpora.clips import Clip
from carmood.corpora.simulator import SEATS, simulated_cabin
from carmood.fusion.verdict import MIN_SECONDS
from carmood.sound import RATE
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio
from carmood.training.scenes import heard_lines, perform, spoken

PEOPLE = 7
#: A speaker rides in at most this many cars, with at most this many clips in each.
RIDES, CLIPS = 2, 20
#: Calm and angry speech matter most. Any other emotion has a share of 1.
SHARES = {"neutral": 3.5, "anger": 2.5}
#: Seeds of simulated cabins, far from those that are measured in.
CABINS = range(9000, 9012)
#: The share of cars whose sound crosses a simulated cabin.
REVERBERANT = 0.7
#: The samples that are taken of one clip.
LONGEST = 12 * RATE


class Car(NamedTuple):
    clips: tuple[Clip, ...]
    #: A harsh car has any microphone and front end, down to a telephone's band below the noise.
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


def utterances(car: Car, cabin: Cabin, detector: Part) -> Iterator[tuple[int, Utterance]]:
    """What the monitor hears in the car, each with the index of its clip."""
    rng = np.random.default_rng(car.seed)
    order = rng.permutation(len(car.clips))
    sounds = [trimmed(np.pad(read_audio(car.clips[index].path)[:LONGEST], (0, RATE // 4)), 0.15)[0] for index in order]
    if rng.random() < REVERBERANT:
        room, seat = simulated_cabin(int(rng.choice(CABINS)), "console"), SEATS[rng.integers(len(SEATS))]
        sounds = [room.say(rng, seat, sound)[: len(sound), 0] for sound in sounds]
    snr_db = rng.triangular(-6, 10, 35) if car.harsh else rng.uniform(3, 18)
    for line, utterance in heard_lines(perform(rng, cabin, spoken(rng, sounds), snr_db, harsh=car.harsh), detector):
        if utterance.seconds >= MIN_SECONDS:
            yield int(order[line]), utterance
