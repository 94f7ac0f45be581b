"""From clips of many speakers to the part that `Voiceprints` runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from carmood.bundle import Part
from carmood.classifiers.onnx import open_model
from carmood.corpora.clips import Clip
from carmood.emotions import NEUTRAL
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.sound import HOP, MEL_BANDS, RATE
from carmood.sound.frames import mel_edges
from carmood.speakers.timbre import Recurrent, supervector
from carmood.speakers.voiceprint import CEPSTRAL, RECURRENT, evidence, project
from carmood.speakers.voices import Thresholds
from carmood.training.cache import code_digest, digest, files_digest, part_digest, remember
from carmood.training.extraction import cabin_digest
from carmood.training.recipe import CabinRecipe
from carmood.training.scenes import cabin_of
from carmood.training.speakers.cars import Car, plan_cars, utterances
from carmood.training.speakers.projection import discriminants, fit_sounds
from carmood.training.speakers.trials import Labels, draw_trials

#: A voice whose frequencies are all scaled by one of these is another person's.
WARPS = (0.9, 1.1)
#: The target of a vector's last entry. Other emotions have 0.
AGITATION = {"anger": 1.0, "joy": 0.7, "fear": 0.6, "surprise": 0.6, "disgust": 0.4}
#: Calibration's trials of each kind: for each speaker with several emotions, for any other, and at most for a corpus.
ACTOR_TRIALS, READER_TRIALS, MOST_TRIALS = 50, 4, 3000


def fit_voiceprint(
    network: Part, detector: Part, clips: Sequence[Clip], cabin: CabinRecipe, cache: Path, seed: int = 0
) -> Part:
    """`network` is from `export_resemblyzer`, or any part that this function has made."""
    network = {name: network[name] for name in ("onnx", "bands")}
    speakers = {(clip.corpus, clip.speaker) for clip in clips if clip.speaker}
    corpora = [corpus for corpus, _ in speakers]
    if sum(corpora.count(corpus) > 1 for corpus in set(corpora)) < 2:
        raise CarmoodError(
            "voiceprints are calibrated on a corpus that was left out, so they need two corpora "
            "with two or more named speakers each"
        )
    named = [clip for clip in clips if clip.speaker]
    cars = plan_cars(named, seed, harsh=False) + plan_cars(named, seed, harsh=True)
    models = part_digest(network), part_digest(detector)
    key = digest(cabin_digest(cabin), models, code_digest(fit_voiceprint), files_digest(c.path for c in named), cars)

    def fit() -> Part:
        with Workers() as workers:
            work = partial(_hear, network, detector, cabin)
            heard = list(track((workers.map if len(cars) > 4 else map)(work, cars), "voiceprints", len(cars)))
        return fit_heard(cars, heard, np.random.default_rng(seed))

    return network | remember(cache / f"voiceprint-{key}.npz", fit)


def _hear(network: Part, detector: Part, cabin: CabinRecipe, car: Car) -> Part:
    model, found = open_model(network), list(utterances(car, cabin_of(cabin), detector))
    return {
        "clips": np.array([index for index, _ in found], int),
        "frames": np.array([len(utterance.mel) for _, utterance in found], int),
        "mel": np.vstack([np.empty((0, MEL_BANDS), np.float32), *(utterance.mel for _, utterance in found)]),
        "embeddings": np.array([Recurrent(model, network["bands"])(utterance) for _, utterance in found]),
    }


def fit_heard(cars: Sequence[Car], heard: Sequence[Part], rng: np.random.Generator) -> Part:
    """All arrays but the network's."""
    mels = [mel for each in heard for mel in np.split(each["mel"], np.cumsum(each["frames"]))[:-1]]
    embeddings = np.array([row for each in heard for row in each["embeddings"]])
    origins = [(number, cars[number].clips[index]) for number, each in enumerate(heard) for index in each["clips"]]
    columns = zip(*((clip.corpus, number, clip.speaker, clip.emotion) for number, clip in origins), strict=True)
    labels = Labels._make([*map(np.array, columns), np.array([len(mel) * HOP / RATE for mel in mels])])
    part = fit_sounds(mels[::3], rng)
    versions = [mels, *(_warped(mels, warp, rng) for warp in WARPS)]
    supervectors = np.array([[supervector(part, mel) for mel in version] for version in versions])

    # Odds that are fitted in harsh cars too are timid in ordinary ones, and hardly better in the harsh.
    ordinary = np.array([not cars[number].harsh for number in labels.cars])
    terms, same, agitation = [], [], []
    for corpus in track(np.unique(labels.corpora).tolist(), "voiceprints: calibration"):
        own = labels.corpora == corpus
        without = _projections(supervectors[:, ~own], embeddings[~own], labels.select(~own))
        own &= ordinary
        left_out = labels.select(own)
        each = ACTOR_TRIALS if (left_out.emotions != NEUTRAL).any() else READER_TRIALS
        count = min(each * len(set(left_out.speakers)), MOST_TRIALS)
        trials = draw_trials(project(without, supervectors[0, own], embeddings[own]), left_out, count, rng)
        if len(trials.same):
            terms.append(evidence(trials.a, trials.a_weight, trials.b, trials.b_weight))
            same.append(trials.same)
            agitation.append(np.maximum(trials.a[:, -1], trials.b[:, -1]))
    if not terms:
        raise CarmoodError("voiceprints need speakers with two utterances or more")
    # The two kinds of trial are equally many, so the log-odds are a log-likelihood ratio.
    regression = LogisticRegression(C=10, fit_intercept=False, max_iter=1000).fit(np.vstack(terms), np.hstack(same))
    thresholds = _thresholds(regression.decision_function(np.vstack(terms)), np.hstack(same), np.hstack(agitation))
    fitted = {"calibration": regression.coef_[0], "thresholds": thresholds, "size": np.array(CEPSTRAL + RECURRENT + 1)}
    return part | _projections(supervectors, embeddings, labels) | fitted


def _thresholds(ratios: np.ndarray, same: np.ndarray, agitation: np.ndarray) -> np.ndarray:
    """`Thresholds`, each where it makes so many errors among the trials of corpora that were left out."""

    def refusing(share: float, among: np.ndarray = same) -> float:
        return float(np.quantile(ratios[among if among.any() else same], share))

    def admitting(share: float) -> float:
        return float(np.quantile(ratios[~same], 1 - share))

    roused = agitation > 0.5
    thresholds = Thresholds(
        join=admitting(0.02),
        join_enrolled=admitting(0.15),
        perhaps=refusing(0.01),
        surely=admitting(0.01),
        driver=admitting(0.05),
        other=refusing(0.05, same & roused),
        calm=max(refusing(0.05, same & ~roused) - refusing(0.05, same & roused), 0.0),
        stranger=refusing(0.002),
    )
    return np.array(thresholds)


def _warped(mels: list[np.ndarray], warp: float, rng: np.random.Generator) -> list[np.ndarray]:
    """With all frequencies scaled, and each utterance a little coloured."""
    hertz, places = mel_edges()[1:-1], np.linspace(-1, 1, MEL_BANDS)
    moved = np.array([np.interp(hertz / warp, hertz, band) for band in np.eye(MEL_BANDS)], np.float32)

    def colour() -> np.ndarray:
        decibels = np.interp(places, np.linspace(-1, 1, 12), rng.normal(0, 1, 12)) + places * rng.normal(0, 2)
        return (10 ** (decibels / 10)).astype(np.float32)

    return [mel @ moved * colour() for mel in mels]


def _projections(supervectors: np.ndarray, embeddings: np.ndarray, labels: Labels) -> Part:
    """The arrays that `project` reads. `supervectors` is (versions, utterances, width), the unwarped first."""

    def in_each_version(names: np.ndarray) -> np.ndarray:
        numbers = np.unique(names, return_inverse=True)[1]
        return (numbers + len(numbers) * np.arange(len(supervectors))[:, None]).ravel()

    people, cars = in_each_version(labels.speakers), in_each_version(labels.cars)
    both = np.hstack((supervectors[0], embeddings))
    deviation = both.std(axis=0) + 1e-6
    ridge = Ridge(3000).fit(both / deviation, [AGITATION.get(emotion, 0.0) for emotion in labels.emotions])
    return {
        "cepstral": discriminants(np.vstack(list(supervectors)), people, cars, CEPSTRAL, shrinkage=0.2),
        "recurrent": discriminants(embeddings, labels.speakers, labels.cars, RECURRENT, shrinkage=1.0),
        "agitation": np.append(ridge.coef_ / deviation, ridge.intercept_)[:, None].astype(np.float32),
    }
