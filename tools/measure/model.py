"""Measure a bundle against the model card's targets, through the shipped stages. Choose on dev; run test once."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.corpora.clips import Clip
from carmood.corpora.noise import rms
from carmood.driver.baseline import Baseline
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import UNCHANGED, Condition
from carmood.evaluation.drives import Run, run_script, score_alerts, talk_hours
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.rejudge import rejudge
from carmood.evaluation.scores import ClipResult, Scores, agreement, score
from carmood.evaluation.scripts import LEVEL, TURN, Script, talks, turns
from carmood.evaluation.tables import percent, table
from carmood.messages import Alert, Estimate
from carmood.sound import RATE
from carmood.sources.files import read_audio
from tools.papers.protocols import ALERT_KINDS, EVERYDAY, OPENING, Corpora, score_after_opening, turn_caught

#: The CREMA-D clips, drawn at random, on which labels are compared across gains and rates.
COMPARED_CLIPS = 400
CHANGES = {
    Condition(gain_db=-18): 0.95,
    Condition(gain_db=12): 0.95,
    Condition(rate=44100): 0.95,
    Condition(silence_s=0.737): 0.95,
    Condition(rate=8000): 0.80,
}
ALL_KINDS = DriverSettings(alerts=ALERT_KINDS)


class Line(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None
    #: The figures behind it, for the JSON.
    detail: Any = None


def at_least(measure: str, share: float, target: float) -> Line:
    return Line(measure, percent(share), f"at least {100 * target:g} %", share >= target, share)


def at_most(measure: str, share: float, target: float) -> Line:
    return Line(measure, percent(share), f"at most {100 * target:g} %", share <= target, share)


def uar_line(measure: str, scores: Scores, target: float | None = None) -> Line:
    line = at_least(measure, scores.uar, target) if target else Line(measure, "")
    return line._replace(result=percent(scores.uar, scores.uar_interval), detail=scores)


def listed(shares: dict[str, float]) -> str:
    return ", ".join(f"{name} {100 * share:.1f}" for name, share in shares.items())


class Measures:
    """Each `row_` method gives lines of the table. What two rows share is worked out once."""

    def __init__(self, arguments: argparse.Namespace, stack: ExitStack) -> None:
        self._arguments, self._stack = arguments, stack
        self.voice = self._bench(WordsSettings(enabled=False))
        self.bundle = self.voice.analyser.bundle
        self.data = Corpora(arguments.data, arguments.split, self.bundle.classes)
        self.cremad = self.data.clips("cremad")
        self._heard: dict[tuple[Clip, Condition], ClipResult] = {}

    def _bench(self, words: WordsSettings, without: Sequence[str] = ()) -> Evaluator:
        config = Config(bundle=self._arguments.bundle, words=words)
        return self._stack.enter_context(Evaluator(config, without=without, jobs=self._arguments.jobs))

    @cached_property
    def words(self) -> Evaluator:
        evaluator = self._bench(WordsSettings(vosk_model=self._arguments.vosk_model))
        if evaluator.analyser.recogniser is None:
            raise CarmoodError("the rows with words need --vosk-model")
        return evaluator

    def heard(self, clips: Sequence[Clip], *conditions: Condition) -> list[list[ClipResult]]:
        if new := [each for each in conditions if any((clip, each) not in self._heard for clip in clips)]:
            for condition, results in self.voice.clips(clips, new).items():
                self._heard |= {(clip, condition): result for clip, result in zip(clips, results, strict=True)}
        return [[self._heard[clip, condition] for clip in clips] for condition in conditions]

    def scores(self, clips: Sequence[Clip], *conditions: Condition) -> list[Scores]:
        return [score(clips, heard, self.bundle.classes) for heard in self.heard(clips, *conditions or [UNCHANGED])]

    def drive(self, evaluator: Evaluator, scripts: Sequence[Script], cabin: Condition) -> list[Run]:
        return evaluator.map(partial(run_script, cabin), scripts, "drives")

    def again(self, runs: Sequence[Run], settings: DriverSettings) -> list[Run]:
        """The same drives under other settings."""
        baselines = [Baseline(self.bundle) if settings.baseline else None for _ in runs]
        pairs = zip(runs, baselines, strict=True)
        return [Run(run.labels, rejudge(self.bundle, run.outcome.estimates, settings, each)) for run, each in pairs]

    def row_cremad(self) -> Iterator[Line]:
        [scores] = self.scores(self.cremad)
        yield uar_line("CREMA-D UAR", scores, 0.74)
        yield Line("CREMA-D recall", listed(scores.recall))
        yield Line("CREMA-D UAR by sex", listed(scores.uar_by_sex))
        yield Line("CREMA-D UAR of each expert", listed(scores.uar_by_expert))
        yield at_most("CREMA-D unsure or no speech", scores.unsure, 0.25)
        yield Line("CREMA-D right when sure", percent(scores.right_when_sure))
        if (error := scores.calibration_error) is not None:
            yield Line("CREMA-D expected calibration error", f"{error:.3f}", "at most 0.05", error <= 0.05, error)

    def row_noise(self) -> Iterator[Line]:
        at_10, at_0 = self.scores(self.cremad, self.data.car(10), self.data.car(0))
        yield uar_line("CREMA-D UAR in car noise at 10 dB", at_10, 0.72)
        yield uar_line("CREMA-D UAR in car noise at 0 dB", at_0, 0.68)
        yield Line("CREMA-D unsure or no speech at 10 dB; at 0 dB", f"{percent(at_10.unsure)}; {percent(at_0.unsure)}")

    def row_corpora(self) -> Iterator[Line]:
        for name, corpus, target in ("RAVDESS", "ravdess", 0.85), ("EmoDB", "emodb", 0.92), ("EMOVO", "emovo", 0.48):
            [scores] = self.scores(self.data.clips(corpus))
            yield uar_line(f"{name} UAR", scores, target)
            yield Line(f"{name} UAR by sex", listed(scores.uar_by_sex))

    def row_baseline(self) -> Iterator[Line]:
        scripts = talks(self.data.clips("emovo"), opening=OPENING)
        runs = self.drive(self.voice, scripts, UNCHANGED)
        plain = self.again(runs, DriverSettings(baseline=False))
        measure = f"EMOVO UAR with the baseline, in drives that open with {OPENING} neutral clips"
        yield uar_line(measure, score_after_opening(scripts, runs, self.bundle.classes), 0.55)
        yield uar_line("the same drives without the baseline", score_after_opening(scripts, plain, self.bundle.classes))

    def row_talk(self) -> Iterator[Line]:
        [scores] = self.scores(self.data.clips(*EVERYDAY))
        yield at_most("everyday talk given an emotion other than neutral", scores.neutral_given_emotion or 0.0, 0.10)
        yield Line("everyday talk whose likeliest class is not neutral", percent(1 - scores.uar), detail=scores)
        yield at_most("everyday talk unsure or no speech", scores.unsure, 0.25)

    def row_false_alerts(self, *, words: bool = False) -> Iterator[Line]:
        runs = self.drive(self.words if words else self.voice, talks(self.data.clips(*EVERYDAY)), self.data.car(10))
        count, hours = sum(len(run.outcome.episodes()) for run in runs), talk_hours(runs)
        measure = f"false alerts on everyday talk in car noise at 10 dB, {'with words' if words else 'voice alone'}"
        yield Line(measure, f"{count} in {hours:.2f} h", "none", count == 0, {"count": count, "hours": hours})
        runs = self.again(runs, ALL_KINDS)
        counts = {kind: score_alerts(runs, kind).false_alerts for kind in ALERT_KINDS}
        yield Line("the same with all kinds on", ", ".join(f"{kind} {n}" for kind, n in counts.items()), detail=counts)

    def row_turns(self) -> Iterator[Line]:
        emotions = (*ALERT_KINDS, "joy")
        runs = {each: self.drive(self.voice, turns(self.cremad, each), self.data.car(10)) for each in emotions}
        caught, total = sum(turn_caught(run, "anger") for run in runs["anger"]), len(runs["anger"])
        early = sum(
            any(each.start < run.labels[TURN[0]].start for each in run.outcome.episodes()) for run in runs["anger"]
        )
        measure = "speakers who turn angry, alerted within 10 s and not before"
        yield Line(measure, f"{caught} of {total}", "17 of 19", caught * 19 >= 17 * total, [caught, total])
        yield Line("those speakers with an alert of any kind before the turn", str(early), "none", early == 0, early)
        runs = {emotion: self.again(each, ALL_KINDS) for emotion, each in runs.items()}
        for kind in ALERT_KINDS:
            own = score_alerts(runs[kind], kind)
            others = {each: score_alerts(runs[each], kind).false_alerts for each in emotions if each != kind}
            result = f"{own.in_time} of {own.spells} within 10 s, {own.alerted} at all, {own.false_alerts} before; "
            result += f"in {total} turns each to " + ", ".join(f"{each}: {count}" for each, count in others.items())
            yield Line(f"{kind} alerts, with all kinds on", result, detail={"own": own, "other_turns": others})

    def row_no_speech(self) -> Iterator[Line]:
        for name, files in {"silence": (None,), **self.data.sounds()}.items():
            seconds, estimates, alerts = np.sum(self.voice.map(_listen_to, files, name), axis=0).tolist()
            result = f"{estimates:.0f}; {alerts:.0f} in {seconds:.0f} s"
            detail = {"estimates": estimates, "alerts": alerts, "seconds": seconds}
            yield Line(f"estimates; alerts from {name} alone", result, "none", estimates == 0, detail)

    def row_unchanged(self) -> Iterator[Line]:
        clips = [
            self.cremad[index] for index in np.random.default_rng(0).permutation(len(self.cremad))[:COMPARED_CLIPS]
        ]
        unchanged, *changed = self.heard(clips, UNCHANGED, *CHANGES)
        for (condition, target), heard in zip(CHANGES.items(), changed, strict=True):
            yield at_least(
                f"same label, of {len(clips)} CREMA-D clips: {condition}", agreement(unchanged, heard), target
            )

    def row_no_parselmouth(self) -> Iterator[Line]:
        heard = self._bench(WordsSettings(enabled=False), self._arguments.without).clips(self.cremad, [UNCHANGED])
        scores = score(self.cremad, heard[UNCHANGED], self.bundle.classes)
        yield uar_line(f"CREMA-D UAR without {', '.join(self._arguments.without)}", scores)

    def row_words(self) -> Iterator[Line]:
        fused = score(self.cremad, self.words.clips(self.cremad, [UNCHANGED])[UNCHANGED], self.bundle.classes)
        [voice] = self.scores(self.cremad)
        result = f"{percent(fused.uar)}; {percent(voice.uar)}"
        measure = "CREMA-D UAR with Vosk's words; voice alone"
        yield Line(measure, result, "at most 1 point lost", fused.uar >= voice.uar - 0.01, fused)

    def row_false_alerts_words(self) -> Iterator[Line]:
        return self.row_false_alerts(words=True)


def _listen_to(analyser: Analyser, file: Path | None) -> tuple[float, int, int]:
    """A sound at the level of speech: its seconds, its utterances with an early or final estimate, and its alerts."""
    samples = read_audio(file) if file else np.zeros(60 * RATE, np.float32)
    analyser.restart()
    analyser.monitor.early_estimates = True
    messages = list(analyser.analyse([samples * (LEVEL / rms(samples))]))
    analyser.monitor.early_estimates = False
    utterances = {each.utterance for each in messages if isinstance(each, Estimate)}
    return len(samples) / RATE, len(utterances), len({each.id for each in messages if isinstance(each, Alert)})


ROWS: dict[str, Callable[[Measures], Iterator[Line]]] = {
    name.removeprefix("row_").replace("_", "-"): row for name, row in vars(Measures).items() if name.startswith("row_")
}


def measure(arguments: argparse.Namespace) -> None:
    """Lines are printed and stored as they come, so an interrupted run keeps what it has."""
    lines: list[Line] = []
    with ExitStack() as stack:
        measures = Measures(arguments, stack)
        print(
            f"Bundle {measures.bundle.identity}, split {arguments.split}; brackets are 95 % intervals over speakers\n"
        )
        print(table(("measure", "result", "target", "met"), []))
        for name in arguments.only:
            for line in ROWS[name](measures):
                lines.append(line)
                met = {True: "yes", False: "**no**", None: ""}[line.met]
                print(f"| {line.measure} | {line.result} | {line.target} | {met} |", flush=True)
            if arguments.json:
                rows = msgspec.to_builtins([line._asdict() for line in lines])
                record = {"bundle": measures.bundle.identity, "split": arguments.split, "rows": rows}
                arguments.json.write_text(json.dumps(record, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], required=True)
    parser.add_argument("--bundle", type=Path, help="default: the shipped one")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the corpora folder (default: %(default)s)")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--vosk-model", type=Path, help="for the rows with words (default: the fetched one)")
    parser.add_argument("--without", nargs="+", default=["prosody_ubm"], help="the experts that need Parselmouth")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write all figures here")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    logging.basicConfig(level=logging.ERROR)
    try:
        measure(parser.parse_args())
    except (CarmoodError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
