"""One emotion for a whole clip."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import Config, RecordSettings
from carmood.events import Event
from carmood.fusion.pooling import pool_logs
from carmood.fusion.verdict import judge
from carmood.messages import Estimate, Probabilities, Reason

#: Messages round probabilities to six places; a 0 stands for anything below half of the last.
_SMALLEST = 5e-7


class Result(NamedTuple):
    #: None when unsure or without speech; `reason` says which.
    emotion: str | None
    probabilities: Probabilities | None
    reason: Reason | Literal["no_speech"] | None
    #: The final estimates that were pooled.
    estimates: Sequence[Estimate] = ()


def classify_config(config: Config) -> Config:
    """`config` without what clips have no use for: the driver baseline, its profile and the recorder."""
    return replace(config, driver=replace(config.driver, baseline=False, profile=None), record=RecordSettings())


def classify(analyser: Analyser, blocks: Iterable[np.ndarray | Event]) -> Result:
    """Pool the clip's final estimates, from a fresh state. Make the analyser with `classify_config`."""
    analyser.restart()
    analyser.monitor.baseline = None
    analyser.monitor.early_estimates = False
    return pool(analyser.bundle.classes, [each for each in analyser.analyse(blocks) if isinstance(each, Estimate)])


def pool(classes: Sequence[str], estimates: Sequence[Estimate]) -> Result:
    """The mean of the log-probabilities, weighted by duration. It is flawed if most of the speech is."""
    if not estimates:
        return Result(None, None, "no_speech")
    seconds = [estimate.end - estimate.start for estimate in estimates]
    logs = np.log(np.maximum([[estimate.probabilities[name] for name in classes] for estimate in estimates], _SMALLEST))
    flawed: defaultdict[Reason, float] = defaultdict(float)
    for estimate, length in zip(estimates, seconds, strict=True):
        if estimate.reason and estimate.reason != "low_confidence":
            flawed[estimate.reason] += length
    flaw = max(flawed, key=flawed.__getitem__) if sum(flawed.values()) > sum(seconds) / 2 else None
    return Result(*judge(classes, np.exp(pool_logs(logs, seconds)), flaw), estimates)
