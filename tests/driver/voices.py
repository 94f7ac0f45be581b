"""Synthetic voices for a mood model that assumes its own geometry."""

import numpy as np

from carmood.emotions import NEUTRAL
from carmood.migrations import assumed_mood

QUIET, LOUD = (-60.0, -40.0), (-40.0, -25.0)


def mood_part(classes):
    centring = np.eye(len(classes)) - 1 / len(classes)
    origin = 2 * centring[classes.index(NEUTRAL)] if NEUTRAL in classes else np.zeros(len(classes))
    part = assumed_mood(classes, origin, centring, centring)
    # A road that is 20 dB louder makes a voice sound like most of the first class.
    return part | {"shifts": 1.5 * part["shifts"], "road": 0.06 * part["shifts"][0]}
