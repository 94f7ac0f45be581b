"""When an estimate names an emotion, and when it says "unsure" and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from carmood.messages import Probabilities, Reason

MIN_SECONDS = 0.7
MIN_SNR_DB = -3.0
#: 26 dB too much gain clips about a quarter of a shout, and training goes that far.
MAX_CLIPPED_SHARE = 0.3
#: The likeliest emotion must be likelier than not, and clear of the next.
MIN_PROBABILITY = 0.5
MIN_MARGIN = 0.15


class Verdict(NamedTuple):
    emotion: str | None
    probabilities: Probabilities
    reason: Reason | None


def flaw(seconds: float, snr_db: float, clipped_share: float) -> Reason | None:
    """Why this audio cannot be trusted, whatever the experts make of it."""
    if clipped_share > MAX_CLIPPED_SHARE:
        return "clipped"
    if snr_db < MIN_SNR_DB:
        return "too_noisy"
    return "too_short" if seconds < MIN_SECONDS else None


def named(classes: Sequence[str], probabilities: np.ndarray) -> Probabilities:
    """Rounded, so that messages are short and equal across processors' last bits."""
    return dict(zip(classes, np.round(probabilities.astype(np.float64), 6).tolist(), strict=True))


def judge(classes: Sequence[str], probabilities: np.ndarray, reason: Reason | None) -> Verdict:
    """`reason` is the audio's flaw, if it has one."""
    second, best = np.sort(probabilities)[-2:]
    if reason is None and (best < MIN_PROBABILITY or best - second < MIN_MARGIN):
        reason = "low_confidence"
    return Verdict(None if reason else classes[int(probabilities.argmax())], named(classes, probabilities), reason)
