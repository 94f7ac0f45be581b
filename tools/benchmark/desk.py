"""The commands around the monitor, on a small and a large input, with start-up included."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from carmood.analyser import Analyser
from carmood.config import Config, RecordSettings, WordsSettings
from carmood.sound import RATE
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, cost, sized_row
from tools.rigs.cpu_limit import cpu_seconds
from tools.rigs.live_daemon import CARMOOD

COMMAND = "-m", "carmood"
#: Clips in the small drive, and in the large one, which lasts about an hour.
SIZES = 24, 400
BRIDGE_S = 10


def rows(material: Material) -> Iterator[Row]:
    scratch = material.scratch
    calm, _ = material.drive(material.clips("librispeech", 60), pause_s=0.3)
    talks = [material.write(f"talk{seconds}.wav", calm[: seconds * RATE]) for seconds in (20, 300)]
    costs = [cost(*COMMAND, "enrol", each, "--profile", each.with_suffix(".json")) for each in talks]
    yield sized_row("`enrol`", (20, 300), "s of audio", costs)

    drives, minutes = zip(*(_labelled_recording(material, count) for count in SIZES), strict=True)
    commands = {
        "`export`": lambda drive: ("export", drive, "--out", drive.parent.with_suffix(".out")),
        "`replay --report --with-audio`": lambda drive: (
            *("replay", drive, "--no-words"),
            *("--report", scratch / "report.html", "--with-audio"),
        ),
        "`train`, adapting": lambda drive: ("train", drive, "--out", drive.parent.with_suffix(".bundle"), "--force"),
    }
    for name, command in commands.items():
        yield sized_row(name, minutes, "min of a recording", [cost(*COMMAND, *command(drive)) for drive in drives])
    yield _bridge(scratch)


def _labelled_recording(material: Material, count: int) -> tuple[Path, int]:
    samples, spans = material.drive(material.clips("cremad", count), pause_share=0.75)
    record = RecordSettings(folder=material.scratch / f"recording{count}", file_mb=1000)
    with Analyser(Config(words=WordsSettings(enabled=False), record=record)) as analyser:
        list(analyser.analyse(np.array_split(samples[: 3590 * RATE], count)))
    (drive,) = record.folder.iterdir()
    labelled = zip(spans / RATE, material.listed("cremad"), strict=False)
    lines = [f"{start - 0.2:.2f},{end + 0.1:.2f},{clip.emotion}\n" for (start, end), clip in labelled if end < 3580]
    drive.with_suffix(".csv").write_text("start,end,emotion\n" + "".join(lines))
    return drive, round(min(len(samples) / RATE, 3590) / 60)


def _bridge(scratch: Path) -> Row:
    """On python-can's virtual bus, fed by a replay of the demo in real time."""
    endpoint = f"ipc://{scratch}/bus"
    replay = [*CARMOOD, "demo", "--no-words", "--bind", endpoint, "--speed", "1"]
    bridge = [*CARMOOD, "bridge", "can", "--interface", "virtual", "--connect", endpoint]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(replay, **quiet) as source, subprocess.Popen(bridge, **quiet) as running:
        time.sleep(5)
        before = cpu_seconds([process := psutil.Process(running.pid)])
        time.sleep(BRIDGE_S)
        share, megabytes = (cpu_seconds([process]) - before) / BRIDGE_S, process.memory_info().rss / 1e6
        running.terminate()
        source.terminate()
    return Row("`bridge can`", f"{100 * share:.2f} % of a core; {megabytes:.0f} MB")
