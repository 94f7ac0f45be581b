"""Constructed scenes in a simulated cabin: who says what, when, and from which seat.

for cast in casts(clips, noises, first_cabin=CHOOSING_CABINS):
    scene = perform(cast, "angry_passenger", "console")
    scene.samples, scene.roles, scene.turns   # with one microphone: scene.mono
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from carmood.corpora.augment import trimmed
from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator, rms, road
from carmood.corpora.simulator import RESPONSE, Layout, Seat, SimulatedCabin, simulated_cabin
from carmood.corpora.songs import band
from carmood.emotions import NEUTRAL
from carmood.errors import CarmoodError
from carmood.events import Role
from carmood.sound import RATE
from carmood.sources.files import read_audio

ANGER = "anger"
#: The RMS of the driver's calm speech at the driver's microphone (-30 dBFS), and how much louder anger is.
LEVEL, ANGER_DB = 0.03, 6.0
SNR_DB = 10.0
ENROLMENT_CLIPS = 8
#: The first seeds of the cabins that settings are chosen in, and of those that results are reported from.
CHOOSING_CABINS, REPORTING_CABINS = 0, 100_000
#: Seconds between two sentences of one person, and of two people, who may overlap.
PAUSE_S, ANSWER_S, RADIO_PAUSE_S = (0.8, 1.6), (-0.3, 0.9), (0.15, 0.5)
PASSENGER_SEATS: tuple[Seat, ...] = ("front", "behind", "front", "across", "behind")

#: A letter is a sentence by the driver, a passenger or the radio, in capitals if it is angry.
SCRIPTS = {
    "angry_passenger": "pdpd" + "PPd" * 4,
    "answered": "dpdpdd" + "Dpp" * 6,
    "falls_silent": "dddd" + "D" * 6 + "p" * 16,
    "radio_play": "R" * 12,
    "over_radio": "dddd" + "D" * 6,
    "alone": "dddd" + "D" * 6,
}
_WHO = {"d": "driver", "p": "passenger", "r": "radio"}


@dataclass(frozen=True)
class Actor:
    name: str
    calm: tuple[Path, ...]
    angry: tuple[Path, ...]


@dataclass(frozen=True)
class Cast:
    """One driver, with the car, the company and the noise that they have in every scene."""

    driver: Actor
    #: Calm clips of the driver that no scene holds.
    enrolment: tuple[Path, ...]
    passenger: Actor
    radio: Actor
    seat: Seat
    cabin: int
    #: None is synthetic road noise.
    noise: Path | None


class Turn(NamedTuple):
    """A sentence, in seconds as the microphones hear it. `who` is driver, passenger or radio."""

    start: float
    end: float
    who: str
    emotion: str


class Scene(NamedTuple):
    #: (samples, channels): the driver's microphone, the other microphones, and the reference.
    samples: np.ndarray
    turns: list[Turn]
    roles: tuple[Role, ...]

    @property
    def mono(self) -> np.ndarray:
        """What a car with one microphone hears."""
        return np.ascontiguousarray(self.samples[:, 0])


def casts(clips: Sequence[Clip], noises: Sequence[Path] = (), *, first_cabin: int = CHOOSING_CABINS) -> list[Cast]:
    """A cast for each speaker with enough neutral and angry clips. The others of their corpus keep them company."""
    rng = np.random.default_rng(first_cabin)
    paths: dict[tuple[str, str], dict[str, list[Path]]] = {}
    for clip in sorted(clips, key=lambda clip: clip.path):
        if clip.speaker and clip.emotion in (NEUTRAL, ANGER):
            paths.setdefault((clip.corpus, clip.speaker), {NEUTRAL: [], ANGER: []})[clip.emotion].append(clip.path)
    corpora: dict[str, list[Actor]] = {}
    for (corpus, name), own in sorted(paths.items()):
        calm, angry = (tuple(each[index] for index in rng.permutation(len(each))) for each in own.values())
        if len(calm) > ENROLMENT_CLIPS + 1 and angry:
            corpora.setdefault(corpus, []).append(Actor(name, calm, angry))
    found: list[Cast] = []
    for actors in corpora.values():
        for actor in actors if len(actors) > 1 else ():
            others = [actors[index] for index in rng.permutation(len(actors)) if actors[index] is not actor]
            driver = Actor(actor.name, actor.calm[ENROLMENT_CLIPS:], actor.angry)
            seat = PASSENGER_SEATS[len(found) % len(PASSENGER_SEATS)]
            noise = noises[len(found) % len(noises)] if noises else None
            cabin = first_cabin + len(found)
            found.append(Cast(driver, actor.calm[:ENROLMENT_CLIPS], others[0], others[-1], seat, cabin, noise))
    if not found:
        raise CarmoodError(
            f"cabin scenes need two named speakers of one corpus, each with {ENROLMENT_CLIPS + 2} neutral clips "
            "and an angry one"
        )
    return found


def perform(cast: Cast, name: str, layout: Layout, *, snr_db: float = SNR_DB) -> Scene:
    """The scene of `SCRIPTS` called `name`. Its timing is the same in every layout."""
    return stage(cast, SCRIPTS[name], layout, talk_radio=name == "over_radio", snr_db=snr_db)


def with_music(scene: Scene, cast: Cast, layout: Layout) -> Scene:
    """The scene over music that never pauses, and is 6 dB softer than the driver."""
    music = band(np.random.default_rng(cast.cabin), len(scene.samples))[:, None]
    music = music * (LEVEL / 2 / rms(music))
    added = np.hstack((simulated_cabin(cast.cabin, layout).play(music), music), dtype=np.float32)
    return scene._replace(samples=scene.samples + added)


def enrolment(cast: Cast, layout: Layout, *, snr_db: float = SNR_DB) -> Scene:
    """The driver's calm talk, alone in the same car and noise, from clips that no scene holds."""
    alone = Actor(cast.driver.name, cast.enrolment, ())
    return stage(replace(cast, driver=alone), "d" * len(cast.enrolment), layout, snr_db=snr_db)


def stage(cast: Cast, script: str, layout: Layout, *, talk_radio: bool = False, snr_db: float = SNR_DB) -> Scene:
    """Any script in the letters of `SCRIPTS`. With `talk_radio`, calm talk is on the air throughout."""
    rng = np.random.default_rng([cast.cabin, *script.encode()])
    cabin = simulated_cabin(cast.cabin, layout)
    lines = _lines(rng, cast, script, 1.0)
    length = round((max(turn.end for turn, _, _ in lines) + 1.5) * RATE)
    if talk_radio:
        lines += _lines(rng, cast, "r" * (length // RATE), 0.2, until=length / RATE - 0.5)
    heard = np.zeros((length + RESPONSE, len(cabin.microphones)), np.float32)
    programme = np.zeros((length, 1), np.float32)
    for turn, first, speech in lines:
        if turn.who == "radio":
            programme[first : first + len(speech), 0] += speech
        else:
            spoken = cabin.say(rng, "driver" if turn.who == "driver" else cast.seat, speech)
            heard[first : first + len(spoken)] += spoken
    noise = cabin.diffuse(rng, _noise(cast.noise), length) * (LEVEL * 10 ** (-snr_db / 20))
    heard = heard[:length] + noise + (cabin.play(programme) if programme.any() else 0)
    roles: tuple[Role, ...] = ("driver", *("cabin",) * (heard.shape[1] - 1), "reference")
    return Scene(
        np.hstack((heard, programme), dtype=np.float32), sorted(_heard(cabin, line[0]) for line in lines), roles
    )


def _heard(cabin: SimulatedCabin, turn: Turn) -> Turn:
    delay = cabin.delay_s if turn.who == "radio" else 0
    return turn._replace(start=turn.start + delay, end=turn.end + delay)


def _lines(
    rng: Generator, cast: Cast, script: str, time: float, until: float = np.inf
) -> list[tuple[Turn, int, np.ndarray]]:
    """Each sentence from `time` on, with the sample at which its clip begins, and the clip at its loudness."""
    clips: dict[str, Iterator[Path]] = {}
    for letter, actor in zip("dpr", (cast.driver, cast.passenger, cast.radio), strict=True):
        clips |= {letter: cycle(actor.calm), letter.upper(): cycle(actor.angry)}
    lines = []
    for letter, following in zip(script, script[1:].lower() + " ", strict=True):
        speech, start, end = _sentence(next(clips[letter]))
        turn = Turn(time, time + (end - start) / RATE, _WHO[letter.lower()], ANGER if letter.isupper() else NEUTRAL)
        if turn.end > until:
            break
        lines.append((turn, round(time * RATE) - start, speech * (10 ** (ANGER_DB / 20) if letter.isupper() else 1)))
        pause = ANSWER_S if following != letter.lower() else RADIO_PAUSE_S if following == "r" else PAUSE_S
        time = turn.end + rng.uniform(*pause)
    return lines


@lru_cache(256)
def _sentence(path: Path) -> tuple[np.ndarray, int, int]:
    """A clip at `LEVEL` without its long silences, faded, and the samples at which its speech starts and ends."""
    clip = read_audio(path)
    if len(clip) < RATE // 4 or not clip.any():
        raise CarmoodError(f"{path} is silent or too short for a scene")
    speech, start, end = trimmed(clip * (LEVEL / rms(clip)), 0.15)
    ramp = np.arange(len(speech), dtype=np.float32) / (0.02 * RATE)
    return speech * np.minimum(ramp, ramp[::-1]).clip(max=1), int(start), int(end)


@lru_cache(8)
def _noise(path: Path | None) -> np.ndarray:
    recording = read_audio(path) if path else road(np.random.default_rng(0), 20 * RATE).astype(np.float32)
    if len(recording) < RATE or not recording.any():
        raise CarmoodError(f"{path} is silent or under a second long, so it cannot serve as noise")
    return recording
