"""How neutral speech is scored across speakers, which the driver baseline takes as its prior."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from carmood.bundle import Part
from carmood.corpora.clips import Clip
from carmood.emotions import NEUTRAL


def fit_habits(clips: Sequence[Clip], voice: np.ndarray) -> Part | None:
    """From held-out log-probabilities (utterances, classes). None without two speakers' neutral speech."""
    by_speaker = defaultdict(list)
    for clip, row in zip(clips, voice - voice.mean(axis=1, keepdims=True), strict=True):
        if clip.emotion == NEUTRAL:
            by_speaker[clip.group].append(row)
    usable = {speaker: np.array(rows) for speaker, rows in by_speaker.items() if len(rows) > 1}
    # Readers who are only ever neutral score far more neutral than anyone else, and would make all others look moody.
    ranging = {clip.group for clip in clips if clip.emotion != NEUTRAL} & usable.keys()
    speakers = [usable[speaker] for speaker in sorted(ranging if len(ranging) > 1 else usable)]
    if len(speakers) < 2:
        return None
    means = np.array([rows.mean(axis=0) for rows in speakers])
    within = np.mean([np.cov(rows.T) for rows in speakers], axis=0)
    return {"neutral_mean": means.mean(axis=0), "neutral_between": np.cov(means.T), "neutral_within": within}
