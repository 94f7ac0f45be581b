"""Search the thresholds by which one microphone tells voices apart, on dev speakers in simulated cabins.

    python -m tools.measure.tune_voices data

Each scene is heard once, and what was heard is cached. Copy the result to `Thresholds` in carmood/speakers/voices.py.
"""

import argparse
import dataclasses
from collections import Counter
from pathlib import Path

from carmood.analyser import Analyser
from carmood.bundle import Bundle
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.corpora.scenes import ANGER, Cast, Turn, casts, enrolment, perform
from carmood.evaluation.cabins import SCENES
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.observed import Observed, observe
from carmood.evaluation.rules import alerts_under, estimates_of
from carmood.evaluation.tables import table
from carmood.events import Voice
from carmood.monitor import Monitor
from carmood.observations import Speech
from carmood.speakers.voices import Thresholds, Voices, VoicesState
from carmood.voice.panel import panel_of
from tools.measure.shared import NEVER_TRAINED, cached, car_noises

#: (whether the driver is enrolled, scene) -> what each such drive is worth if it is alerted, or ends as recovered.
WORTH = {
    (True, "angry_passenger"): -1.0,
    (True, "radio_play"): -1.0,
    (True, "falls_silent"): -1.5,
    (True, "answered"): 1.0,
    (True, "over_radio"): 0.5,
    (True, "alone"): 2.0,
    (False, "falls_silent"): -1.0,
    (False, "answered"): 1.0,
    (False, "alone"): 2.0,
}
GRID = {
    "driver": (0.0, 0.5, 1.0, 1.25, 1.5),
    "calm": (0.0, 1.0, 1.5, 2.0),
    "pooled": (0.0, 0.3, 0.6, 1.0),
    "join": (0.0, 1.0, 1.5, 2.0),
    "join_enrolled": (-1.0, 0.0, 1.0),
    "perhaps": (-3.0, -2.0, -1.0, 0.0),
    "surely": (1.0, 2.0, 2.5, 3.0),
}
Scenes = dict[str, tuple[list[Turn], Observed]]


def hear(analyser: Analyser, cast: Cast) -> Scenes:
    layout = "two_seats" if cast.cabin % 2 else "console"
    scenes = {name: perform(cast, name, layout) for name in SCENES} | {"enrolment": enrolment(cast, layout)}
    return {name: (each.turns, observe(Monitor(analyser.bundle), [each.mono])) for name, each in scenes.items()}


class Search:
    """The estimates stay as they are without enrolment, and only their voices are found again."""

    def __init__(self, bundle: Bundle, heard: list[Scenes]) -> None:
        self._bundle, self._heard = bundle, heard
        self._rule = DriverSettings().rule(ANGER, bundle.manifest.alerts.get(ANGER, {}))
        self._estimates = [{name: estimates_of(bundle, each) for name, (_, each) in own.items()} for own in heard]

    def counts(self, thresholds: Thresholds) -> Counter[tuple[bool, str]]:
        counts: Counter[tuple[bool, str]] = Counter()
        for scenes, estimates in zip(self._heard, self._estimates, strict=True):
            prints = {
                name: [each.voiceprint for _, each in observed if isinstance(each, Speech)]
                for name, (_, observed) in scenes.items()
            }
            driver = None
            for each in prints["enrolment"]:
                driver = each.joined(driver, 1e9)
            for enrolled, name in WORTH:
                voices = Voices(panel_of(self._bundle).log_ratio, VoicesState(driver if enrolled else None), thresholds)
                given = [
                    (estimate, voices.whose(Voice(0, 0, final=True), estimate.t, each, "unknown"))
                    for (estimate, _), each in zip(estimates[name], prints[name], strict=True)
                ]
                alerts = alerts_under(self._bundle.classes, ANGER, self._rule, given).alerts
                own = [turn for turn in scenes[name][0] if turn.who == "driver"]
                if name == "falls_silent":
                    counts[enrolled, name] += any(e.ended == "recovered" and e.t >= own[-1].end for e in alerts)
                else:
                    turned = min((turn.start for turn in own if turn.emotion == ANGER), default=0.0)
                    counts[enrolled, name] += any(each.since >= turned for each in alerts)
        return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("build/voices"), help="empty it after a change to hearing")
    arguments = parser.parse_args()
    manifest, calm = arguments.data / "speech/manifest.csv", {"calm": "neutral"}
    clips = load_clips(manifest, labels=calm, corpora=NEVER_TRAINED, splits=["train", "dev"])
    clips += load_clips(manifest, corpora=["cremad"], splits=["dev"])
    troupe = casts(clips, car_noises(arguments.data, "dev"))
    with Evaluator(Config(bundle=arguments.bundle, words=WordsSettings(enabled=False))) as evaluator:
        bundle = evaluator.analyser.bundle
        heard = cached(arguments.cache / bundle.identity, lambda: evaluator.map(hear, troupe, "scenes"))
    search, found = Search(bundle, heard), {}

    def worth(thresholds: Thresholds) -> float:
        if thresholds not in found:
            found[thresholds] = search.counts(thresholds)
        return sum(each * found[thresholds][key] for key, each in WORTH.items())

    # One pass of coordinate search. A threshold moves only for a clear gain.
    best = Thresholds()
    for name, values in GRID.items():
        rival = max((dataclasses.replace(best, **{name: value}) for value in values), key=worth)
        best = rival if worth(rival) > worth(best) + 1 else best
    header = [f"of {len(troupe)}: {', '.join(GRID)}", *(f"{name}{', enrolled' * known}" for known, name in WORTH)]
    rows = [[[getattr(each, name) for name in GRID], *(counts[key] for key in WORTH)] for each, counts in found.items()]
    print(f"{table(header, rows)}\n\nbest: {best}")


if __name__ == "__main__":
    main()
