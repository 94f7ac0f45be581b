import numpy as np
import pytest

from carmood.corpora.noise import harmonics
from carmood.sound import RATE
from carmood.sound.frames import Framer
from carmood.sound.melody import CUES, melody_cues, pitches
from carmood.sound.utterance import Utterance


def cues_of(samples):
    return melody_cues(Utterance(*Framer()(samples.astype(np.float32))))


@pytest.mark.parametrize("hertz", [110, 233, 440, 900, 1500])
def test_the_pitch_is_found_from_a_low_voice_to_a_shriek_over_rumble(hertz):
    tone = harmonics(np.full(RATE, hertz), 1 / np.arange(1, 13))
    found, strength = pitches(tone + 3 * np.sin(2 * np.pi * 50 * np.arange(RATE) / RATE, dtype=np.float32))
    assert found == pytest.approx(hertz, rel=0.015)
    assert strength.min() > pitches(np.random.default_rng(0).standard_normal(RATE, np.float32))[1].max()


def test_the_cues_do_not_depend_on_the_gain(speech):
    noisy = speech[: 3 * RATE] + np.random.default_rng(0).normal(0, 1e-3, 3 * RATE)
    assert cues_of(noisy / 64) == pytest.approx(cues_of(noisy), abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_cues_stay_small_on_silence_gates_and_clicks(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(RATE // 20, RATE))
    cues = cues_of(rng.standard_normal(length) * np.repeat(rng.random(length // 800 + 1) < seed / 4, 800)[:length])
    assert cues.shape == (length // 640, CUES)
    assert abs(cues).max() < 5
