"""Constructed surprise: acted sentences, given the melody of astonishment by Praat's overlap-add resynthesis.

Few corpora have spoken surprise, and a model that meets it only there learns their language in its place.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from carmood.corpora.clips import Clip
from carmood.corpora.noise import Generator
from carmood.plumbing.progress import track
from carmood.plumbing.storage import replacing
from carmood.sound import RATE
from carmood.sources.files import read_audio

#: For each speaker: the emotion acted -> how many such clips become surprise, and how many keep their label.
#: Those are resynthesised too, so that its traces tell nothing.
COUNTS = {"joy": (4, 2), "neutral": (4, 4), "fear": (1, 1), "anger": (1, 1), "sadness": (0, 1), "disgust": (0, 1)}


def construct_surprise(clips: Sequence[Clip], folder: Path, seed: int) -> list[Clip]:
    """Clips of a corpus named CORPUS_intoned, written into `folder` unless they are there."""
    rng = np.random.default_rng(seed)
    groups = defaultdict(list)
    for index in rng.permutation(len(clips)):
        groups[clips[index].group, clips[index].emotion].append(clips[index])
    made: list[Clip] = []
    for (speaker, emotion), own in track(sorted(groups.items()), "constructing surprise"):
        changed, kept = COUNTS.get(emotion, (0, 0))
        for number, clip in enumerate(own[: changed + kept]):
            label, path = "surprise" if number < changed else emotion, folder / f"{len(made)}.wav"
            if not path.exists():
                own_rng, samples = np.random.default_rng((seed, len(made))), read_audio(clip.path)
                sound = intoned(own_rng, samples, surprised=number < changed, calm=emotion == "neutral")
                folder.mkdir(exist_ok=True)
                with replacing(path) as file:
                    soundfile.write(file, sound, RATE, "PCM_24", format="WAV")
            names = {"speaker": f"{speaker} intoned", "corpus": f"{clip.corpus}_intoned"}
            made.append(replace(clip, path=path, emotion=label, **names))
    return made


def intoned(rng: Generator, samples: np.ndarray, *, surprised: bool, calm: bool) -> np.ndarray:
    """With the melody of surprise, or else with its own, a little changed."""
    from parselmouth import Sound
    from parselmouth.praat import call

    manipulation = call(Sound(samples, RATE), "To Manipulation", 0.01, 70, 600)
    tier = call(manipulation, "Extract pitch tier")
    if call(tier, "Get number of points") < 10:
        return samples
    times, hertz = call(call(tier, "Down to TableOfReal", "Hertz"), "To Matrix").values.T
    semitones = 12 * np.log2(hertz / np.median(hertz))
    # Further off, it is the tracker's octave error more often than the voice.
    times, semitones = times[abs(semitones) < 9], semitones[abs(semitones) < 9]
    place = np.linspace(0, 1, len(times))
    if surprised:
        semitones = semitones * rng.uniform(0.6, 1.3) + _astonishment(rng, place) + rng.uniform(-1, 2) + 3 * calm
    else:
        semitones = semitones * rng.uniform(0.9, 1.3) + rng.normal(0, 1) + _bump(place, rng.random()) * rng.normal(0, 2)
    call(tier, "Remove points between", 0, len(samples) / RATE)
    for time, pitch in zip(times[::2], np.median(hertz) * 2 ** (semitones[::2] / 12), strict=True):
        call(tier, "Add point", time, min(pitch, 650))
    call([tier, manipulation], "Replace pitch tier")
    return call(manipulation, "Get resynthesis (overlap-add)").values[0].astype(np.float32)


def _astonishment(rng: Generator, place: np.ndarray) -> np.ndarray:
    """Semitones over the voiced time from 0 to 1: a steep last rise or a high late peak, often after an early one."""
    turn, height = rng.uniform(0.62, 0.88), rng.uniform(7, 14)
    rise = np.clip((place - turn) / (1 - turn) * rng.uniform(1, 1.6), 0, 1)
    late = rise if rng.random() < 0.55 else _bump(place, turn + 0.04)
    early = _bump(place, rng.uniform(0.1, 0.35)) * rng.uniform(0, 7)
    return early - _bump(place, turn - 0.12) * rng.uniform(0, 3) + late * height


def _bump(place: np.ndarray, centre: float) -> np.ndarray:
    return np.exp(-(((place - centre) / 0.12) ** 2))
