"""From a bundle and a fleet's labelled clips to an adapted bundle, and how both do on what it did not learn from."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace
from scipy.special import expit, logit

from carmood.analyser import Analyser
from carmood.bundle import Bundle
from carmood.config import AlertRule, DriverSettings
from carmood.corpora.clips import Clip, deal
from carmood.errors import CarmoodError
from carmood.evaluation.evaluator import CLIPS_PER_WORKER, Evaluator
from carmood.evaluation.observed import observe
from carmood.evaluation.scores import Scores, score
from carmood.fusion.voice import fuse_voice
from carmood.monitor import Monitor
from carmood.observations import Speech
from carmood.sources.files import read_audio
from carmood.training.adaptation.correction import Correction, Corrector, Rows
from carmood.training.adaptation.trial import ANGER, Trial, Utterances, run_trial
from carmood.voice.encoder import corrected

FOLDS = 4
MIN_UTTERANCES = 12
#: The weights of the penalty that are tried, the most cautious first.
CAUTIONS = (4.0, 2.0, 1.0, 0.7, 0.5, 0.35, 0.25, 0.12)
#: The most by which scores on the bundle's own training data may move, in nats.
MAX_DISTURBANCE = 0.36
#: The alert rule is searched only with so many angry drives, and as many calm ones.
MIN_DRIVES = 4
#: A loss of unweighted recall that is taken for noise, and a rise in unsure clips that may be better calibration.
UAR_SLACK, UNSURE_SLACK = 0.01, 0.1
#: The least recall of a bundle, against chance, and the most that it may lose on what the old one knew.
LEAST_RECALL, MOST_FORGOTTEN = 1.5, 0.1
#: Two labels look wrong if each has so many utterances, and they are in the right order in at most this share of pairs.
SUSPECT_UTTERANCES, SUSPECT_ORDER = 5, 0.25


class Figures(NamedTuple):
    scores: Scores
    angry_alerted: int
    calm_alerted: int


class Adapted(NamedTuple):
    bundle: Bundle
    correction: Correction
    old: Figures
    new: Figures
    angry_drives: int
    calm_drives: int
    #: Whether whole speakers were held out, or only stretches of one speaker's talk.
    by_speaker: bool
    #: The recall that the correction costs on the old bundle's training data, as `Corrector.forgotten` estimates it.
    forgotten: float
    #: Pairs of labels, each of whose utterances sound more like the other.
    swapped: list[tuple[str, str]]

    @property
    def faults(self) -> list[str]:
        """The ways in which the new bundle is worse, or bad in itself."""
        old, new = self.old, self.new
        worse = {
            **{f"the labels {one} and {other} look swapped": True for one, other in self.swapped},
            "its recall is near chance": new.scores.uar < LEAST_RECALL / len(self.bundle.classes),
            "it forgets much of what the old one knew": self.forgotten > MOST_FORGOTTEN,
            "its recall is lower": new.scores.uar < old.scores.uar - UAR_SLACK,
            "it is unsure far more often": new.scores.unsure > old.scores.unsure + UNSURE_SLACK,
            "it alerts on fewer angry drives": new.angry_alerted < old.angry_alerted,
            "it alerts on more calm drives": new.calm_alerted > old.calm_alerted,
        }
        return [fault for fault, found in worse.items() if found]


def hear_clips(evaluator: Evaluator, clips: Sequence[Clip]) -> Utterances:
    _adaptable(evaluator.analyser.bundle)  # Refuse now, and not after the long work.
    return dict(zip(clips, evaluator.map(_hear, clips, "listening", chunk=CLIPS_PER_WORKER), strict=True))


def adapt(old: Bundle, heard: Utterances, name: str) -> Adapted:
    """Each clip is held out once, so the figures are of all clips, and the bundle learns from all."""
    clips = list(heard)
    if (count := sum(map(len, heard.values()))) < MIN_UTTERANCES:
        raise CarmoodError(f"the labelled audio holds {count} utterances, and adapting needs {MIN_UTTERANCES} at least")
    rows, corrector = _rows(old, heard), Corrector(old.parts[_adaptable(old)], _gain(old))
    by_speaker = all(clip.speaker for clip in clips) and len({clip.speaker for clip, own in heard.items() if own}) > 1
    fold_of = _folds([clip for clip in clips if heard[clip]], by_speaker=by_speaker)
    folds = np.array([fold_of[clip] for clip, own in heard.items() for _ in own])
    if len(set(folds)) < 2:
        raise CarmoodError("all speech lies in one clip, so none can be held out; label its sentences one by one")
    fitted = {fold: corrector.fit(rows[folds != fold], CAUTIONS) for fold in np.unique(folds)}
    whole = corrector.fit(rows, CAUTIONS)

    parts = {fold: {c: own for c, own in heard.items() if fold_of.get(c, folds[0]) == fold} for fold in fitted}
    before = sum((run_trial(old, part) for part in parts.values()), Trial([], [], []))
    rule = DriverSettings().rule(ANGER, old.manifest.alerts.get(ANGER, {}))
    known = Figures(score(before.clips, before.results, old.classes), *before.alerted(old, rule))
    angry = sum(turn is not None for turn, _ in before.drives)

    def outcome(index: int) -> Adapted:
        trials = (
            run_trial(
                old, {clip: [moved(old, found[index], each) for each in own] for clip, own in parts[fold].items()}
            )
            for fold, found in fitted.items()
        )
        after, calm = sum(trials, Trial([], [], [])), len(before.drives) - angry
        tuned = _retuned(old, rule, after, known) if min(angry, calm) >= MIN_DRIVES else rule
        figures = Figures(score(after.clips, after.results, old.classes), *after.alerted(old, tuned))
        return Adapted(
            _corrected(old, whole[index], tuned, name, len(clips)),
            whole[index],
            known,
            figures,
            angry,
            calm,
            by_speaker,
            corrector.forgotten(whole[index]),
            _swapped(old.classes, rows),
        )

    allowed = [0, *(i for i in range(1, len(CAUTIONS)) if corrector.disturbance(whole[i]) <= MAX_DISTURBANCE)]
    best = min(allowed, key=lambda index: _loss(rows, folds, {fold: each[index] for fold, each in fitted.items()}))
    # A more cautious correction gains less, but may keep what the best one loses.
    tried = []
    for index in range(best, max(best - 3, -1), -1):
        tried.append(outcome(index))
        if not tried[-1].faults:
            return tried[-1]
    return tried[0]


def _adaptable(bundle: Bundle) -> str:
    """The expert that keeps the means and the covariance of its training data, for every class."""
    for name in bundle.manifest.experts:
        if "covariance" in (part := bundle.parts[name]) and part["seen"].all():
            return name
    raise CarmoodError(f"the bundle {bundle.identity} cannot be adapted; train a new one with --recipe")


def _hear(analyser: Analyser, clip: Clip) -> list[Speech]:
    observed = observe(Monitor(analyser.bundle), [read_audio(clip.path)])
    return [each for _, each in observed if isinstance(each, Speech) and _adaptable(analyser.bundle) in each.votes]


def _rows(bundle: Bundle, heard: Utterances) -> Rows:
    spoken = [(clip, each) for clip, own in heard.items() for each in own]
    scores = ({name: vote.scores for name, vote in each.votes.items()} for _, each in spoken)
    return Rows(
        np.array([each.votes[_adaptable(bundle)].embedding for _, each in spoken]),
        np.array([fuse_voice(bundle.parts["voice"], each) for each in scores]),
        np.array([bundle.classes.index(clip.emotion) for clip, _ in spoken]),
    )


def _swapped(classes: Sequence[str], rows: Rows) -> list[tuple[str, str]]:
    """By order and not by level, as a new cabin moves all scores alike."""
    found = []
    for one, other in combinations(np.flatnonzero(np.bincount(rows.labels) >= SUSPECT_UTTERANCES).tolist(), 2):
        lead = rows.logs[:, one] - rows.logs[:, other]
        ours, theirs = lead[rows.labels == one], np.sort(lead[rows.labels == other])
        if np.searchsorted(theirs, ours).mean() / len(theirs) <= SUSPECT_ORDER:
            found.append((classes[one], classes[other]))
    return found


def _gain(bundle: Bundle) -> float:
    voice = bundle.parts["voice"]
    return float(voice["weights"][0, voice["experts"].tolist().index(_adaptable(bundle))])


def _folds(clips: Sequence[Clip], *, by_speaker: bool) -> dict[Clip, int]:
    """By speaker; or each emotion's clips in stretches, as neighbours are too alike to test each other."""
    if by_speaker:
        return {clip: fold for fold, own in enumerate(deal(clips, FOLDS)) for clip in clips if clip.group in own}
    emotions = [[clip for clip in clips if clip.emotion == each] for each in sorted({clip.emotion for clip in clips})]
    return {
        clip: (turn + i * FOLDS // len(own)) % FOLDS for turn, own in enumerate(emotions) for i, clip in enumerate(own)
    }


def _loss(rows: Rows, folds: np.ndarray, corrections: dict[int, Correction]) -> float:
    """The held-out cross-entropy, with all classes weighing alike."""
    logs = np.empty(rows.logs.shape)
    for fold, correction in corrections.items():
        logs[folds == fold] = correction(rows[folds == fold])
    return -float(
        np.average(logs[np.arange(len(logs)), rows.labels], weights=1 / np.bincount(rows.labels)[rows.labels])
    )


def moved(bundle: Bundle, correction: Correction, speech: Speech) -> Speech:
    """As the corrected encoder would have heard it."""
    if (vote := speech.votes.get(name := _adaptable(bundle))) is None or vote.embedding is None:
        return speech
    change = (vote.embedding @ correction.weights + correction.bias) / _gain(bundle)
    vote = dataclasses.replace(vote, scores=vote.scores + change, contrast=vote.compared + change)
    return dataclasses.replace(speech, votes=speech.votes | {name: vote})


def _retuned(bundle: Bundle, present: AlertRule, trial: Trial, old: Figures) -> AlertRule:
    """The rule nearest to the present one among the best. A false alert costs two true ones."""

    def shifted(nats: float) -> AlertRule:
        floor, sure = (float(expit(logit(each) + nats)) for each in (present.floor, present.sure))
        return replace(present, floor=floor, sure=sure) if nats else present

    def merit(nats: float) -> tuple[bool, float]:
        angry, calm = trial.alerted(bundle, shifted(nats))
        # The bundle's rule was chosen on far more talk, so it is given up only for a clear gain.
        gain = angry - 2 * calm - 0.05 * len(trial.drives) * abs(nats)
        return angry >= old.angry_alerted and calm <= old.calm_alerted, gain

    return shifted(max((0.0, -0.5, 0.5, -1.0, 1.0, 2.0), key=merit))


def _corrected(old: Bundle, correction: Correction, rule: AlertRule, name: str, clips: int) -> Bundle:
    gain, manifest = _gain(old), old.manifest
    encoder = corrected(old.parts[_adaptable(old)], correction.weights / gain, correction.bias / gain)
    sources = (*manifest.training_data, f"Adapted from {old.identity} to {clips} clips of own recordings")
    changed = replace(manifest, name=name, training_data=sources, alerts=manifest.alerts | {ANGER: asdict(rule)})
    return Bundle(changed, old.parts | {_adaptable(old): encoder})
