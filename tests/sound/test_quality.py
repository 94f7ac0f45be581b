import numpy as np
import pytest

from carmood.fusion.verdict import flaw, judge
from carmood.sound import RATE
from carmood.sound.frames import Framer
from carmood.sound.quality import clipped_share, snr_db

TIME = np.arange(2 * RATE) / RATE


@pytest.mark.parametrize("decibels", [0, 10, 30])
def test_the_snr_of_a_known_mix_is_found_whatever_the_rumble(decibels):
    burst = np.sin(2 * np.pi * 1000 * TIME) * (TIME % 1 < 0.5) * 2 * 10 ** (decibels / 20)
    sound = burst + np.random.default_rng(0).standard_normal(len(TIME)) + 10 * np.sin(2 * np.pi * 40 * TIME)
    assert snr_db(Framer()(sound.astype(np.float32) / 200).mel) == pytest.approx(decibels, abs=2)


def test_clipping_is_seen_after_the_gain_was_turned_down(speech):
    assert clipped_share(speech) < 0.001
    assert clipped_share(0.01 * np.clip(speech * 40, -1, 1)) > 0.1


@pytest.mark.parametrize(
    ("seconds", "snr", "clipped", "probabilities", "emotion", "reason"),
    [
        (2, 20, 0, [0.7, 0.2, 0.1], "a", None),
        (2, 20, 0, [0.45, 0.28, 0.27], None, "low_confidence"),
        (2, 20, 0, [0.52, 0.48, 0], None, "low_confidence"),
        (0.5, 20, 0, [1, 0, 0], None, "too_short"),
        (2, -10, 0, [1, 0, 0], None, "too_noisy"),
        (2, 20, 0.4, [1, 0, 0], None, "clipped"),
    ],
)
def test_only_clear_audio_with_a_clear_winner_names_an_emotion(seconds, snr, clipped, probabilities, emotion, reason):
    verdict = judge("abc", np.array(probabilities), flaw(seconds, snr, clipped))
    assert (verdict.emotion, verdict.reason) == (emotion, reason)
