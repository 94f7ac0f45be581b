"""What a bundle makes of labelled clips that were heard once: their labels, and alerts in drives made of them."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import asdict

from carmood.bundle import Bundle
from carmood.config import AlertRule, DriverSettings
from carmood.corpora.clips import Clip
from carmood.emotions import NEUTRAL
from carmood.evaluation.observed import Observed, judge_observed
from carmood.evaluation.scores import ClipResult, clip_result
from carmood.evaluation.scripts import GAP_S, TURN
from carmood.events import Voice
from carmood.observations import Speech

ANGER = "anger"
#: A calm drive, and the most drives of a kind that are made of one speaker's clips.
CALM_UTTERANCES, MOST_DRIVES = 24, 12

#: Each clip's utterances.
Utterances = dict[Clip, list[Speech]]


@dataclass
class Trial:
    """Several trials add up to one."""

    clips: list[Clip]
    results: list[ClipResult]
    #: Constructed drives: each with the time of its first angry sentence, or None where it is calm throughout.
    drives: list[tuple[float | None, Observed]]

    def __add__(self, other: "Trial") -> "Trial":
        return Trial(self.clips + other.clips, self.results + other.results, self.drives + other.drives)

    def alerted(self, bundle: Bundle, rule: AlertRule) -> tuple[int, int]:
        """The angry drives that get an alert after their turn, and the calm ones that get any."""
        angry = calm = 0
        for turn, observed in self.drives if ANGER in bundle.classes else ():
            alerts = judge_observed(
                bundle, DriverSettings(alerts=(ANGER,), rules={ANGER: asdict(rule)}), observed
            ).alerts
            angry += turn is not None and any(each.t >= turn for each in alerts[:-1])
            calm += turn is None and bool(alerts)
        return angry, calm


def clip_results(bundle: Bundle, heard: Utterances) -> list[ClipResult]:
    plain = DriverSettings(baseline=False)
    outcomes = (judge_observed(bundle, plain, _in_a_row(each)) for each in heard.values())
    return [clip_result(bundle.classes, outcome.estimates) for outcome in outcomes]


def run_trial(bundle: Bundle, heard: Utterances) -> Trial:
    drives: list[tuple[float | None, Observed]] = []
    for speaker in sorted({clip.speaker for clip in heard}):
        calm, angry = (
            [each for clip, own in heard.items() if (clip.speaker, clip.emotion) == (speaker, label) for each in own]
            for label in (NEUTRAL, ANGER)
        )
        drives += [(None, _in_a_row(each)) for each in _portions(calm, CALM_UTTERANCES)]
        for index, sentences in enumerate(_portions(angry, TURN[1])):
            opening = (calm[index:] + calm[:index])[: TURN[0]]
            observed = _in_a_row(opening + sentences)
            drives.append((observed[len(opening)][0], observed))
    return Trial(list(heard), clip_results(bundle, heard), drives)


def _portions(utterances: list[Speech], size: int) -> list[list[Speech]]:
    """Spread evenly over all of them. A drive needs two, as one utterance never raises an alert."""
    portions = [utterances[start : start + size] for start in range(0, len(utterances) - 1, size)]
    return [
        portions[index]
        for index in np.unique(np.linspace(0, len(portions) - 1, min(len(portions), MOST_DRIVES), dtype=int))
    ]


def _in_a_row(utterances: list[Speech]) -> Observed:
    """As one voice's, a pause apart."""
    observed: Observed = []
    t = 0.0
    for each in utterances:
        start, t = t + GAP_S, t + GAP_S + each.end - each.start
        observed.append((t, replace(each, start=start, end=t, voice=Voice(0, 0, final=True))))
    return observed
