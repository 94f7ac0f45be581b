"""The endless stream of batches that the encoder is fine-tuned on. No example is ever heard the same way twice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from carmood.corpora.augment import Cabin, microphone, room, stretched
from carmood.corpora.noise import Generator
from carmood.sound import HOP, RATE
from carmood.sound.frames import Framer
from carmood.voice.encoder import log_mel

BATCH = 24
#: Batches made at once. Their examples are sorted by length, so that none needs padding.
POOL = 24
NO_SPEECH = -1
#: Shares of the examples: other sounds than speech, the beginning of an utterance only, and two utterances in a row.
NO_SPEECH_SHARE, PARTIAL_SHARE, JOINED_SHARE = 0.07, 0.15, 0.04
CLEAN_SHARE = 0.2
LONGEST = 6 * RATE


class Take(NamedTuple):
    """A clean clip, and the samples at which its speech starts and ends."""

    samples: np.ndarray
    start: int
    end: int
    label: int
    speaker: str


class Batch(NamedTuple):
    #: (BATCH, frames, bands)
    log_mel: np.ndarray
    #: (BATCH,) class, or NO_SPEECH.
    labels: np.ndarray


def _cut(rng: Generator, take: Take) -> np.ndarray:
    """The speech with margins like the detector's, a little faster or slower. Long takes give a random excerpt."""
    start = take.start - int(rng.uniform(-0.03, 0.3) * RATE)
    end = take.end + int(rng.uniform(-0.08, 0.2) * RATE)
    if end - start > LONGEST:
        length = int(min(0.9 + rng.exponential(1.5), 5.5) * RATE)
        start += int(rng.integers(end - start - length))
        end = start + length
    samples = take.samples[max(start, 0) : max(end, start + RATE // 2)]
    if start < 0 and rng.random() < 0.5:
        samples = np.pad(samples, (-start, 0))
    return stretched(samples, rng.uniform(0.92, 1.09)) if rng.random() < 0.6 else samples


def _no_speech(rng: Generator, cabin: Cabin) -> np.ndarray:
    length = int((0.5 + min(rng.exponential(1.0), 5)) * RATE)
    # It begins just before a loud moment, as what the detector passes on does.
    sound = cabin.passing(rng, length + 2 * RATE)
    loudness = np.abs(sound[: 2 * RATE])
    onset = int(np.argmax(loudness > 0.3 * loudness.max())) if rng.random() < 0.7 else 0
    sound = sound[max(0, onset - int(rng.uniform(0.05, 0.3) * RATE)) :][:length]
    return microphone(rng, room(rng, sound) + cabin.steady(rng, length) * 10 ** (-rng.uniform(-3, 40) / 20))


def batches(rng: Generator, takes: Sequence[Take], weights: np.ndarray, cabin: Cabin) -> Iterator[Batch]:
    alike = defaultdict(list)
    for take in takes:
        alike[take.speaker, take.label].append(take)

    def example(index: int) -> tuple[np.ndarray, int]:
        draw, take = rng.random(), takes[index]
        if draw < NO_SPEECH_SHARE:
            return Framer()(_no_speech(rng, cabin)).mel, NO_SPEECH
        speech = _cut(rng, take)
        if draw > 1 - JOINED_SHARE:
            others = alike[take.speaker, take.label]
            speech = np.concatenate((speech, _cut(rng, others[rng.integers(len(others))])))
        elif draw > 1 - JOINED_SHARE - PARTIAL_SHARE:
            length = int(rng.uniform(0.6, 1.4) * RATE)
            speech = speech[rng.choice([0, int(rng.integers(max(1, len(speech) - length)))]) :][:length]
        speech = np.pad(speech[:LONGEST], (0, max(0, 32 * HOP - len(speech))))
        return Framer()(speech if rng.random() < CLEAN_SHARE else cabin(rng, speech)).mel, take.label

    while True:
        pool = sorted(map(example, rng.choice(len(takes), BATCH * POOL, p=weights)), key=lambda each: len(each[0]))
        for first in rng.permutation(POOL) * BATCH:
            mels, labels = zip(*pool[first : first + BATCH], strict=True)
            # Few distinct lengths keep the matrix library's compiled kernels in use.
            frames = len(mels[0]) // 8 * 8
            cropped = [mel[rng.integers(len(mel) - frames + 1) :][:frames] for mel in mels]
            yield Batch(np.stack([_masked(rng, log_mel(mel)) for mel in cropped]), np.array(labels))


def _masked(rng: Generator, features: np.ndarray) -> np.ndarray:
    """Half the time, a few bands and a few frames are replaced by the mean."""
    if rng.random() < 0.5:
        mean = features.mean()
        features[:, rng.integers(features.shape[1]) :][:, : rng.integers(10)] = mean
        features[rng.integers(len(features)) :][: rng.integers(len(features) // 8)] = mean
    return features
