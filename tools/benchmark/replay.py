"""A whole replay with words beside Vosk alone, as commands, start-up included."""

from collections.abc import Iterator

import numpy as np

from carmood.sound import RATE
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, against, cost


def rows(material: Material) -> Iterator[Row]:
    clips = [*material.clips("librispeech", 10), *material.clips("commands", 16), *material.clips("cremad", 16)]
    samples, _ = material.drive(clips, pause_share=0.75)
    path, seconds = material.write("quarter.wav", samples), len(samples) / RATE
    replay = "carmood", "replay", path, "--vosk-model", material.vosk_model
    commands = replay, (*replay, "--json"), ("tools.benchmark.vosk_alone", material.vosk_model, path)
    *ours, peer = np.median([[cost("-m", *command).cpu_s for command in commands] for _ in range(3)], axis=0)
    measure = f"`replay` with words, {seconds / 60:.0f} min, a quarter speech"
    for name, cpu_s in zip((measure, "the same with `--json`, which adds early estimates"), ours, strict=True):
        yield against(name, cpu_s, "Vosk alone", peer, seconds, "2x")
