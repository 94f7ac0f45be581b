"""Pairs of mean voiceprints as the tracker compares them, of one person and of two in the same car."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from carmood.emotions import NEUTRAL
from carmood.speakers.voices import UTTERANCE_S

#: The most utterances in a mean, drawn for each side of a trial.
COUNTS = (1, 1, 1, 2, 3, 5, 8, 20)


class Labels(NamedTuple):
    """One entry for each utterance."""

    corpora: np.ndarray
    cars: np.ndarray
    speakers: np.ndarray
    emotions: np.ndarray
    seconds: np.ndarray

    def select(self, mask: np.ndarray) -> "Labels":
        return Labels(*(column[mask] for column in self))


class Trials(NamedTuple):
    a: np.ndarray
    a_weight: np.ndarray
    b: np.ndarray
    b_weight: np.ndarray
    same: np.ndarray


def draw_trials(vectors: np.ndarray, labels: Labels, count: int, rng: np.random.Generator) -> Trials:
    """`count` trials of each kind. Both kinds have the same moods, so that a mood alone says nothing of who speaks."""
    aboard: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (car, speaker) in enumerate(zip(labels.cars, labels.speakers, strict=True)):
        aboard[car][speaker].append(row)
    cars = [people for car in aboard.values() if len(people := [rows for rows in car.values() if len(rows) > 1]) > 1]

    def mood() -> str:
        """An emotion, or "" for a mix of them."""
        return str(rng.choice([NEUTRAL, NEUTRAL, NEUTRAL, "anger", "anger", rng.choice(labels.emotions), ""]))

    def some(rows: np.ndarray, emotion: str, most: int) -> np.ndarray:
        fitting = rows[labels.emotions[rows] == emotion]
        return (fitting if len(fitting) else rows)[:most]

    def mean(rows: np.ndarray) -> tuple[np.ndarray, float]:
        seconds = labels.seconds[rows]
        return seconds @ vectors[rows] / seconds.sum(), seconds.sum() / UTTERANCE_S

    trials = []
    for _ in range(count if cars else 0):
        people = cars[rng.integers(len(cars))]
        own, other = (rng.permutation(people[index]) for index in rng.permutation(len(people))[:2])
        (first, second), (most, later_most) = (mood(), mood()), rng.choice(COUNTS, 2)
        a = some(own, first, most)
        if not (left := ~np.isin(own, a) & np.isin(own, some(own, second, len(own)))).any():
            a, left = a[:-1], own == a[-1]
        if len(a):
            b = own[left][:later_most]
            trials += [(*mean(a), *mean(b), True), (*mean(a), *mean(some(other, second, len(b))), False)]
    return Trials(*(np.array([trial[column] for trial in trials]) for column in range(5)))
