"""The parts that bundles of formats 1 and 2 lack, made from what they hold."""

from collections.abc import Sequence

import numpy as np

from carmood.emotions import NEUTRAL

#: An actor's emotion lies about so many deviations of calm talk away from that.
DISTANCE = 4.0
#: Against calm and against rivals.
BARS = (1.0, 1.0)


def assumed_mood(classes: Sequence[str], origin: np.ndarray, between: np.ndarray, within: np.ndarray) -> dict:
    """The part `mood` where only calm talk is known. Calibrated scores move along `within` towards their class."""
    even = np.eye(len(classes))
    towards = even - (even[classes.index(NEUTRAL)] if NEUTRAL in classes else even.mean(axis=0))
    shifts = towards @ within
    shifts *= DISTANCE / np.sqrt((shifts * towards).sum(axis=1, keepdims=True) + 1e-9)
    calm = {"origin": origin, "between": between, "within": within}
    road = {"road": 0 * origin, "road_spread": within / 400}
    # A row to spare, for agitation.
    moved = {
        "shifts": shifts,
        "spread": within,
        "moved_within": 1.5 * within,
        "bars": np.tile(BARS, (len(classes) + 1, 1)),
    }
    return calm | road | moved


def mood_parts(parts: dict[str, dict], classes: Sequence[str]) -> dict[str, dict]:
    """Their `baseline` describes calm talk in the same scores, so a stored habit keeps its meaning."""
    centring = np.eye(len(classes)) - 1 / len(classes)
    if calm := parts.get("baseline"):
        # They doubled `between` as they ran.
        mood = assumed_mood(classes, calm["neutral_mean"], 2 * calm["neutral_between"], calm["neutral_within"])
    else:
        mood = assumed_mood(classes, np.zeros(len(classes)), centring, centring)
    return {"contrast": parts.get("anchored", parts["voice"]), "mood": mood | {"plain": np.array(0.0)}}
