"""Print the figures of docs/sounds.md, through the monitor. Choose on dev; run test once."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from carmood.bundle import Bundle, load_bundle
from carmood.corpora import front_ends
from carmood.corpora.augment import SPEECH_RMS, speech_frames, trimmed
from carmood.corpora.bursts import load_bursts
from carmood.corpora.clips import load_clips
from carmood.corpora.noise import brakes, rms, siren
from carmood.drives.outcome import Outcome
from carmood.emotions import ROUSED
from carmood.evaluation.conditions import Condition
from carmood.evaluation.tables import percent, table
from carmood.monitor import Monitor
from carmood.plumbing.progress import track
from carmood.sound import HOP, RATE
from carmood.sources.files import read_audio
from tools.measure.shared import car_noises

#: Speech of which the detector and the head learnt no speaker, and of the first three no clip at all.
CORPORA = ("ravdess", "nemo", "emovo", "bangla", "cremad")
#: The background runs this long before and after a clip.
AROUND_S = 1.0
#: The first digits of the event clips that are not trained on.
EVENTS = {"dev": "3", "test": "45"}


@dataclass(frozen=True)
class Setting:
    name: str
    noise: tuple[Path, ...] = ()
    snr_db: float = 10.0
    front_end: Callable[[np.ndarray], np.ndarray] = np.asarray

    def hear(self, bundle: Bundle, clip: np.ndarray, seed: int = 0) -> Outcome:
        padded = np.pad(clip * np.float32(SPEECH_RMS / rms(clip)), int(AROUND_S * RATE))
        # The SNR is the clip's own, without the padding.
        condition = Condition(noise=self.noise, snr_db=self.snr_db - 10 * np.log10(len(padded) / len(clip)))
        monitor = Monitor(bundle)
        return Outcome.of(monitor.push(self.front_end(condition.apply(padded, seed))) + monitor.finish())

    def hear_all(self, bundle: Bundle, clips: Sequence[np.ndarray]) -> list[Outcome]:
        return [self.hear(bundle, clip, seed) for seed, clip in enumerate(track(clips, self.name))]


def bursts_of(outcome: Outcome, kind: str) -> list[float]:
    return [outburst.t - AROUND_S for outburst in outcome.outbursts if outburst.kind == kind]


def tally(outcomes: Sequence[Outcome]) -> list[int]:
    """How many there are, and how many of them got an estimate, a scream and laughter."""
    found = ((each.estimates, bursts_of(each, "scream"), bursts_of(each, "laughter")) for each in outcomes)
    return [len(outcomes), *(sum(map(bool, column)) for column in zip(*found, strict=True))]


def speech_rows(bundle: Bundle, data: Path, split: str, most: int, settings: list[Setting]) -> Iterator[list[object]]:
    clips = load_clips(data / "speech/manifest.csv", labels={"disappointment": ""}, corpora=CORPORA, splits=[split])
    groups = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(clips)):
        groups[clips[index].corpus, clips[index].emotion in ROUSED].append(clips[index])
    # Two in three are of the emotions that come nearest to screams and songs.
    chosen = [
        clip for (_, raised), group in groups.items() for clip in group[: most * (1 + raised) // 3 // len(CORPORA)]
    ]
    sounds = [trimmed(read_audio(clip.path))[0] for clip in chosen]
    for index, setting in enumerate(settings):
        yield [setting.name, *tally(setting.hear_all(bundle, sounds if index < 2 else sounds[index % 3 :: 3]))]


def burst_rows(bundle: Bundle, data: Path, split: str, settings: list[Setting]) -> Iterator[list[object]]:
    bursts = load_bursts(data / "bursts/manifest.csv", [split])
    for kind in ("scream", "laughter", "other", None):
        sounds = [burst.samples for burst in bursts if burst.kind == kind]
        for setting in settings if kind == "scream" else settings[:2]:
            outcomes = setting.hear_all(bundle, sounds)
            onsets = (speech_frames(sound).argmax() * HOP / RATE for sound in sounds)
            prompt = sum(
                any(t - onset <= 1 for t in bursts_of(outcome, "scream"))
                for outcome, onset in zip(outcomes, onsets, strict=True)
            )
            yield [kind or "near a scream", setting.name, *tally(outcomes), prompt]


def long_rows(bundle: Bundle, files: Sequence[Path], settings: list[Setting]) -> Iterator[list[object]]:
    sounds = [read_audio(file) for file in files]
    seconds = sum(map(len, sounds)) / RATE
    for setting in settings:
        outcomes = setting.hear_all(bundle, sounds)
        yield [
            setting.name,
            round(seconds),
            percent(sum(outcome.speech_seconds for outcome in outcomes) / seconds),
            sum(len(outcome.episodes()) for outcome in outcomes),
            *(sum(len(bursts_of(outcome, kind)) for outcome in outcomes) for kind in ("scream", "laughter")),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--most", type=int, default=450, help="clips of speech")
    args = parser.parse_args()
    bundle, data, split, noise = load_bundle(args.bundle), args.data, args.split, args.data / "noise"

    def found(folder: Path, pattern: str) -> tuple[Path, ...]:
        return tuple(sorted(folder.glob(pattern)))

    car = car_noises(data, split)
    cabin = found(noise / "cabin", "*.opus") if split == "test" else (*car, noise / "cabin/wipers.opus")
    songs = found(data / "songs", f"{split}_*.opus")
    music = tuple(file for file in found(noise / "music", "*.opus") if not file.name.startswith("macleod"))
    clean, noisy = Setting("clean"), Setting("car noise, 10 dB", car)
    wiener = Setting("Wiener suppressor", car, front_end=front_ends.wiener)
    compressor = Setting("8:1 compressor", car, front_end=front_ends.compressed)
    clipped = Setting("20 dB too much gain", car, front_end=partial(front_ends.amplified, gain_db=20))
    gate = Setting("gate", car, front_end=front_ends.gated)
    loud, over_songs = Setting("car noise, 0 dB", car, 0), Setting("over songs, 10 dB", songs)
    harder = [Setting(f"over songs, {snr} dB", songs, snr) for snr in (5, 0)]
    harder += [Setting(f"over instruments, {snr} dB", music, snr) for snr in (10, 5)]

    counts = ["clips", "got an estimate", "scream", "laughter"]
    settings = [clean, noisy, loud, wiener, compressor, clipped, gate, over_songs]
    print(table(["speech", *counts], speech_rows(bundle, data, split, args.most, settings + harder)), end="\n\n")
    header = ["bursts", "setting", *counts, "scream within 1 s"]
    print(table(header, burst_rows(bundle, data, split, settings)), end="\n\n")
    rows = [
        [name, *tally(clean.hear_all(bundle, [read_audio(file) for file in files]))]
        for name in ("baby_cry", "dog", "sneeze", "clock_tick", "rain")
        if (files := found(noise / "events", f"{name}_[{EVENTS[split]}]-*.opus"))
    ]
    babies = [read_audio(file) for file in found(noise / "babies", f"{split}_*.opus")]
    made = [
        (make.__name__, [make(np.random.default_rng(seed), 4 * RATE) for seed in range(20)]) for make in (siren, brakes)
    ]
    rows += [[name, *tally(clean.hear_all(bundle, sounds))] for name, sounds in (("babies", babies), *made)]
    print(table(["events", *counts], rows), end="\n\n")
    processed = [Setting(each.name, front_end=each.front_end) for each in (wiener, compressor)]
    for name, files, heard in (
        ("songs", songs, [clean, noisy, wiener, compressor]),
        ("instruments", music, [clean, noisy]),
        ("cabin noise", cabin, [clean, *processed]),
    ):
        header = [name, "seconds", "taken for speech", "alerts", "screams", "laughter"]
        print(table(header, long_rows(bundle, files, heard)), end="\n\n")


if __name__ == "__main__":
    main()
