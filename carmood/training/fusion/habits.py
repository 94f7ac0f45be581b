"""How neutral speech is scored across speakers, which the driver baseline takes as its prior."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from carmood.bundle import Part
from carmood.corpora.clips import Clip
from carmood.emotions import NEUTRAL


def fit_habits(clips: Sequence[Clip], drives: np.ndarray, contrasts: np.ndarray) -> Part | None:
    """From held-out, fused contrasts (utterances, classes). None without two drives that have neutral speech."""
    by_drive = defaultdict(list)
    for clip, drive, row in zip(clips, drives, contrasts - contrasts.mean(axis=1, keepdims=True), strict=True):
        if clip.emotion == NEUTRAL:
            by_drive[drive].append(row)
    usable = {drive: np.array(rows) for drive, rows in by_drive.items() if len(rows) > 1}
    # Readers who are only ever neutral score far more neutral than anyone else, and would make all others look moody.
    ranging = {drive for clip, drive in zip(clips, drives, strict=True) if clip.emotion != NEUTRAL} & usable.keys()
    speakers = [usable[drive] for drive in sorted(ranging if len(ranging) > 1 else usable)]
    if len(speakers) < 2:
        return None
    means = np.array([rows.mean(axis=0) for rows in speakers])
    within = np.mean([np.cov(rows.T) for rows in speakers], axis=0)
    return {"neutral_mean": means.mean(axis=0), "neutral_between": np.cov(means.T), "neutral_within": within}
