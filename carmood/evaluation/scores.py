"""From what a bundle made of each clip to the figures that are reported."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from carmood.corpora.clips import Clip
from carmood.drives.classify import pool
from carmood.emotions import NEUTRAL
from carmood.evaluation import metrics
from carmood.evaluation.metrics import NO_SPEECH
from carmood.messages import Estimate, Probabilities


@dataclass(frozen=True)
class ClipResult:
    """What the monitor heard in one clip."""

    #: None where no speech was found.
    probabilities: Probabilities | None
    #: None when unsure.
    emotion: str | None
    #: Each expert's own likeliest emotion.
    votes: dict[str, str] = field(default_factory=dict)

    @property
    def likeliest(self) -> str | None:
        return _top(self.probabilities) if self.probabilities else None


def _top(probabilities: Probabilities) -> str:
    return max(probabilities, key=probabilities.__getitem__)


def clip_result(classes: Sequence[str], estimates: Sequence[Estimate]) -> ClipResult:
    """A clip's final estimates, pooled as `classify` does."""
    pooled: dict[str, Probabilities] = {}
    for estimate in estimates:
        for expert, probabilities in estimate.experts.items():
            sums = pooled.setdefault(expert, dict.fromkeys(probabilities, 0.0))
            for name, probability in probabilities.items():
                sums[name] += probability * (estimate.end - estimate.start)
    result = pool(classes, estimates)
    return ClipResult(result.probabilities, result.emotion, {expert: _top(sums) for expert, sums in pooled.items()})


class Scores(msgspec.Struct, kw_only=True):
    """Shares are fractions. Intervals are 95 %, over speakers, and null unless all are named and they are several."""

    clips: int
    speakers: int
    uar: float
    uar_interval: tuple[float, float] | None
    weighted_recall: float
    weighted_recall_interval: tuple[float, float] | None
    recall: dict[str, float]
    #: True class -> the likeliest class, or `no_speech` -> clips.
    confusion: dict[str, dict[str, int]]
    #: The clips that got no emotion, those without speech included.
    unsure: float
    #: Of the clips that got an emotion, those that got the right one.
    right_when_sure: float | None
    #: Of the neutral clips, those that got another emotion.
    neutral_given_emotion: float | None
    calibration_error: float | None
    uar_by_sex: dict[str, float]
    uar_by_corpus: dict[str, float]
    uar_by_expert: dict[str, float]


def score(clips: Sequence[Clip], results: Sequence[ClipResult], classes: Sequence[str]) -> Scores:
    """A clip's label is its likeliest class, even when unsure, and a clip without speech is wrong."""

    def indices(names: Sequence[str | None]) -> np.ndarray:
        return np.array([classes.index(name) if name in classes else NO_SPEECH for name in names])

    def uar_by(groups: list[str]) -> dict[str, float]:
        masks = {name: np.array(groups) == name for name in sorted(set(groups) - {""})}
        return {name: metrics.uar(truth[mask], predicted[mask]) for name, mask in masks.items()}

    truth = indices([clip.emotion for clip in clips])
    predicted = indices([result.likeliest for result in results])
    sure = np.array([result.emotion is not None for result in results])
    neutral = np.array([clip.emotion == NEUTRAL for clip in clips])
    heard = [[each.probabilities[name] for name in classes] for each in results if each.probabilities]
    speakers = [clip.speaker for clip in clips]
    intervals = metrics.speaker_intervals(truth, predicted, speakers) if all(speakers) else None
    counts = metrics.confusion(truth, predicted, len(classes))
    recalls = metrics.class_recalls(truth, predicted, len(classes))
    present = np.unique(truth)
    experts = dict.fromkeys(expert for result in results for expert in result.votes)
    return Scores(
        clips=len(clips),
        speakers=len(set(speakers) - {""}),
        uar=metrics.uar(truth, predicted),
        uar_interval=intervals[0] if intervals else None,
        weighted_recall=metrics.weighted_recall(truth, predicted),
        weighted_recall_interval=intervals[1] if intervals else None,
        recall={classes[row]: float(recalls[row]) for row in present},
        confusion={
            classes[row]: dict(zip([*classes, "no_speech"], counts[row].tolist(), strict=True)) for row in present
        },
        unsure=float(1 - sure.mean()),
        right_when_sure=metrics.weighted_recall(truth[sure], predicted[sure]) if sure.any() else None,
        neutral_given_emotion=float((sure & (truth != predicted))[neutral].mean()) if neutral.any() else None,
        calibration_error=metrics.calibration_error(truth[predicted != NO_SPEECH], np.array(heard)) if heard else None,
        uar_by_sex=uar_by([clip.sex for clip in clips]),
        uar_by_corpus=uar_by([clip.corpus for clip in clips]),
        uar_by_expert={
            name: metrics.uar(truth, indices([each.votes.get(name) for each in results])) for name in experts
        },
    )


def agreement(first: Sequence[ClipResult], second: Sequence[ClipResult]) -> float:
    """The share of clips whose label is the same in both."""
    return float(np.mean([one.likeliest == other.likeliest for one, other in zip(first, second, strict=True)]))
