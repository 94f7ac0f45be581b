"""The daemon on a virtual microphone: CPU, latency, memory and start-up."""

import subprocess
import threading
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from carmood.corpora.scenes import REPORTING_CABINS, Scene, casts, stage
from carmood.messages import Estimate, Health, State
from carmood.sound import RATE
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, cost
from tools.rigs.cpu_limit import cpu_seconds
from tools.rigs.live_daemon import CARMOOD, LiveDaemon, private_mb
from tools.rigs.virtual_microphone import VirtualMicrophone

IDLE_S = 20


def rows(material: Material) -> Iterator[Row]:
    talk, _ = material.drive(material.clips("librispeech", 5), pause_s=0.2)
    vosk = _vosk_alone(material, talk)

    def share(measure: str, cpu_s: float, samples: np.ndarray, target: str) -> Row:
        ours = cpu_s / (len(samples) / RATE)
        peer = f"Vosk alone on speech, in real time: {1000 * vosk:.0f} ms/s"
        return Row(measure, f"{1000 * ours:.1f} ms/s", peer, f"{ours / vosk:.0%} of its CPU", target)

    with VirtualMicrophone() as microphone:
        with LiveDaemon(microphone, "--vosk-model", material.vosk_model) as daemon:
            daemon.expect(Health, recogniser="ok")
            yield from _start_up(microphone, material)
            quiet = material.noise(IDLE_S)
            yield share("daemon in car noise, nobody speaking", _play(microphone, daemon, quiet)[0], quiet, "6 %")
            cpu_s, estimates, _ = _play(microphone, daemon, talk)
            heard = [estimate.words == "heard" for _, estimate in estimates if estimate.final]
            yield share(f"daemon during speech ({sum(heard)} of {len(heard)} finals with words)", cpu_s, talk, "50 %")
            yield from _latency(microphone, daemon, material)
        with LiveDaemon(microphone, "--no-words") as daemon:
            daemon.expect(State)
            _, _, megabytes = _play(microphone, daemon, talk[: 15 * RATE])
            yield Row("peak private memory without words", f"{megabytes:.0f} MB", target="200 MB")
    cast = casts(material.listed("cremad"), material.noises, first_cabin=REPORTING_CABINS)[0]
    options = "--vosk-model", material.vosk_model, "--roles", "driver,cabin,reference"
    with VirtualMicrophone(channels=3) as microphone, LiveDaemon(microphone, *options) as daemon:
        daemon.expect(Health, recogniser="ok")
        for who, letter, target in ("the radio plays", "r", "20 %"), ("a passenger talks", "p", "25 %"):
            scene = _without_pauses(stage(cast, letter * 12, "console"))
            cpu_s, _, _ = _play(microphone, daemon, scene)
            yield share(f"daemon while {who}, two microphones and a reference", cpu_s, scene, target)


def _without_pauses(scene: Scene) -> np.ndarray:
    """The loudspeakers' sentences follow closely already, and a cut would part their echo from its reference."""
    if scene.turns[0].who == "radio":
        return scene.samples
    return np.concatenate([scene.samples[round(turn.start * RATE) : round(turn.end * RATE)] for turn in scene.turns])


def _vosk_alone(material: Material, talk: np.ndarray) -> float:
    """Its share of a core when it is fed this talk in real time."""
    peer = "-m", "tools.benchmark.vosk_alone", material.vosk_model
    loading = cost(*peer, material.write("none.wav", talk[:0])).cpu_s
    return (cost(*peer, material.write("speech.wav", talk), "paced").cpu_s - loading) / (len(talk) / RATE)


def _play(microphone: VirtualMicrophone, daemon: LiveDaemon, samples: np.ndarray) -> tuple[float, list, float]:
    """The daemon's CPU seconds, the estimates with the times of their arrival, and its peak memory."""
    family, estimates, peak = daemon.family(), [], 0.0
    before, player = cpu_seconds(family), microphone.play(samples)
    while player.poll() is None:
        if isinstance(item := daemon.subscriber.receive(0.1), Estimate):
            estimates.append((time.monotonic(), item))
            # After a final estimate nothing else is due, so looking delays nothing.
            if item.final:
                peak = max(peak, sum(map(private_mb, family)))
    return cpu_seconds(family) - before, estimates, peak


def _start_up(microphone: VirtualMicrophone, material: Material) -> Iterator[Row]:
    with VirtualMicrophone() as other:
        began = time.monotonic()
        with LiveDaemon(other, "--vosk-model", material.vosk_model) as daemon:
            while "ready" not in daemon.log:
                time.sleep(0.02)
            yield Row("start to ready, warm cache", f"{time.monotonic() - began:.1f} s", target="3 s")
    yield Row("`--help`", f"{median(cost('-m', 'carmood', '--help').wall_s for _ in range(5)):.2f} s", target="0.3 s")
    microphone.hum(5)
    times = []
    for _ in range(5):
        began = time.monotonic()
        with subprocess.Popen([*CARMOOD, "listen", "--json"], env=microphone.env, stdout=subprocess.PIPE) as listen:
            listen.stdout.readline()
            times.append(time.monotonic() - began)
            listen.terminate()
    microphone.hush()
    yield Row("`listen`, to its first message", f"{median(times):.2f} s", target="0.3 s")


def _latency(microphone: VirtualMicrophone, daemon: LiveDaemon, material: Material) -> Iterator[Row]:
    samples, spans = material.drive([*material.clips("cremad", 26), *material.clips("commands", 14)], pause_s=1.0)
    # A second listener on the microphone tells when each sample really came out of it.
    command = ["pacat", "--record", "--device=cabin.monitor", "--format=s16le", "--rate=16000", "--channels=1"]
    chunks: list[tuple[float, bytes]] = []
    with subprocess.Popen([*command, "--latency-msec=10"], env=microphone.env, stdout=subprocess.PIPE) as witness:
        reads = iter(lambda: witness.stdout.read(320), b"")
        thread = threading.Thread(target=lambda: chunks.extend((time.monotonic(), chunk) for chunk in reads))
        thread.start()
        time.sleep(1)
        _, estimates, megabytes = _play(microphone, daemon, samples)
        witness.terminate()
        thread.join()
    recorded = b"".join(chunk for _, chunk in chunks)
    pcm = np.rint(samples * 32768).clip(-32768, 32767).astype("<i2")
    first, last = [], []
    for start, end in spans:
        # Each is looked up by its own samples, since a stalled player leaves silence between.
        began, ended = (chunks[recorded.index(pcm[at : at + 32].tobytes()) // 320][0] for at in (start, end))
        arrivals = [(arrived, estimate) for arrived, estimate in estimates if began < arrived < ended + 1.2]
        first.append(arrivals[0][0] - began if arrivals else np.inf)
        last.append(max((arrived - ended for arrived, estimate in arrivals if estimate.final), default=np.inf))
    for measure, delays, target in ("end of speech to final", last, 330), ("start of speech to first", first, 1200):
        middle, high = 1000 * np.percentile(delays, [50, 95], method="inverted_cdf")
        figure = f"median {middle:.0f} ms, p95 {high:.0f} ms"
        yield Row(f"{measure} estimate, {len(spans)} clips", figure, target=f"p95 {target} ms")
    yield Row("peak private memory with words", f"{megabytes:.0f} MB", target="400 MB")
