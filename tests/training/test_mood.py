from pathlib import Path

import numpy as np
import pytest

from carmood.corpora.clips import Clip
from carmood.driver.alerts import kinds_of
from carmood.training.extraction import Extracted
from carmood.training.fusion.mood import fit_mood

CLASSES = ("anger", "joy", "neutral")
ROAD = np.array([1.0, 0, -1])


def fitted(joy, speakers=20):
    rng, labels = np.random.default_rng(0), ["neutral"] * 10 + ["anger", "joy", "raised"] * 4
    shifts = {"neutral": np.zeros(3), "anger": np.array([5.0, -1, -4]), "joy": np.array(joy), "raised": ROAD}
    clips = [Clip(Path(), label, str(who), "ab"[who % 2]) for who in range(speakers) for label in labels]
    drives = np.repeat(np.arange(speakers), len(labels))
    z = (
        [shifts[clip.emotion] for clip in clips]
        + rng.normal(size=(len(clips), 3))
        + rng.normal(size=(speakers, 3))[drives]
    )
    levels = np.array([(-60.0 + 20 * (clip.emotion == "raised"), -35) for clip in clips])
    return fit_mood(Extracted(clips, np.full(len(clips), 2.0), drives, levels, {}), z, CLASSES)


def test_it_finds_the_shifts_and_the_road_and_is_stricter_where_joy_sounds_like_anger():
    apart, alike = fitted([-1.0, 5, -4]), fitted([4.0, 0, -4])
    np.testing.assert_allclose(apart["shifts"][:2], [[5, -1, -4], [-1, 5, -4]], atol=0.4)
    np.testing.assert_allclose(20 * apart["road"], ROAD, atol=0.4)
    assert apart["within"].trace() == pytest.approx(2, abs=0.4) and len(apart["bars"]) == len(kinds_of(CLASSES))
    assert alike["bars"][0, 1] > apart["bars"][0, 1] + 2


def test_a_few_drives_cannot_lower_the_bars():
    assert (fitted([-1.0, 5, -4], speakers=3)["bars"] >= 1).all()
