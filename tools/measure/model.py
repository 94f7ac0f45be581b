"""Measure a bundle's figures for clips, through the shipped stages. Choose on `dev`; run `test` once."""

import argparse
import logging
import os
import sys
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.labels import Label
from carmood.emotions import NEUTRAL
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import UNCHANGED, Condition
from carmood.evaluation.drives import Run
from carmood.evaluation.evaluator import CLIPS_PER_WORKER, Evaluator
from carmood.evaluation.observed import Observed, judge_observed, observe
from carmood.evaluation.scores import ClipResult, Scores, agreement, clip_result, score
from carmood.evaluation.scripts import Script, perform, talks
from carmood.evaluation.tables import percent
from carmood.messages import Estimate
from carmood.observations import Speech
from carmood.sources.files import read_audio
from tools.measure.shared import NEVER_TRAINED, TRAINED, car_noises

EVERYDAY = ("librispeech", "ocean", "commands")
#: The neutral clips with which a drive opens.
OPENING = 5
#: The CREMA-D clips, drawn at random, on which labels are compared across these changes.
COMPARED_CLIPS = 200
CHANGES = Condition(gain_db=-18), Condition(rate=44100), Condition(silence_s=0.737), Condition(rate=8000)

Lines = Iterator[tuple[str, str]]


def _hear_clip(condition: Condition, analyser: Analyser, clip: Clip) -> Observed:
    analyser.restart()
    samples = condition.apply(read_audio(clip.path), zlib.crc32(os.fsencode(clip.path.name)))
    return observe(analyser.monitor, [samples])


def _hear_drive(analyser: Analyser, script: Script) -> tuple[list[Label], Observed]:
    analyser.restart()
    labels: list[Label] = []
    return labels, observe(analyser.monitor, perform(script, UNCHANGED, labels))


def _only(experts: Collection[str], observed: Observed) -> Observed:
    return [
        (t, replace(each, votes={name: vote for name, vote in each.votes.items() if name in experts}))
        if isinstance(each, Speech)
        else (t, each)
        for t, each in observed
    ]


def _uar(scores: Sequence[Scores]) -> str:
    """The corpora's mean. Their speakers are independent, so the intervals' half-widths add in squares."""
    mean = float(np.mean([each.uar for each in scores]))
    if not all(intervals := [each.uar_interval for each in scores]):
        return percent(mean)
    below, above = np.linalg.norm(np.array(intervals) - [[each.uar] for each in scores], axis=0) / len(scores)
    return percent(mean, (mean - below, mean + above))


class Measures:
    """Each `row_` method gives lines of the table. A sound is heard once, and judged as often as the rows need."""

    def __init__(self, evaluator: Evaluator, data: Path, split: str) -> None:
        self._evaluator, self._data, self._split = evaluator, data, split
        self.bundle = evaluator.analyser.bundle
        self._experts = list(self.bundle.manifest.experts)
        self._heard: dict[tuple[str, Condition], list[Observed]] = {}
        self._driven: dict[str, list[tuple[Script, tuple[list[Label], Observed]]]] = {}

    def clips(self, corpus: str, labels: dict[str, str] = {}) -> list[Clip]:  # noqa: B006
        splits = () if corpus in NEVER_TRAINED else (self._split,)
        manifest, labels = self._data / "speech" / "manifest.csv", {"disappointment": ""} | labels
        return load_clips(manifest, classes=self.bundle.classes, labels=labels, corpora=[corpus], splits=splits)

    def hear(self, clips: Sequence[Clip], condition: Condition) -> list[Observed]:
        return self._evaluator.map(partial(_hear_clip, condition), clips, "clips", chunk=CLIPS_PER_WORKER)

    def judge(self, observed: Observed, experts: Collection[str] = ()) -> list[Estimate]:
        heard = _only(experts or self._experts, observed)
        return judge_observed(self.bundle, DriverSettings(baseline=False), heard).estimates

    def estimates(
        self, corpus: str, condition: Condition = UNCHANGED, experts: Collection[str] = ()
    ) -> list[list[Estimate]]:
        if (corpus, condition) not in self._heard:
            self._heard[corpus, condition] = self.hear(self.clips(corpus), condition)
        return [self.judge(each, experts) for each in self._heard[corpus, condition]]

    def results(self, estimates: Sequence[Sequence[Estimate]]) -> list[ClipResult]:
        return [clip_result(self.bundle.classes, each) for each in estimates]

    def scores(self, corpus: str, condition: Condition = UNCHANGED, experts: Collection[str] = ()) -> Scores:
        return score(self.clips(corpus), self.results(self.estimates(corpus, condition, experts)), self.bundle.classes)

    def _scripts(self, corpus: str) -> list[Script]:
        clips = self.clips(corpus)
        if scripts := talks(clips, opening=OPENING):
            return scripts
        # RAVDESS has four neutral clips a speaker, so its drives open with `calm` ones, which are never scored.
        calm = [clip for clip in self.clips(corpus, {"calm": NEUTRAL}) if clip not in set(clips)]
        return [
            Script(each.name, (*[clip for clip in calm if clip.speaker == each.name][:OPENING], *each.clips), OPENING)
            for each in talks(clips)
        ]

    def in_drives(self, corpus: str, experts: Collection[str] = (), *, baseline: bool = True) -> Scores:
        """After the opening. The monitor is told no label, and goes on learning."""
        if corpus not in self._driven:
            scripts = self._scripts(corpus)
            self._driven[corpus] = list(zip(scripts, self._evaluator.map(_hear_drive, scripts, "drives"), strict=True))
        clips: list[Clip] = []
        found = []
        for script, (labels, observed) in self._driven[corpus]:
            heard = _only(experts or self._experts, observed)
            run = Run(labels, judge_observed(self.bundle, DriverSettings(baseline=baseline), heard))
            clips += script.clips[script.opening :]
            found += run.estimates_by_label()[script.opening :]
        return score(clips, self.results(found), self.bundle.classes)

    def row_never_trained(self) -> Lines:
        all_scores = [self.scores(corpus) for corpus in NEVER_TRAINED]
        for corpus, scores in zip(NEVER_TRAINED, all_scores, strict=True):
            pairs = list(zip(self.clips(corpus), self.estimates(corpus), strict=True))
            angry = self.results([estimates for clip, estimates in pairs if clip.emotion == "anger"])
            missed = float(np.mean([each.emotion == NEUTRAL for each in angry]))
            arousal = {
                name: [each.arousal or 0 for clip, found in pairs if clip.emotion == name for each in found]
                for name in scores.recall
            }
            yield from self._details(corpus, scores)
            yield f"{corpus}: anger surely called neutral", percent(missed)
            yield f"{corpus}: mean arousal", ", ".join(f"{name} {np.mean(each):.2f}" for name, each in arousal.items())
        yield "never-trained: mean UAR", _uar(all_scores)
        yield "never-trained: calibration error", f"{np.mean([each.calibration_error or 0 for each in all_scores]):.3f}"

    def _details(self, corpus: str, scores: Scores) -> Lines:
        yield f"{corpus}: UAR", _uar([scores])
        yield f"{corpus}: calibration error", f"{scores.calibration_error:.3f}"
        yield f"{corpus}: unsure or no speech", percent(scores.unsure)
        yield f"{corpus}: right when sure", percent(scores.right_when_sure)
        for name, shares in ("recall", scores.recall), ("UAR by sex", scores.uar_by_sex):
            yield f"{corpus}: {name}", ", ".join(f"{key} {100 * share:.1f}" for key, share in shares.items())

    def row_baseline(self) -> Lines:
        for name, baseline in ("with the baseline", True), ("in the same drives without it", False):
            all_scores = [self.in_drives(corpus, baseline=baseline) for corpus in NEVER_TRAINED]
            for corpus, scores in zip(NEVER_TRAINED, all_scores, strict=True):
                yield f"{corpus}: UAR {name}", _uar([scores])
                yield f"{corpus}: calibration error {name}", f"{scores.calibration_error:.3f}"
            yield f"never-trained: mean UAR {name}", _uar(all_scores)

    def row_experts(self) -> Lines:
        first, *others = self._experts
        for team in dict.fromkeys([*((name,) for name in self._experts), *((first, name) for name in others)]):
            name = " + ".join(team)
            yield f"{name}: never-trained UAR", _uar([self.scores(corpus, experts=team) for corpus in NEVER_TRAINED])
            if first in team:
                yield f"{name}: with the baseline", _uar([self.in_drives(corpus, team) for corpus in NEVER_TRAINED])

    def row_trained(self) -> Lines:
        for corpus in TRAINED:
            yield from self._details(corpus, self.scores(corpus))

    def row_noise(self) -> Lines:
        cars = car_noises(self._data, self._split)
        scores = self.scores("cremad", Condition(noise=cars, snr_db=0))
        yield "cremad: UAR in car noise at 0 dB", _uar([scores])
        yield (
            "the same: no speech found",
            percent(sum(row["no_speech"] for row in scores.confusion.values()) / scores.clips),
        )

    def row_everyday(self) -> Lines:
        clips = [clip for corpus in EVERYDAY for clip in self.clips(corpus)]
        results = self.results([each for corpus in EVERYDAY for each in self.estimates(corpus)])
        groups = {corpus: self.scores(corpus) for corpus in EVERYDAY}
        for name, scores in (groups | {"all everyday talk": score(clips, results, self.bundle.classes)}).items():
            yield f"{name}: unsure or no speech", percent(scores.unsure)
            yield f"{name}: given an emotion other than neutral", percent(scores.neutral_given_emotion)

    def row_unchanged(self) -> Lines:
        everyone = self.clips("cremad")
        clips = [everyone[index] for index in np.random.default_rng(0).permutation(len(everyone))[:COMPARED_CLIPS]]
        unchanged, *changed = (
            self.results([self.judge(each) for each in self.hear(clips, change)]) for change in (UNCHANGED, *CHANGES)
        )
        for change, results in zip(CHANGES, changed, strict=True):
            yield f"same label, of {len(clips)} CREMA-D clips: {change}", percent(agreement(unchanged, results))


ROWS: dict[str, Callable[[Measures], Lines]] = {
    name.removeprefix("row_").replace("_", "-"): row for name, row in vars(Measures).items() if name.startswith("row_")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    splits = "the never-trained corpora are measured on all their speakers, in either"
    parser.add_argument("--split", choices=["dev", "test"], required=True, help=splits)
    parser.add_argument("--bundle", type=Path, help="default: the shipped one")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the corpora folder (default: %(default)s)")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    try:
        with Evaluator(
            Config(bundle=arguments.bundle, words=WordsSettings(enabled=False)), jobs=arguments.jobs
        ) as ears:
            measures = Measures(ears, arguments.data, arguments.split)
            print(f"Bundle {measures.bundle.identity}, split {arguments.split}; 95 % intervals over speakers\n")
            print("| measure | result |\n|---|---|")
            for name in arguments.only:
                for measure, result in ROWS[name](measures):
                    print(f"| {measure} | {result} |", flush=True)
    except (CarmoodError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
