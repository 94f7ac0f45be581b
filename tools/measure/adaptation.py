"""Measure what adapting gains on a never-trained corpus, and what it costs elsewhere, for docs/adapting.md.

    python -m tools.measure.adaptation data --split test

Half of a corpus's speakers are learnt from, and the others scored. On `dev`, no test speaker is in either half. On
`test`, the half that is scored holds the test speakers. Each clip is heard once, and what was heard is cached.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from carmood.bundle import Bundle
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.corpora.clips import Clip, load_clips
from carmood.emotions import NEUTRAL
from carmood.evaluation.conditions import Condition
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.observed import judge_observed
from carmood.evaluation.scores import Scores, score
from carmood.evaluation.scripts import turns
from carmood.evaluation.tables import percent, table
from carmood.observations import Speech
from carmood.training.adaptation.adapt import adapt, hear_clips, moved
from carmood.training.adaptation.trial import ANGER, Utterances, clip_results
from tools.measure import alerts
from tools.measure.shared import NEVER_TRAINED, cached, car_noises

#: The clips that are taken of one speaker, which is more than a fleet would label.
MOST_CLIPS = 150


def load(data: Path, corpora: tuple[str, ...], splits: list[str]) -> list[Clip]:
    clips = load_clips(data / "speech/manifest.csv", labels={"calm": NEUTRAL}, corpora=corpora, splits=splits)
    shuffled = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    speakers = dict.fromkeys(clip.speaker for clip in clips)
    return [clip for name in speakers for clip in [each for each in shuffled if each.speaker == name][:MOST_CLIPS]]


def scores(bundle: Bundle, heard: Utterances, move: Callable[[Speech], Speech]) -> Scores:
    results = clip_results(bundle, {clip: [*map(move, own)] for clip, own in heard.items()})
    return score(list(heard), results, bundle.classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--cache", type=Path, default=Path("build/adaptation"))
    arguments = parser.parse_args()
    data, split, rows = arguments.data, arguments.split, []
    car = Condition(noise=car_noises(data, split))
    with Evaluator(Config(words=WordsSettings(enabled=False))) as evaluator:
        old = evaluator.analyser.bundle

        def kept(name: str, make: Callable[[], object]):
            return cached(arguments.cache / old.identity / f"{name}-{split}", make)

        cremad = kept("cremad", lambda: hear_clips(evaluator, load(data, ("cremad",), [split])))
        everyday = kept("everyday", lambda: hear_clips(evaluator, load(data, alerts.EVERYDAY, [split])))
        for corpus in NEVER_TRAINED:
            clips = load(data, (corpus,), ["train", "dev", *["test"] * (split == "test")])
            speakers = sorted({(clip.split == "test", clip.speaker) for clip in clips})
            learnt = {name for _, name in speakers[: (len(speakers) + 1) // 2]}
            heard = kept(corpus, partial(hear_clips, evaluator, clips))
            rest = {clip: own for clip, own in heard.items() if clip.speaker not in learnt}
            scripts = [script for seed in range(2) for script in turns(list(rest), ANGER, seed=seed)]
            drives = [alerts.Drive(script, car) for script in scripts]
            driven = kept(f"{corpus}-drives", partial(evaluator.map, alerts.hear, drives, "drives"))
            adapted = adapt(old, {clip: own for clip, own in heard.items() if clip.speaker in learnt}, "adapted")
            row = alerts.Row("", drives, 1.0, 60)
            for name, bundle in ("shipped", old), ("adapted" + ", refused" * bool(adapted.faults), adapted.bundle):
                move = partial(moved, old, adapted.correction) if bundle is not old else lambda speech: speech
                outcomes = [
                    judge_observed(
                        bundle, DriverSettings(), [(t, move(e) if isinstance(e, Speech) else e) for t, e in own]
                    )
                    for _, own in driven
                ]
                alerted = sum(
                    alerts.alerted(row, drive, labels, each, ANGER)
                    for drive, (labels, _), each in zip(drives, driven, outcomes, strict=True)
                )
                own, known, talk = (scores(bundle, each, move) for each in (rest, cremad, everyday))
                figures = map(percent, (own.uar, known.uar, talk.unsure))
                rows.append((corpus, name, *figures, f"{alerted} of {len(drives)}"))
    header = (
        "corpus",
        "bundle",
        "UAR of the other half",
        "CREMA-D UAR",
        "everyday talk unsure",
        "angry drives alerted",
    )
    print(table(header, rows))


if __name__ == "__main__":
    main()
