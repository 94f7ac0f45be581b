"""Fits the small network that tells seats apart, on simulated cabins and the synthetic drive's voice.

The cabins are far more varied than those that are measured in, and no recording of a person is used.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyroomacoustics as acoustics
from scipy import signal
from sklearn.neural_network import MLPClassifier

from carmood.bundle import Part
from carmood.channels.cues import BANDS, HEAD, HERTZ, PARTS
from carmood.channels.microphones import Microphones
from carmood.corpora.augment import stretched
from carmood.corpora.noise import Generator, rms, road
from carmood.corpora.simulator import RESPONSE, SOUND_SPEED, SimulatedCabin
from carmood.drives import SYNTHETIC_DRIVE
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.sources.files import read_audio
from carmood.speakers.pair import ACROSS, BEHIND, DRIVER, FRONT, Wiring, misfit

#: Apart from the seeds of all cabins that are chosen or measured in.
FIRST_SEED = 1_000_000
#: Sentences from each of the two seats on the driver's side. The other side is their mirror image.
SENTENCES = 3


class AnyCabin(SimulatedCabin):
    """Two microphones anywhere between the windscreen and the front seats, in a cabin from bare to almost dead."""

    def __init__(self, rng: Generator, seed: int) -> None:
        super().__init__(seed, "console")
        length, width, height = self.size = rng.uniform([2.1, 1.25, 1.0], [3.3, 1.8, 1.45])
        level = rng.uniform(0.25, 0.6) if rng.random() < 0.75 else rng.uniform(0.6, 0.9)
        self.absorption = (level + rng.choice([0, 0.1, 0.2]) * rng.standard_normal(6)).clip(0.1, 0.97)
        self.mouth = rng.choice([1.0, 1.0, rng.uniform(0.5, 0.9)])
        self.scatter = rng.choice([0, 0, 0.03, 0.08])
        front = rng.uniform(0.7, min(1.4, length - 1.0))
        rear, side = min(front + rng.uniform(0.65, 1.15), length - 0.15), width * rng.uniform(0.2, 0.3)
        self.seats = np.array([[x, side, height - rng.uniform(0.15, 0.42)] for x in (front, rear)])
        kind = rng.choice(3, p=[0.55, 0.1, 0.35])
        narrow = np.exp(rng.normal(np.log(0.1), 0.4)).clip(0.03, 0.25)
        self.gap = (narrow, rng.uniform(0.2, 0.55), width - 2 * side + rng.uniform(-0.12, 0.1))[kind]
        ahead = rng.uniform(*((0.1, 0.8), (0.1, 0.6), (-0.05, 0.42))[kind])
        roof = height - (rng.uniform(0.01, 0.1) if rng.random() < 0.85 else rng.uniform(0.1, 0.25))
        middle = np.array([max(front - ahead, 0.05), width / 2 + rng.choice([0, 0.02]) * rng.standard_normal(), roof])
        skew = rng.choice([0, 0.03]) * rng.standard_normal(2) * [1, 0.3]
        offset = np.array([skew[0], 1, skew[1]]) * self.gap / 2
        self.microphones = np.array([middle - offset, middle + offset]).clip(0.005, self.size - 0.005)


@cache
def _sounds() -> tuple[list[np.ndarray], np.ndarray]:
    """The voice at several pitches without its pauses, and noise."""
    drive, rng = read_audio(SYNTHETIC_DRIVE), np.random.default_rng(0)
    steps = drive[: len(drive) // STEP * STEP].reshape(-1, STEP)
    talk = steps[steps.std(axis=1) > 0.25 * rms(drive)].ravel()
    noise = np.array([road(rng, 8 * RATE) for _ in range(20)], np.float32)
    return [stretched(talk, speed) / rms(talk) for speed in (0.6, 0.7, 0.8, 0.9, 1.0, 1.2)], noise


def hear_cabin(seed: int) -> np.ndarray:
    """(2 * SENTENCES, 1 + PARTS, BANDS): the summed cues of sentences by the driver, then from behind them."""
    rng = np.random.default_rng([seed, 1])
    cabin, (voices, noises) = AnyCabin(rng, seed), _sounds()
    heads = np.repeat(cabin.seats, SENTENCES, axis=0) + rng.normal(0, [0.06, 0.05, 0.03], (2 * SENTENCES, 3))
    responses = cabin.responses(heads.clip(0.06, cabin.size - 0.06), rng.normal(0, 25, len(heads)))
    pieces, lengths = [np.zeros((2, 15 * STEP), np.float32)], rng.choice([20, 25, 40, 60], len(heads))
    for response, steps in zip(responses, lengths, strict=True):
        voice = voices[rng.integers(len(voices))]
        speech = voice[rng.integers(len(voice) - steps * STEP) :][: steps * STEP]
        said = signal.fftconvolve(speech[None], response[:, : RESPONSE - STEP], axes=1)[:, : (steps + 3) * STEP]
        pieces.append(np.pad(said / rms(said[0]), ((0, 0), (0, 9 * STEP))))
    heard = np.hstack(pieces)
    noise = np.stack(
        [np.resize(np.roll(noises[seed % len(noises)], 3 * RATE * side), heard.shape[1]) for side in (0, 1)]
    )
    heard = 0.03 * (heard + noise * cabin.gains[:, None] * 10 ** (-rng.uniform(3, 28) / 20))
    cues = Microphones(("driver", "cabin"), 2)(heard.T.astype(np.float32))[1][:, HEAD:]
    sums = np.add.reduceat(cues, 15 + np.cumsum([0, *(lengths[:-1] + 12)])).reshape(-1, 1 + PARTS, BANDS)
    # The noise is not always as loud at both microphones, and not always diffuse.
    sums[:, 3] += sums[:, 0] * rng.normal(0, rng.choice([0.15, 0.5]))
    coherence = np.sinc(2 * HERTZ * cabin.gap / SOUND_SPEED) * rng.choice([0, 0, 0.85, 0.85, rng.random()])
    sums[:, 4] = (coherence + rng.normal(0, rng.choice([0.03, 0.1]), BANDS)) * sums[:, 0].sum(axis=1, keepdims=True)
    return sums


def examples(cabins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inputs and seats. Swapping the microphones negates phases and levels, and gives the other side's seats."""
    inputs, seats = [], []
    for sentences in cabins:
        misfits = [misfit(sums) for sums in sentences]
        for index, sums in enumerate(sentences):
            # A drive's first sentence has only itself to tell the gap by, and later ones have others.
            wiring = Wiring(misfits[index] if index % SENTENCES else np.mean(misfits, axis=0))
            inputs += [wiring.inputs(sums), wiring.inputs(sums * np.array([[1], [1], [-1], [-1], [1]], np.float32))]
            seats += [DRIVER, FRONT] if index < SENTENCES else [BEHIND, ACROSS]
    return np.array(inputs), np.array(seats)


def seat_examples(cabins: range) -> Part:
    acoustics.random.seed(cabins.start)
    # Its filter at 10 Hz takes a quarter of the time, and the cues begin at 200 Hz.
    acoustics.constants.set("rir_hpf_enable", False)
    acoustics.constants.set("num_threads", 1)
    inputs, seats = examples(np.array([hear_cabin(FIRST_SEED + number) for number in cabins]))
    return {"inputs": inputs, "seats": seats}


def fit_seats(batches: Sequence[Part], epochs: int = 30) -> Part:
    """Noise on the inputs keeps it from leaning on fine detail, which a real cabin would not share."""
    inputs, seats = (np.concatenate([each[name] for each in batches]) for name in ("inputs", "seats"))
    rng = np.random.default_rng(0)
    network = MLPClassifier((96, 48), alpha=0.02, batch_size=256, learning_rate_init=0.002, random_state=0)
    stages = []
    for _ in range(epochs):
        network.partial_fit(inputs + 0.12 * rng.standard_normal(inputs.shape, np.float32), seats, classes=range(4))
        stages.append([np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)])
    layers = zip(*stages[-epochs // 3 :], strict=True)
    return {f"layer_{index}": np.array(each, np.float32).mean(axis=0) for index, each in enumerate(layers)}
