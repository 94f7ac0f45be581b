"""Measure the alerts of docs/driver.md on constructed drives, by voice alone, or search their rules.

    python -m tools.measure.alerts data --split test
    python -m tools.measure.alerts data --search

Each drive is heard once, and what was heard is cached. `dev` includes the training speakers of the never-trained
corpora. A rule that the search prints goes into the recipe's [alerts] table.
"""

import argparse
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from carmood.analyser import Analyser
from carmood.bundle import Bundle
from carmood.config import AlertRule, Config, DriverSettings, WordsSettings
from carmood.corpora import front_ends
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.labels import Label
from carmood.drives.outcome import Outcome
from carmood.emotions import NEUTRAL
from carmood.evaluation.conditions import Condition
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.observed import Observed, judge_observed, observe
from carmood.evaluation.rules import alerts_under, candidate_rules, estimates_of
from carmood.evaluation.scripts import GAP_S, TURN, Script, perform, talks, turns
from carmood.evaluation.tables import table
from carmood.monitor import Monitor
from tools.measure.shared import NEVER_TRAINED, TRAINED, cached, car_noises

EVERYDAY = ("librispeech", "commands", "ocean", "ocean_children")
FRONT_ENDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.asarray,
    "a 20 dB Wiener suppressor": front_ends.wiener,
    "WebRTC's suppressor": front_ends.webrtc_suppressed,
    "an 8:1 compressor": front_ends.compressed,
    "WebRTC's gain control": front_ends.webrtc_levelled,
    "a gate": front_ends.gated,
    "20 dB too much gain": partial(front_ends.amplified, gain_db=20),
}
#: A speaker's calm drive has so many clips at most.
CALM_CLIPS = 40


class Drive(NamedTuple):
    script: Script
    cabin: Condition
    front_end: str = "none"
    #: The pause after each clip that follows the opening.
    gap_s: float = GAP_S


class Row(NamedTuple):
    title: str
    drives: list[Drive]
    #: What a drive with an alert is worth in the search: above 0 where it should have one.
    worth: float
    #: How soon after the turn the alert must come; None counts any.
    within_s: float | None = None


def plan(data: Path, split: str, kind: str) -> list[Row]:
    def clips(corpora: Sequence[str]) -> list[Clip]:
        splits = ["train", "dev"] if split == "dev" and corpora == NEVER_TRAINED else [split]
        return load_clips(data / "speech/manifest.csv", labels={"calm": NEUTRAL}, corpora=corpora, splits=splits)

    def turning(chosen: list[Clip], emotion: str, draws: int) -> list[Script]:
        return [script for seed in range(draws) for script in turns(chosen, emotion, seed=seed)]

    def calm(chosen: list[Clip], most: int, seed: int = 0) -> list[Script]:
        scripts = talks([clip for clip in chosen if clip.emotion == NEUTRAL], seed=seed)
        return [Script(each.name, each.clips[:most]) for each in scripts]

    car, never, cremad = Condition(noise=car_noises(data, split)), clips(NEVER_TRAINED), clips(["cremad"])
    draws = 4 if split == "test" else 2

    def driven(scripts: list[Script], cabin: Condition = car, **how: object) -> list[Drive]:
        return [Drive(script, cabin, **how) for script in scripts]

    once = 1 if split == "test" else 3
    rows = [
        Row("never-trained speakers who turn, alerted within 15 s", driven(turning(never, kind, draws)), 1.0, 15),
        Row("never-trained speakers who turn glad, alerted", driven(turning(never, "joy", draws)), -1.2),
        Row("drives of everyday talk, alerted", driven(talks(clips(EVERYDAY))), -4.0),
        Row("calm speakers of the acted corpora, alerted", driven(calm(never + clips(TRAINED), CALM_CLIPS)), -2.0),
        Row("CREMA-D speakers who turn, alerted within 10 s", driven(turning(cremad, kind, once)), 0.4, 10),
        Row(
            "the same with one sentence every 40 s, alerted", driven(turning(cremad, kind, once), gap_s=37.5), 0.3, 170
        ),
    ]
    for name in FRONT_ENDS if kind == "anger" else ():
        quiet = [script for seed in range(2) for script in calm(cremad, sum(TURN), seed)]
        through = partial(driven, cabin=Condition(noise=car_noises(data, split, "car_60mph.opus")), front_end=name)
        rows += [
            Row(f"front end {name}: angry drives alerted", through(turning(cremad, kind, 2)), 0.06, 60),
            Row(f"front end {name}: calm drives alerted", through(quiet), -0.2),
        ]
    return rows


def hear(analyser: Analyser, drive: Drive) -> tuple[list[Label], Observed]:
    labels: list[Label] = []
    sound = np.concatenate(list(perform(drive.script, drive.cabin, labels, later_gap_s=drive.gap_s)))
    return labels, observe(Monitor(analyser.bundle), [FRONT_ENDS[drive.front_end](sound.astype(np.float32))])


def alerted(row: Row, labels: list[Label], outcome: Outcome) -> bool:
    """A turn counts only if no alert came before it."""
    starts = [episode.start for episode in outcome.episodes()]
    if row.within_s is None or not starts:
        return bool(starts)
    return 0 <= starts[0] - labels[TURN[0]].start <= row.within_s


def search(bundle: Bundle, kind: str, rows: list[Row], heard: list[list[tuple[list[Label], Observed]]]) -> None:
    fixed = [[(labels, estimates_of(bundle, observed)) for labels, observed in drives] for drives in heard]

    def shares(rule: AlertRule) -> list[float]:
        return [
            float(
                np.mean([alerted(row, labels, alerts_under(bundle.classes, kind, rule, each)) for labels, each in own])
            )
            for row, own in zip(rows, fixed, strict=True)
        ]

    rules = candidate_rules(DriverSettings().rule(kind, bundle.manifest.alerts.get(kind, {})))
    found = {rule: shares(rule) for rule in rules}
    worth = {rule: float(np.dot(each, [row.worth for row in rows])) for rule, each in found.items()}
    shown = [rules[0], *sorted(found, key=worth.__getitem__, reverse=True)[:6]]
    header = ["floor, sure, notice (the present rule first)", *(f"{e.floor}, {e.sure}, {e.notice}" for e in shown)]
    lines = [[row.title, *(f"{found[rule][index]:.0%}" for rule in shown)] for index, row in enumerate(rows)]
    print(table(header, [*lines, ["worth", *(f"{worth[rule]:.2f}" for rule in shown)]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--kind", default="anger")
    parser.add_argument("--search", action="store_true", help="search the rule, on dev")
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("build/alerts"), help="empty it after a change to hearing")
    arguments = parser.parse_args()
    if arguments.search and arguments.split == "test":
        parser.error("nothing is chosen on test")
    kind, heard = arguments.kind, []
    rows = plan(arguments.data, arguments.split, kind)
    with Evaluator(Config(bundle=arguments.bundle, words=WordsSettings(enabled=False))) as evaluator:
        bundle = evaluator.analyser.bundle
        weights = str(zlib.crc32(str(sorted(bundle.manifest.checksums.items())).encode()))
        for row in rows:
            path = arguments.cache / weights / str(zlib.crc32(repr(row.drives).encode()))
            heard.append(cached(path, partial(evaluator.map, hear, row.drives, row.title)))
    if arguments.search:
        return search(bundle, kind, rows, heard)
    lines = []
    for row, drives in zip(rows, heard, strict=True):
        outcomes = [judge_observed(bundle, DriverSettings(alerts=(kind,)), observed) for _, observed in drives]
        count = sum(alerted(row, labels, each) for (labels, _), each in zip(drives, outcomes, strict=True))
        hours = sum(label.end - label.start for labels, _ in drives for label in labels) / 3600
        alerts = sum(len(each.episodes()) for each in outcomes)
        lines.append((row.title, count, len(drives), f"{count / len(drives):.1%}", alerts, f"{hours:.2f}"))
    print(f"Bundle {bundle.identity}, {kind}, {arguments.split}\n")
    print(table(("measure", "drives", "of", "share", "alerts", "hours of talk"), lines))


if __name__ == "__main__":
    main()
