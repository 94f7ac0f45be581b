"""A simulated cabin: four seats, microphones, door loudspeakers and diffuse noise, by the image-source method.

Places are metres from the windscreen, from the driver's door and from the floor.
"""

from functools import cache, cached_property
from typing import Literal, get_args

import numpy as np
import pyroomacoustics as acoustics
from pyroomacoustics.directivities import CardioidFamily, DirectionVector
from scipy import fft, signal

from carmood.corpora.noise import Generator, rms
from carmood.sound import RATE

#: A pair in the roof console, one microphone over each front seat, or one over each of the four.
Layout = Literal["console", "two_seats", "four_seats"]
Seat = Literal["driver", "front", "behind", "across"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
SEATS: tuple[Seat, ...] = get_args(Seat)
#: The places that each head moves between, and the seconds that a move takes.
POSES, MOVE_S = 6, 1.5
RESPONSE = 1536
SOUND_SPEED = 343.0


class SimulatedCabin:
    """The cabin that `seed` draws. Its first microphone is the driver's. Layouts of one seed share the car."""

    def __init__(self, seed: int, layout: Layout) -> None:
        self.seed, self.layout = seed, layout
        rng = np.random.default_rng([seed, 0])
        self.size = length, width, height = rng.uniform([2.3, 1.35, 1.05], [3.0, 1.65, 1.35])
        self.right_hand_drive = bool(rng.integers(2))
        # The share of energy that the windscreen, the rear, both sides, the floor and the roof absorb.
        self.absorption = rng.uniform(0.3, 0.55) + rng.random() * np.array([-0.15, 0.1, -0.1, -0.1, 0.35, 0.15])
        #: 1 radiates alike in all directions, and 0.5 is a cardioid.
        self.mouth = rng.choice([1.0, rng.uniform(0.6, 0.9)])
        #: Metres by which reflections stray, as they do off surfaces that are not flat.
        self.scatter = 0.0
        front, side, head = rng.uniform(0.85, 1.2), width * rng.uniform(0.22, 0.28), height - rng.uniform(0.2, 0.35)
        rear = min(front + rng.uniform(0.75, 1.0), length - 0.25)
        seats = np.array([[x, y, head] for x in (front, rear) for y in (side, width - side)])
        self.heads = seats[:, None] + rng.uniform(-1, 1, (4, 1, 3)) * [0.06, 0.02, 0.04]
        self.heads = self.heads + rng.uniform(-1, 1, (4, POSES, 3)) * [0.08, 0.07, 0.03]
        self._turns = rng.normal(0, 25, (4, POSES))
        roof = height - rng.uniform(0.02, 0.08)
        console = np.array([front - rng.uniform(0.3, 0.65), width / 2, roof])
        pair = console + np.outer([-0.5, 0.5], [0, rng.uniform(0.05, 0.16), 0])
        over = seats * [1, 1, 0] + [-rng.uniform(0.05, 0.35), 0, roof] + rng.uniform(-0.03, 0.03, (4, 3)) * [1, 1, 0]
        self.microphones = {"console": pair, "two_seats": over[:2], "four_seats": over}[layout]
        self.gains = 10 ** (rng.uniform(-3, 3, 4)[: len(self.microphones)] / 20)
        doors = [[x - 0.4, y, rng.uniform(0.2, 0.4)] for x in (front, rear) for y in (0.05, width - 0.05)]
        self._doors = np.array(doors[: rng.choice([2, 4])])
        #: How long after the reference the loudspeakers sound.
        self.delay_s = float(rng.choice([rng.uniform(0.002, 0.04), rng.uniform(0.04, 0.2)]))
        self._overdrive = rng.uniform(0.05, 0.15)

    def responses(self, places: np.ndarray, turns: np.ndarray | None = None) -> np.ndarray:
        """(places, microphones, RESPONSE), with each microphone's gain. `turns` are degrees from straight ahead."""
        walls = ("west", "east", "south", "north", "floor", "ceiling")
        materials = acoustics.make_materials(**dict(zip(walls, map(float, self.absorption), strict=True)))
        strays = {"use_rand_ism": self.scatter > 0, "max_rand_disp": self.scatter}
        room = acoustics.ShoeBox(self.size, fs=RATE, materials=materials, max_order=12, **strays)
        room.add_microphone_array(self._seen(self.microphones).T)
        for index, place in enumerate(self._seen(places)):
            directed = turns is not None and self.mouth < 1
            facing = DirectionVector(180 + (0 if turns is None else turns[index]), 90)
            room.add_source(place, directivity=CardioidFamily(facing, self.mouth) if directed else None)
        room.compute_rir()
        responses = [[np.pad(each, (0, RESPONSE))[:RESPONSE] for each in microphone] for microphone in room.rir]
        return (np.swapaxes(responses, 0, 1) * self.gains[:, None]).astype(np.float32)

    def _seen(self, places: np.ndarray) -> np.ndarray:
        """The places with the second coordinate counted from the car's left."""
        return places * [1, -1, 1] + [0, self.size[1], 0] if self.right_hand_drive else places

    @cached_property
    def voices(self) -> np.ndarray:
        """(seats, POSES, microphones, RESPONSE), so scaled that the driver's microphone hears them at their own RMS."""
        responses = self.responses(self.heads.reshape(-1, 3), self._turns.ravel())
        responses = responses.reshape(len(SEATS), POSES, -1, RESPONSE)
        return responses / _speech_gain(responses[0, :, 0])

    @cached_property
    def _loudspeakers(self) -> np.ndarray:
        bass_cut = signal.butter(2, 90, "highpass", fs=RATE, output="sos")
        return signal.sosfilt(bass_cut, self.responses(self._doors)).astype(np.float32)

    def say(self, rng: Generator, seat: Seat, speech: np.ndarray) -> np.ndarray:
        """(samples + RESPONSE - 1, microphones): `speech` from a head that moves while it talks."""
        poses = self.voices[SEATS.index(seat)]
        position = np.arange(len(speech), dtype=np.float32) / (MOVE_S * RATE)
        heard = np.zeros((len(self.microphones), len(speech) + RESPONSE - 1), np.float32)
        for stop in range(int(position[-1]) + 2):
            first, last = np.searchsorted(position, [stop - 1, stop + 1])
            # The head rests at each pose, and crosses to the next in a fifth of the time.
            share = np.clip(3 - 5 * np.abs(position[first:last] - stop), 0, 1)
            piece = signal.fftconvolve((speech[first:last] * share)[None], poses[rng.integers(POSES)], axes=1)
            heard[:, first : first + piece.shape[1]] += piece
        return heard.T

    def play(self, programme: np.ndarray) -> np.ndarray:
        """(samples, microphones): the echo of a (samples, 1 or 2) programme, at its RMS on the driver's microphone."""
        scale = rms(programme) / self._overdrive
        driven = np.tanh(programme / scale).astype(np.float32)
        sides = programme.shape[1]
        paths = [self._loudspeakers[side::sides].sum(axis=0) for side in range(sides)]
        echo = sum(signal.oaconvolve(driven[None, :, side], path, axes=1) for side, path in enumerate(paths))
        echo = np.pad(echo, ((0, 0), (round(self.delay_s * RATE), 0)))[:, : len(programme)].T
        return echo * (rms(programme) / rms(echo[:, 0]))

    def diffuse(self, rng: Generator, recording: np.ndarray, length: int) -> np.ndarray:
        """(length, microphones): a looped recording as noise from all sides, at an RMS of 1 on the driver's microphone.

        Distant stretches of it are mixed to have a diffuse field's coherence, sinc(2 f d / c).
        """
        count = len(self.microphones)
        distances = np.linalg.norm(self.microphones[:, None] - self.microphones, axis=2)
        values, vectors = np.linalg.eigh(
            np.sinc(2 * fft.rfftfreq(512, 1 / RATE)[:, None, None] * distances / SOUND_SPEED)
        )
        roots = (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.swapaxes(1, 2)
        filters = fft.fftshift(fft.irfft(roots, axis=0), axes=0) * np.hanning(512)[:, None, None]
        period = fft.prev_fast_len(len(recording), real=True)
        loop = sum(
            fft.rfft(np.roll(recording[:period], index * period // count))[:, None]
            * fft.rfft((filters[:, index] * self.gains).astype(np.float32), period, axis=0)
            for index in range(count)
        )
        noise = np.resize(np.roll(fft.irfft(loop, period, axis=0), rng.integers(period), axis=0), (length, count))
        return noise / rms(noise[:, 0])


def _speech_gain(responses: np.ndarray) -> np.float32:
    """The RMS gain of impulse responses for the long-term spectrum of speech, which falls above 500 Hz."""
    hertz = fft.rfftfreq(RESPONSE, 1 / RATE)
    spectrum = (hertz > 120) / (1 + (hertz / 500) ** 3)
    return np.float32(np.sqrt(np.mean(np.abs(fft.rfft(responses)) ** 2 @ spectrum) / spectrum.sum()))


@cache
def simulated_cabin(seed: int, layout: Layout) -> SimulatedCabin:
    """The cabin, with its impulse responses worked out once."""
    return SimulatedCabin(seed, layout)
