"""What the benchmark runs on: test clips, to which no code was tuned, and drives constructed from them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from carmood.corpora.augment import trimmed
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.noise import rms
from carmood.evaluation.conditions import noise_stretch
from carmood.sound import RATE
from carmood.sources.files import read_audio

LEVEL = 0.05


@dataclass(frozen=True)
class Material:
    data: Path
    vosk_model: Path
    scratch: Path
    hours: float
    files: int

    @cache  # noqa: B019 (one instance lives as long as the run)
    def listed(self, corpus: str) -> list[Clip]:
        """The corpus's test clips, in a fixed random order."""
        clips = load_clips(self.data / "speech" / "manifest.csv", corpora=[corpus], splits=["test"])
        return [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]

    def clips(self, corpus: str, count: int) -> list[np.ndarray]:
        return [read_audio(clip.path) for clip in self.listed(corpus)[:count]]

    @property
    def noises(self) -> tuple[Path, ...]:
        return tuple(sorted((self.data / "noise" / "cabin").glob("*car*.opus")))

    def noise(self, seconds: float) -> np.ndarray:
        """Car noise 10 dB under the speech of `drive`."""
        return noise_stretch(self.noises, 0, int(seconds * RATE)) * np.float32(LEVEL * 10 ** (-10 / 20))

    def drive(
        self, clips: list[np.ndarray], *, pause_s: float = 0, pause_share: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The clips in car noise with pauses between, and the samples (clips, 2) at which each one's speech lies."""
        pieces, spans = [np.zeros(RATE, np.float32)], []
        for clip in clips:
            samples, start, end = trimmed(clip, 0.1)
            spans.append(np.array([start, end]) + sum(map(len, pieces)))
            pause = int(pause_s * RATE + len(samples) * pause_share / (1 - pause_share))
            pieces += [samples * (LEVEL / rms(samples)), np.zeros(pause, np.float32)]
        speech = np.concatenate(pieces)
        return speech + self.noise(len(speech) / RATE + 1)[: len(speech)], np.array(spans)

    def write(self, name: str, samples: np.ndarray, repeats: int = 1) -> Path:
        with soundfile.SoundFile(path := self.scratch / name, "w", RATE, 1, "PCM_16") as file:
            for _ in range(repeats):
                file.write(samples)
        return path
