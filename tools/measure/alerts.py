"""Measure the alerts of docs/driver.md on constructed drives, by voice alone.

    python -m tools.measure.alerts data --split test --ased ../ASED_V1

The never-trained corpora are measured on all their speakers, in either split. What was heard is cached for as long
as the parts that hear stay the same, so a change to the fusions or the mood model is scored again in seconds.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.corpora import front_ends
from carmood.corpora.augment import brightened
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.labels import Label
from carmood.corpora.noise import rms
from carmood.corpora.songs import Voice
from carmood.drives.outcome import Outcome
from carmood.emotions import NEUTRAL
from carmood.evaluation.conditions import Condition, noise_stretch
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.observed import Observed, observe
from carmood.evaluation.scripts import GAP_S, LEVEL, Script, perform, talks, turns
from carmood.evaluation.tables import table
from carmood.judging import Judge
from carmood.messages import State
from carmood.monitor import Monitor
from carmood.sound import RATE
from carmood.sources.files import read_audio
from carmood.training.cache import digest
from tools.measure.shared import NEVER_TRAINED, TRAINED, ased_clips, cached, car_noises, hearing_digest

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
#: A speaker's calm drive has so many clips at most, and a turn so many before it and after.
CALM_CLIPS, TURN = 24, (8, 5)
KINDS = ("anger", "agitation", "fear", "sadness")


class Drive(NamedTuple):
    script: Script
    cabin: Condition
    front_end: str = "none"
    #: The pause after each clip that follows the opening.
    gap_s: float = GAP_S
    #: Whether those clips are raised over a road that is 20 dB louder.
    raised: bool = False


class Row(NamedTuple):
    title: str
    drives: list[Drive]
    #: How soon after the opening the alert must come; None counts any.
    within_s: float | None = None


def plan(data: Path, split: str, ased: Path | None, draws: int) -> list[Row]:
    def clips(corpora: Sequence[str], splits: Sequence[str] = (split,)) -> list[Clip]:
        return load_clips(data / "speech/manifest.csv", labels={"calm": NEUTRAL}, corpora=corpora, splits=splits)

    def turning(chosen: list[Clip], emotion: str, draws: int) -> list[Script]:
        return [script for seed in range(draws) for script in turns(chosen, emotion, seed=seed, sizes=TURN)]

    def calm(chosen: list[Clip], most: int, seed: int = 0) -> list[Script]:
        scripts = talks([clip for clip in chosen if clip.emotion == NEUTRAL], seed=seed)
        return [Script(each.name, each.clips[:most]) for each in scripts]

    car, cremad = Condition(noise=car_noises(data, split)), clips(["cremad"])
    never = clips(NEVER_TRAINED, ()) + ased_clips(ased)

    def driven(scripts: list[Script], cabin: Condition = car, **how: object) -> list[Drive]:
        return [Drive(script, cabin, **how) for script in scripts]

    at_once = [Script(each.name, each.clips[each.opening :]) for each in turning(never, "anger", 2)]
    raised = [Script(each.name, each.clips, len(each.clips) - 4) for each in calm(never, 12) if len(each.clips) >= 8]
    rows = [
        Row("turn angry", driven(turning(never, "anger", draws)), 15),
        Row("turn glad", driven(turning(never, "joy", draws)), 15),
        Row("turn afraid", driven(turning(never, "fear", 1)), 15),
        Row("turn sad", driven(turning(never, "sadness", 1)), 15),
        Row("angry from the first word", driven(at_once), 15),
        Row("calm speakers", driven(calm(never + clips(TRAINED), CALM_CLIPS))),
        Row("a voice raised over the road", driven(raised, Condition(noise=car.noise, snr_db=20), raised=True)),
        Row("everyday talk", driven(talks(clips(EVERYDAY)))),
        Row("CREMA-D: turn angry, within 10 s", driven(turning(cremad, "anger", 1)), 10),
        Row("CREMA-D: one angry sentence every 40 s", driven(turning(cremad, "anger", 1), gap_s=37.5), 170),
    ]
    for name in FRONT_ENDS:
        through = partial(driven, cabin=Condition(noise=car_noises(data, split, "car_60mph.opus")), front_end=name)
        rows += [
            Row(f"front end {name}: turn angry", through(turning(cremad, "anger", 2)), 60),
            Row(f"front end {name}: calm", through(calm(cremad, 12))),
        ]
    return rows


def hear(analyser: Analyser, drive: Drive) -> tuple[list[Label], Observed]:
    labels: list[Label] = []
    script = Script(drive.script.name, drive.script.clips[: drive.script.opening]) if drive.raised else drive.script
    blocks = list(perform(script, drive.cabin, labels, later_gap_s=None if drive.raised else drive.gap_s))
    for index, clip in enumerate(drive.script.clips[len(script.clips) :]):
        # Two semitones up by overlap and add, 5 dB brighter and 10 dB louder.
        speech = brightened(Voice(read_audio(clip.path)).shifted(np.random.default_rng(0), 2 ** (1 / 6), 1), 5)
        speech = np.pad(speech * (10**0.5 * LEVEL / rms(speech)), (round(GAP_S * RATE), 0))
        blocks.append(speech + LEVEL * noise_stretch(drive.cabin.noise, index * len(speech), len(speech)))
    sound = FRONT_ENDS[drive.front_end](np.concatenate(blocks).astype(np.float32))
    return labels, observe(Monitor(analyser.bundle), [sound])


def alerted(row: Row, drive: Drive, labels: list[Label], outcome: Outcome, *kinds: str) -> bool:
    """A turn counts only if no such alert came before it."""
    starts = [episode.start for episode in outcome.episodes() if episode.kind in kinds]
    if row.within_s is None or not starts:
        return bool(starts)
    return 0 <= starts[0] - labels[drive.script.opening].start <= row.within_s


def judged(analyser: Analyser, observed: Observed) -> tuple[Outcome, list[State]]:
    """With the valid states, twice a second."""
    judge, messages, due = Judge(analyser.bundle, DriverSettings(alerts=KINDS)), [], 0.0
    for t, observation in observed:
        while (due := due + 0.5) < t:
            messages += judge.driver.report(due, None)
        due -= 0.5
        messages += judge(t, observation)
    return Outcome.of(messages), [each for each in messages if isinstance(each, State) and each.valid]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--ased", type=Path, help="a copy of github.com/wgwangang/ASED_V1")
    parser.add_argument("--draws", type=int, default=4, help="the times that a speaker turns angry, and glad")
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", type=Path, default=Path("build/alerts"), help="empty it after a change to hearing")
    arguments = parser.parse_args()
    lines = []
    with Evaluator(
        Config(bundle=arguments.bundle, words=WordsSettings(enabled=False)), jobs=arguments.jobs
    ) as evaluator:
        analyser = evaluator.analyser
        for row in plan(arguments.data, arguments.split, arguments.ased, arguments.draws):
            path = arguments.cache / hearing_digest(analyser.bundle) / digest(row.drives)
            labels, observed = zip(*cached(path, partial(evaluator.map, hear, row.drives, row.title)), strict=True)
            outcomes, states = zip(*(judged(analyser, each) for each in observed), strict=True)
            counts = [
                sum(alerted(row, *each, *kinds) for each in zip(row.drives, labels, outcomes, strict=True))
                for kinds in (["anger"], ["anger", "agitation"], ["fear"], ["sadness"])
            ]
            unsure = (
                np.mean([each.emotion is None for own in groups for each in own])
                for groups in ([each.estimates for each in outcomes], states)
            )
            hours = sum(label.end - label.start for own in labels for label in own) / 3600
            lines.append((row.title, len(row.drives), f"{hours:.1f}", *counts, *(f"{each:.0%}" for each in unsure)))
    print(f"Bundle {analyser.bundle.identity}, {arguments.split}\n")
    header = "drives", "of", "hours", "anger", "or agitation", "fear", "sadness", "unsure estimates", "unsure states"
    print(table(header, lines))


if __name__ == "__main__":
    main()
