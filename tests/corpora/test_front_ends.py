import numpy as np
import pytest
from scipy import signal

from carmood.corpora import front_ends
from carmood.corpora.noise import rms
from carmood.sound import RATE

LOUD, SOFT, PAUSE = (slice(int(start * RATE), int((start + 0.15) * RATE)) for start in (3.1, 4.1, 4.8))


@pytest.fixture(scope="module")
def sound():
    """Hiss, with a loud sweep at 3 s and one 12 dB softer at 4 s."""
    sound = np.random.default_rng(0).normal(0, 0.002, 5 * RATE + 7)
    sweep = signal.chirp(np.arange(6000) / RATE, 400, 0.4, 1500)
    sound[3 * RATE :][:6000] += 0.2 * sweep
    sound[4 * RATE :][:6000] += 0.05 * sweep
    return sound.astype(np.float32)


def gain_db(after, before, where):
    return 20 * np.log10(rms(after[where]) / rms(before[where]))


@pytest.mark.parametrize("name", ["wiener", "webrtc_suppressed", "gated"])
def test_suppressors_and_the_gate_lower_the_noise_and_leave_the_voice_in_its_place(sound, name):
    heard = getattr(front_ends, name)(sound)
    assert heard.shape == sound.shape
    assert gain_db(heard, sound, PAUSE) < -12
    assert abs(gain_db(heard, sound, LOUD)) < 2
    assert signal.correlate(heard, sound).argmax() == len(sound) - 1


def test_a_compressor_of_eight_to_one_leaves_an_eighth_of_a_step_in_level(sound):
    heard = front_ends.compressed(sound, ratio=8)
    assert 20 * np.log10(rms(heard[LOUD]) / rms(heard[SOFT])) == pytest.approx(12 / 8, abs=0.3)


def test_too_much_gain_clips_and_gain_control_limits(sound):
    assert np.mean(np.abs(front_ends.amplified(sound, 20)[LOUD]) == 1) > 0.5
    levelled = front_ends.webrtc_levelled(sound, 20)
    assert gain_db(levelled, sound, SOFT) > gain_db(levelled, sound, LOUD) + 3
