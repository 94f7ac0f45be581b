"""One emotion for a whole clip."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import Config, RecordSettings
from carmood.drives.outcome import Outcome
from carmood.events import EarlyEstimates, Event
from carmood.fusion.pooling import pool_logs
from carmood.fusion.verdict import judge
from carmood.messages import Estimate, OutburstKind, Probabilities, Reason

#: Messages round probabilities to six places; a 0 stands for anything below half of the last.
_SMALLEST = 5e-7


class Result(NamedTuple):
    #: None when unsure or without speech; `reason` says which.
    emotion: str | None
    probabilities: Probabilities | None
    reason: Reason | Literal["no_speech"] | None
    #: The final estimates that were pooled.
    estimates: Sequence[Estimate] = ()
    arousal: float | None = None
    outbursts: tuple[OutburstKind, ...] = ()


def classify_config(config: Config) -> Config:
    """`config` without what clips have no use for: the driver baseline, its profile and the recorder."""
    return replace(config, driver=replace(config.driver, baseline=False, profile=None), record=RecordSettings())


def classify(analyser: Analyser, blocks: Iterable[np.ndarray | Event], *, voiceprints: bool = True) -> Result:
    """Pool the clip's final estimates, from a fresh state. Make the analyser with `classify_config`.

    `voiceprints` take a seventh of the time, and matter only if the blocks hold an enrolment.
    """
    analyser.restart(classify_config(analyser.config))
    if not voiceprints:
        analyser.monitor.skip_voiceprints()
    outcome = Outcome.of(analyser.analyse(chain([EarlyEstimates(False)], blocks)))
    outbursts = tuple(dict.fromkeys(each.kind for each in outcome.outbursts))
    return pool(analyser.bundle.classes, outcome.estimates)._replace(outbursts=outbursts)


def _ordered(classes: Sequence[str], estimate: Estimate) -> np.ndarray:
    return np.array([estimate.probabilities[name] for name in classes])


def pool(classes: Sequence[str], estimates: Sequence[Estimate]) -> Result:
    """The mean of the log-probabilities, weighted by duration. It is flawed if most of the speech is."""
    if not estimates:
        return Result(None, None, "no_speech")
    seconds = [estimate.end - estimate.start for estimate in estimates]
    logs = np.log(np.maximum([_ordered(classes, estimate) for estimate in estimates], _SMALLEST))
    flawed: defaultdict[Reason, float] = defaultdict(float)
    for estimate, length in zip(estimates, seconds, strict=True):
        # A doubt that the probabilities do not show, as of an unfamiliar voice, must outlast the pooling.
        if estimate.reason and estimate.reason != judge(classes, _ordered(classes, estimate), None).reason:
            flawed[estimate.reason] += length
    flaw = max(flawed, key=flawed.__getitem__) if sum(flawed.values()) > sum(seconds) / 2 else None
    verdict = judge(classes, np.exp(pool_logs(logs, seconds)), flaw)
    arousals = [estimate.arousal for estimate in estimates if estimate.arousal is not None]
    arousal = round(float(np.average(arousals, weights=seconds)), 3) if len(arousals) == len(seconds) else None
    return Result(*verdict, estimates, arousal)
