"""Each interface on a small, a middling and a large input, with start-up included. The voice alone is used."""

import csv
import itertools
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from carmood.bundle import load_bundle
from carmood.monitor import Monitor, warm_up
from carmood.sound import RATE
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, cost, sized_row

CARMOOD = "-m", "carmood"


def rows(material: Material) -> Iterator[Row]:
    yield from _lengths(material)
    yield from _files(material)
    with (material.data / "text" / "goemotions_en.csv").open(encoding="utf-8") as file:
        texts = [row["text"].replace("\n", " ") for row in csv.DictReader(file) if row["split"] == "test"]
    counts = 1, material.files // 10, material.files
    lines = ["\n".join(itertools.islice(itertools.cycle(texts), count)) for count in counts]
    yield sized_row("`spot`", counts, "lines", [cost(*CARMOOD, "spot", "--json", given=text) for text in lines])


def _lengths(material: Material) -> Iterator[Row]:
    drive, spans = material.drive([*material.clips("cremad", 30), *material.clips("librispeech", 6)], pause_share=0.75)
    drive, second = drive[: 360 * RATE], drive[spans[0, 0] :][:RATE]
    inputs = [(second, 1), *((drive, max(1, round(hours * 10))) for hours in (material.hours / 10, material.hours))]
    paths = [material.write(f"{index}.wav", *each) for index, each in enumerate(inputs)]
    sizes = tuple(round(len(samples) * repeats / RATE) for samples, repeats in inputs)
    for command in ("replay", "classify"):
        costs = [cost(*CARMOOD, command, path, "--json", "--no-words") for path in paths]
        yield sized_row(f"`{command}`", sizes, "s of audio", costs)
    warm_up(bundle := load_bundle())
    times = []
    for samples, repeats in inputs:
        monitor, began = Monitor(bundle), time.process_time()
        for _, start in itertools.product(range(repeats), range(0, len(samples), 640)):
            monitor.push(samples[start : start + 640])
        monitor.finish()
        times.append(f"{time.process_time() - began:.3g}")
    yield Row(
        f"`Monitor.push`, 40 ms blocks, {' / '.join(map(str, sizes))} s of audio", f"{' / '.join(times)} s of CPU"
    )


def _files(material: Material) -> Iterator[Row]:
    """The files are links to 400 clips."""
    clips = material.listed("cremad")[:400]
    sources = [material.write(f"clip{index}.wav", each) for index, each in enumerate(material.clips("cremad", 400))]

    @cache
    def folder(count: int) -> Path:
        for index in range(count):
            clip = clips[index % len(clips)]
            link = material.scratch / f"files{count}" / clip.emotion / clip.speaker / f"{index}.wav"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(sources[index % len(clips)])
        return material.scratch / f"files{count}"

    counts = 1, material.files // 10, material.files
    folders = list(map(folder, counts))
    for command in ("classify", "evaluate", "replay"):
        costs = [cost(*CARMOOD, command, each, "--json", "--no-words") for each in folders]
        yield sized_row(f"`{command}`", counts, "files", costs)
