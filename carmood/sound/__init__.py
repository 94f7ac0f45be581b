"""From samples to frames, utterances and the features that experts read."""

from carmood.framing import HOP, MEL_BANDS, RATE, WINDOW

__all__ = ["HOP", "MEL_BANDS", "RATE", "WINDOW"]
