"""Search the baseline's constants and the alert rules, on dev only.

Each dev clip is heard once, inside a drive, and its estimates are cached. Any number of other drives are then put
together from those estimates, without audio. Copy what is printed to `Tuning` and `TUNED_RULES` in carmood/driver/.
"""

import argparse
import dataclasses
import itertools
import logging
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from carmood.bundle import Bundle, load_bundle
from carmood.config import AlertRule, Config, DriverSettings, WordsSettings
from carmood.corpora.labels import Label
from carmood.driver.baseline import Baseline, Tuning
from carmood.driver.state import Driver
from carmood.drives.outcome import Outcome
from carmood.emotions import NEUTRAL
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import UNCHANGED
from carmood.evaluation.drives import Run, run_script, talk_hours
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.rejudge import rejudge
from carmood.evaluation.scripts import GAP_S, TURN, Script, talks, turns
from carmood.evaluation.tables import percent, table
from carmood.messages import Estimate
from carmood.plumbing.storage import write_whole
from tools.papers.protocols import ALERT_KINDS, EVERYDAY, OPENING, Corpora, score_after_opening, turn_caught

ACTED = ("cremad", "emovo", "nemo", "emodb")
TUNINGS = {
    "strength": (0.4, 0.55, 0.7, 0.85, 1.0),
    "spread": (0.5, 1.0, 2.0, 4.0),
    "gate": (1.0, 1.5, 2.0, 3.0),
    "cut": (1.0, 2.0, 3.0, 4.0),
    "lift": (0.5, 1.0, 1.5, 2.0),
}
#: No notice lies at 1 or below, so that one utterance never raises an alert.
FLOORS, SPANS, NOTICES = (0.15, 0.2, 0.3, 0.4, 0.5), (0.2, 0.3, 0.45, 0.7), (1.05, 1.2, 1.4, 1.7, 2.2)
#: What a mood that lasts this many clips (ten minutes) may lose in recall to the baseline, before that costs.
MOOD_CLIPS, MOOD_LOSS = 150, 0.03
#: The share of turns caught that is given up to avoid one false alert an hour in everyday talk; an alert in every
#: drive of acted neutral speech; and an alert in every turn to another emotion.
COSTS = (0.2, 0.7, 0.3)


class Take(NamedTuple):
    """A clip's length, and its estimates timed from its start."""

    seconds: float
    estimates: list[Estimate]


def shifted(estimates: Sequence[Estimate], by: float) -> list[Estimate]:
    return [replace(each, t=each.t + by, start=each.start + by, end=each.end + by) for each in estimates]


def listen(arguments: argparse.Namespace, data: Corpora) -> dict[str, Take]:
    """EMOVO is heard clean, as in its target, and the rest in car noise at 10 dB."""
    takes = {}
    with Evaluator(
        Config(bundle=arguments.bundle, words=WordsSettings(enabled=False)), jobs=arguments.jobs
    ) as evaluator:
        for corpora, cabin in (["emovo"], UNCHANGED), ({*ACTED, *EVERYDAY} - {"emovo"}, data.car(10)):
            scripts = talks(data.clips(*corpora))
            for script, run in zip(scripts, evaluator.map(partial(run_script, cabin), scripts, "drives"), strict=True):
                for clip, label, estimates in zip(script.clips, run.labels, run.estimates_by_label(), strict=True):
                    takes[clip.path.name] = Take(label.end - label.start, shifted(estimates, -label.start))
    return takes


class Search:
    def __init__(self, bundle: Bundle, data: Corpora, takes: dict[str, Take]) -> None:
        self._bundle, self._takes = bundle, takes
        self._acted = {corpus: data.clips(corpus) for corpus in ACTED}
        self._everyday = data.clips(*EVERYDAY)

    def run(self, scripts: Sequence[Script], tuning: Tuning | None, alerts: tuple[str, ...]) -> list[Run]:
        runs = []
        for script in scripts:
            labels, estimates, t = [], [], GAP_S
            for clip in script.clips:
                take = self._takes[clip.path.name]
                labels.append(Label(t, t + take.seconds, clip.emotion))
                estimates += shifted(take.estimates, t)
                t += take.seconds + GAP_S
            baseline = Baseline(self._bundle, tuning=tuning) if tuning else None
            runs.append(Run(labels, rejudge(self._bundle, estimates, DriverSettings(alerts=alerts), baseline)))
        return runs

    def _moods(self, emotion: str, calm: int = TURN[0]) -> list[Script]:
        """Ten minutes of an emotion after `calm` neutral clips. The last 14 clips are scored."""
        scripts = []
        for turn in turns(self._acted["cremad"], emotion)[::2]:
            own = [each for each in self._acted["cremad"] if each.speaker == turn.clips[0].speaker]
            mood = itertools.islice(itertools.cycle(each for each in own if each.emotion == emotion), MOOD_CLIPS)
            clips = (*turn.clips[:calm], *mood)
            scripts.append(Script(turn.name, clips, len(clips) - 14))
        return scripts

    def baseline_figures(self, tuning: Tuning | None) -> dict[str, float]:
        """The UAR of calm-opening drives by corpus, and the recall in everyday talk and at the end of a long mood."""
        sets = {
            corpus: [each for seed in range(seeds) for each in talks(self._acted[corpus], opening=OPENING, seed=seed)]
            for corpus, seeds in {"emovo": 4, "cremad": 1, "nemo": 1}.items()
        }
        sets |= {
            "everyday": talks(self._everyday),
            **{f"long {each}": self._moods(each) for each in ("anger", "sadness")},
        }
        sets["long anger from the start"] = self._moods("anger", calm=0)
        alerts, classes = DriverSettings().alerts, self._bundle.classes
        return {
            name: score_after_opening(each, self.run(each, tuning, alerts), classes).uar for name, each in sets.items()
        }

    def baseline(self) -> Tuning:
        """One pass of coordinate search from the present constants, which move only for a clear gain."""
        figures = {None: (plain := self.baseline_figures(None))}

        def worth(tuning: Tuning) -> float:
            if tuning not in figures:
                figures[tuning] = self.baseline_figures(tuning)
            gain = {name: value - plain[name] for name, value in figures[tuning].items()}
            moods = sum(min(gain[name] + MOOD_LOSS, 0) for name in gain if name.startswith("long"))
            return 0.45 * gain["emovo"] + 0.35 * gain["cremad"] + 0.2 * gain["nemo"] + 0.3 * (gain["everyday"] + moods)

        best = Tuning()
        for name, values in TUNINGS.items():
            rival = max((dataclasses.replace(best, **{name: value}) for value in values), key=worth)
            best = rival if worth(rival) > worth(best) + 0.002 else best
        rows = {"none": None, f"present: {Tuning()}": Tuning(), f"best: {best}": best}
        print(
            table(("baseline", *plain), [(name, *map(percent, figures[each].values())) for name, each in rows.items()])
        )
        return best

    def alerts(self, tuning: Tuning) -> None:
        """The estimates are fixed first, with the baseline learning all the time, which is the harder case."""
        cremad = self._acted["cremad"]
        neutral = [clip for clips in self._acted.values() for clip in clips if clip.emotion == NEUTRAL]
        everyday, acted = (
            self.run([each for seed in range(12) for each in talks(clips, seed=seed)], tuning, ())
            for clips in (self._everyday, neutral)
        )
        turned = {
            emotion: self.run([each for seed in range(12) for each in turns(cremad, emotion, seed=seed)], tuning, ())
            for emotion in (*ALERT_KINDS, "joy", "disgust")
        }
        rows = []
        for kind in ALERT_KINDS:
            others = [run for emotion, runs in turned.items() if emotion != kind for run in runs[::4]]
            present = DriverSettings().rule(kind)
            rules = [
                AlertRule(floor=floor, sure=round(floor + span, 2), notice=notice, warning=max(3.0, notice + 1.5))
                for floor, span, notice in itertools.product(FLOORS, SPANS, NOTICES)
                if floor + span < 0.95
            ]
            found = {}
            for rule in (present, *rules):
                alerted = partial(self._alerted, DriverSettings(alerts=(kind,), rules={kind: asdict(rule)}))
                caught = np.mean([turn_caught(run, kind) for run in alerted(turned[kind])])
                hourly = sum(len(run.outcome.episodes()) for run in alerted(everyday)) / talk_hours(everyday)
                shares = [np.mean([bool(run.outcome.alerts) for run in alerted(runs)]) for runs in (acted, others)]
                worth = caught - np.dot((hourly, *shares), COSTS)
                found[rule] = worth, percent(caught), f"{hourly:.1f}", *map(percent, shares)
            best = sorted(rules, key=lambda rule: -found[rule][0])[:3]
            for title, rule in ("present", present), *(("best", rule) for rule in best):
                rows.append((kind, f"{title}: {rule}", f"{found[rule][0]:.2f}", *found[rule][1:]))
        header = ("alert", "rule", "worth", "turns caught", "false/h everyday", "in calm drives", "in other turns")
        print(f"\n{table(header, rows)}")

    def _alerted(self, settings: DriverSettings, runs: Sequence[Run]) -> list[Run]:
        alerted = []
        for labels, outcome in runs:
            driver = Driver(self._bundle.classes, settings)
            alerts = [alert for estimate in outcome.estimates for alert in driver.observe(estimate)]
            alerted.append(Run(labels, Outcome(alerts=alerts)))
        return alerted


def tune(arguments: argparse.Namespace) -> None:
    bundle = load_bundle(arguments.bundle)
    data = Corpora(arguments.data, "dev", bundle.classes)
    cache = arguments.cache / f"{bundle.identity}.msgpack"
    if not cache.exists():
        write_whole(cache, msgspec.msgpack.encode(listen(arguments, data)))
    search = Search(bundle, data, msgspec.msgpack.decode(cache.read_bytes(), type=dict[str, Take]))
    tuning = Tuning() if arguments.only == "alerts" else search.baseline()
    if arguments.only != "baseline":
        search.alerts(tuning)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, help="default: the shipped one")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the corpora folder (default: %(default)s)")
    parser.add_argument("--cache", type=Path, default=Path("build/tune_driver"), help="default: %(default)s")
    parser.add_argument("--only", choices=["baseline", "alerts"])
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    logging.basicConfig(level=logging.ERROR)
    try:
        tune(parser.parse_args())
    except (CarmoodError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
