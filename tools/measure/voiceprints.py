"""Measure how well voiceprints tell an enrolled speaker from the others of their corpus, in car noise at 10 dB.

    python -m tools.measure.voiceprints data --split test

Each speaker is enrolled on eight neutral clips. In a simulated cabin everyone sits in the driver's seat, so that the
place gives nobody away. `dev` has the speakers, cabins and noise that settings are chosen with.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from carmood.bundle import Bundle, load_bundle
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.scenes import ANGER, CHOOSING_CABINS, ENROLMENT_CLIPS, REPORTING_CABINS
from carmood.corpora.simulator import simulated_cabin
from carmood.emotions import NEUTRAL
from carmood.evaluation.conditions import Condition
from carmood.evaluation.tables import table
from carmood.sound.cutter import cut
from carmood.sources.files import read_audio
from carmood.speakers.voiceprint import Voiceprints
from carmood.speakers.voices import UTTERANCE_S, Voiceprint
from tools.measure.shared import NEVER_TRAINED, car_noises

#: What is compared with an enrolment: so many clips of one emotion.
PROBES = {"a neutral clip": (NEUTRAL, 1), "an angry clip": (ANGER, 1), "three angry clips": (ANGER, 3)}
#: The most clips of a speaker in one emotion, and how often the enrolment is drawn from them.
CLIPS, DRAWS = 24, 5

#: Speaker -> emotion -> a voiceprint for each clip in which speech was found.
Heard = dict[str, dict[str, list[Voiceprint]]]


def pooled(voiceprints: list[Voiceprint]) -> Voiceprint:
    return reduce(lambda total, each: each.joined(total, np.inf), voiceprints)


def hear(bundle: Bundle, clips: list[Clip], noise: Condition, cabin: int | None) -> Heard:
    voiceprints, rng = Voiceprints(bundle.parts["voiceprint"]), np.random.default_rng(0)
    heard: Heard = defaultdict(lambda: {NEUTRAL: [], ANGER: []})
    for index in rng.permutation(len(clips)):
        clip = clips[index]
        if len(own := heard[clip.speaker][clip.emotion]) < CLIPS:
            sound = read_audio(clip.path)
            if cabin is not None:
                sound = simulated_cabin(cabin, "console").say(rng, "driver", sound)[:, 0]
            utterances = [each for _, each in cut(bundle.parts["detector"], noise.apply(sound, index))]
            if found := [Voiceprint(voiceprints(each), each.seconds) for each in utterances]:
                own.append(pooled(found))
    return heard


def trials(heard: Heard, emotion: str, count: int) -> Iterator[tuple[Voiceprint, Voiceprint, bool]]:
    """Every enrolment against every probe, and whether they are of one speaker. No clip is in both."""
    rng = np.random.default_rng(0)
    for _ in range(DRAWS):
        enrolments, probes = {}, []
        for speaker, own in heard.items():
            left = {name: [each[index] for index in rng.permutation(len(each))] for name, each in own.items()}
            if len(left[NEUTRAL]) >= ENROLMENT_CLIPS:
                enrolments[speaker] = pooled([left[NEUTRAL].pop() for _ in range(ENROLMENT_CLIPS)])
            starts = range(0, len(left[emotion]) - count + 1, count)
            probes += [(speaker, pooled(left[emotion][start : start + count])) for start in starts]
        yield from ((one, other, own == speaker) for own, one in enrolments.items() for speaker, other in probes)


def measures(ratios: np.ndarray, same: np.ndarray) -> tuple[str, ...]:
    """The equal error rate, both errors at a log-ratio of 0, and Cllr: 0 bits if sure and right, 1 if always unsure."""
    accepted, found, _ = roc_curve(same, ratios)
    equal = np.interp(0, accepted + found - 1, accepted)
    cost = (np.logaddexp(0, -ratios[same]).mean() + np.logaddexp(0, ratios[~same]).mean()) / np.log(4)
    shares = equal, (ratios[same] <= 0).mean(), (ratios[~same] > 0).mean()
    return *(f"{100 * share:.1f}" for share in shares), f"{cost:.2f}"


def report(bundle: Bundle, data: Path, split: str) -> str:
    log_ratio = Voiceprints(bundle.parts["voiceprint"]).log_ratio
    noise = Condition(noise=car_noises(data, split))
    rows = []
    for number, corpus in enumerate(("cremad", *NEVER_TRAINED)):
        splits = ["train", "dev"] if split == "dev" and corpus in NEVER_TRAINED else [split]
        clips = load_clips(data / "speech" / "manifest.csv", labels={"calm": NEUTRAL}, corpora=[corpus], splits=splits)
        clips = [clip for clip in clips if clip.emotion in (NEUTRAL, ANGER)]
        for cabin in (None, number + (REPORTING_CABINS if split == "test" else CHOOSING_CABINS)):
            heard = hear(bundle, clips, noise, cabin)
            for name, probe in PROBES.items():
                ratios, same = [], []
                for one, other, alike in trials(heard, *probe):
                    ratios.append(
                        log_ratio(one.mean, one.seconds / UTTERANCE_S, other.mean, other.seconds / UTTERANCE_S)
                    )
                    same.append(alike)
                place = "no" if cabin is None else "yes"
                rows.append((corpus, len(heard), place, name, *measures(np.array(ratios), np.array(same))))
    header = "corpus", "speakers", "cabin", "probe", "EER %", "own refused %", "others accepted %", "Cllr"
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--bundle", type=Path)
    arguments = parser.parse_args()
    bundle = load_bundle(arguments.bundle)
    if "voiceprint" not in bundle.parts:
        parser.error(f"the bundle {bundle.identity} has no voiceprints")
    print(f"{arguments.split}, bundle {bundle.identity}\n\n{report(bundle, arguments.data, arguments.split)}")


if __name__ == "__main__":
    main()
