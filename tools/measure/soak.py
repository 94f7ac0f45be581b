"""Run the daemon for long on a constructed drive, and fail if memory grows or a sample is lost.

    python -m tools.measure.soak fast data/ --hours 10 --vosk-model DIR
    python -m tools.measure.soak live data/ --minutes 20 --busy --vosk-model DIR

`fast` feeds PortAudio's callback from a pipe as fast as the daemon takes it; the rest of the shell is the real one,
except that it waits for words. `live` is `carmood run` on the virtual microphone.
"""

import argparse
import csv
import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import psutil
import soundfile

from carmood import client
from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.messages import Alert, Estimate, Health, State
from carmood.monitor import warm_up
from carmood.service.control import Control
from carmood.service.daemon import IDLE_S, Daemon
from carmood.service.memory import settle
from carmood.service.publisher import Publisher
from carmood.sound import RATE
from carmood.sources.microphone import RING_S
from carmood.sources.portaudio import BLOCK_S
from tools.rigs.cpu_limit import CpuLimit
from tools.rigs.fed_microphone import FedMicrophone
from tools.rigs.live_daemon import LiveDaemon, private_mb
from tools.rigs.virtual_microphone import VirtualMicrophone

MINUTE = 60 * RATE
#: Memory is judged by its peak in each tenth of the drive, the first being the warm-up.
PARTS = 10
MOST_GROWTH = 0.05


def drive(data: Path, talk_share: float) -> Iterator[np.ndarray]:
    """Minutes of cabin and road noise, at times with music or another sound, and talk in bursts at 5 to 25 dB."""
    random = np.random.default_rng(0)
    with (data / "speech" / "manifest.csv").open() as manifest:
        clips = [data / "speech" / row["path"] for row in csv.DictReader(manifest) if row["split"] != "test"]
    noise = {kind: sorted((data / "noise" / kind).glob("*.opus")) for kind in ("cabin", "road", "music", "events")}

    def pick(paths: list[Path], rms: float) -> np.ndarray:
        samples = soundfile.read(paths[random.integers(len(paths))], dtype="float32")[0]
        return samples * np.float32(rms / samples.std())

    owed = 0.0
    while True:
        minute = np.resize(pick(noise["cabin"] + noise["road"], 0.005), MINUTE)
        for kind in ("music", "events"):
            if random.random() < 0.1:
                sound = pick(noise[kind], 0.005)[:MINUTE]
                minute[: len(sound)] += sound
        owed += talk_share * MINUTE
        at = int(random.integers(10 * RATE))
        talking = owed > random.uniform(0, 30 * RATE)
        while talking and owed > 0 and at < MINUTE - 5 * RATE:
            clip = pick(clips, 0.005 * 10 ** (random.uniform(5, 25) / 20))[: MINUTE - at]
            minute[at : at + len(clip)] += clip
            at, owed = at + len(clip) + int(random.integers(RATE // 2, 2 * RATE)), owed - len(clip)
        yield minute


class Tally(Counter):
    """What a subscriber saw."""

    health: Health

    def add(self, item: object) -> None:
        match item:
            case Estimate(final=True):
                self[f"utterances, words {item.words}"] += 1
            case Alert(active=False):
                self["alerts"] += 1
            case Health():
                self.health = item
                self["seconds with work shed"] += bool(item.shed)
                self["seconds without the microphone"] += item.microphone not in ("ok", "starting")
                self["most lag, ms"] = max(self["most lag, ms"], round(1000 * item.lag_s))
            case client.Missed():
                self["messages missed"] += item.count

    def show(self) -> None:
        for name, count in sorted(self.items()):
            print(f"{name}: {count}")
        print(f"samples lost: {self.health.samples_lost}")


def serve_pipe(vosk_model: str) -> None:
    """The daemon of `fast`, in a process of its own so that the drive's making is not in its memory."""
    config = Config(words=WordsSettings(vosk_model=Path(vosk_model)))
    with Publisher(config.bus, source="live") as bus, Control(bus.endpoint) as control, Analyser(config) as analyser:
        warm_up(analyser.bundle)
        settle()
        with FedMicrophone() as microphone:
            daemon = Daemon(analyser, microphone, publisher=bus, control=control)

            def feed() -> None:
                for _ in range(int(IDLE_S / BLOCK_S)):
                    if not (block := sys.stdin.buffer.read(4 * round(BLOCK_S * RATE))):
                        daemon.stop()
                    microphone.feed(np.frombuffer(block, np.float32))

            microphone.after_read = feed
            daemon.run()


def fast(arguments: argparse.Namespace) -> bool:
    minutes, tally = round(60 * arguments.hours), Tally()
    peaks_mb = np.zeros((PARTS, 2))
    program = "import sys, tools.measure.soak; tools.measure.soak.serve_pipe(sys.argv[1])"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"CARMOOD_RUNTIME_DIR": folder}
        with (
            client.Subscriber(f"ipc://{folder}/bus") as subscriber,
            subprocess.Popen(
                [sys.executable, "-c", program, arguments.vosk_model], stdin=subprocess.PIPE, env=environment
            ) as daemon,
        ):
            process = psutil.Process(daemon.pid)
            for number, minute in enumerate(itertools.islice(drive(arguments.data, arguments.talk), minutes)):
                part = peaks_mb[number * PARTS // minutes]
                for seconds in np.split(minute, 6):
                    daemon.stdin.write(seconds.tobytes())
                    sizes = [private_mb(each) for each in (process, *process.children(recursive=True))]
                    np.maximum(part, (sizes[0], sum(sizes[1:])), out=part)
                    while item := subscriber.receive(0):
                        tally.add(item)
                if sys.stderr.isatty():
                    print(f"\rminute {number + 1} of {minutes}", end="", file=sys.stderr)
    for number, (own, recogniser) in enumerate(peaks_mb, 1):
        hour = number * arguments.hours / PARTS
        print(f"to hour {hour:4.1f}: peak private memory {own:.0f} MB + recogniser {recogniser:.0f} MB")
    totals = peaks_mb[1:].sum(axis=1)
    growth = totals.max() / totals.min() - 1
    tally.show()
    print(f"spread of the peaks after warm-up: {growth:.1%}")
    print(f"CPU: {os.times().children_user + os.times().children_system:.0f} s")
    return daemon.returncode == tally.health.samples_lost == 0 and growth <= MOST_GROWTH


def live(arguments: argparse.Namespace) -> bool:
    sound = np.concatenate(list(itertools.islice(drive(arguments.data, arguments.talk), arguments.minutes + 1)))
    tally = Tally()
    with ExitStack() as stack:
        if arguments.busy:
            burner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(burner.kill)
        microphone = stack.enter_context(VirtualMicrophone())
        microphone.play(sound)
        daemon = stack.enter_context(LiveDaemon(microphone, "--vosk-model", arguments.vosk_model.absolute()))
        first = last = daemon.expect(State, status="no_evidence")
        if arguments.cpu_share:
            stack.enter_context(CpuLimit(daemon.family, arguments.cpu_share))
        while last.sent < first.sent + 60 * arguments.minutes:
            tally.add(item := daemon.expect(object))
            last = item if isinstance(item, State) else last
        status = daemon.stop()
    tally.show()
    # Audio lost before it reached the daemon shows only as stream time that falls behind the clock.
    behind_s = (last.sent - first.sent) - (last.t - first.t)
    print(f"stream time behind the clock: {behind_s:.2f} s; load average: {os.getloadavg()[1]:.1f}")
    if arguments.cpu_share:
        print(f"shed at the end: {', '.join(tally.health.shed) or 'nothing'}")
        return status == 0 and tally["most lag, ms"] < 2000 * RING_S
    unbroken = tally.health.samples_lost == tally["seconds without the microphone"] == 0
    return status == 0 and unbroken and behind_s < 2 * IDLE_S


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["fast", "live"])
    parser.add_argument("data", type=Path, help="the corpora's folder")
    parser.add_argument("--vosk-model", type=Path, required=True)
    parser.add_argument("--hours", type=float, default=10, help="of a fast soak")
    parser.add_argument("--minutes", type=int, default=20, help="of a live soak")
    parser.add_argument("--busy", action="store_true", help="keep one core busy beside a live soak")
    parser.add_argument("--cpu-share", type=float, help="hold a live soak to this share of a core; only the lag counts")
    parser.add_argument("--talk", type=float, default=0.1, help="the share of the drive that is talk")
    arguments = parser.parse_args()
    passed = {"fast": fast, "live": live}[arguments.mode](arguments)
    print("passed" if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
