import numpy as np
import pytest
from pytest import approx

from carmood.sound import RATE
from carmood.sound.amdf import BELOW_250, BELOW_650, PITCH, POWER, raw_contours
from carmood.sound.statics import NAMES, Statics
from tests.sound.signals import utterance_of, vowel

TIME = np.arange(2 * RATE) / RATE


def named(sound):
    return dict(zip(NAMES, utterance_of(sound).features(Statics)[0].tolist(), strict=True))


def tone(hertz):
    return np.sin(2 * np.pi * np.cumsum(np.broadcast_to(hertz, TIME.shape)) / RATE)


def test_there_are_33_features():
    assert len(set(NAMES)) == 33


@pytest.mark.parametrize("hertz", [70, 110, 233, 480])
def test_the_amdf_finds_the_pitch_and_not_a_formant_or_an_octave(hertz):
    found = raw_contours(vowel(np.full(RATE, float(hertz))).astype(np.float32), 0)[10:, PITCH]
    np.testing.assert_allclose(found, hertz, rtol=0.01)


def test_the_amdf_calls_noise_unvoiced():
    noise = np.random.default_rng(0).normal(size=RATE).astype(np.float32)
    assert (raw_contours(noise, 0)[:, PITCH] == 0).mean() > 0.95


def test_power_is_split_at_250_and_650_hz():
    rows = raw_contours((tone(125) + tone(425) + np.sqrt(2) * tone(2000)).astype(np.float32), 0)[5:]
    np.testing.assert_allclose(rows[:, [POWER, BELOW_250, BELOW_650]].mean(axis=0), [2, 0.5, 1], rtol=0.02)


def test_pitch_features_of_a_known_contour():
    semitones = np.interp(TIME, [0, 0.5, 1.5, 2], [12, 16, 8, 12])
    found = named(0.1 * tone(100 * 2 ** (semitones / 12)))
    assert found["pitch mean"] == approx(12, abs=0.1)
    assert found["pitch range"] == approx(8, abs=0.2)
    assert found["pitch relative maximum"] == approx(4, abs=0.15)
    assert found["pitch relative minimum"] == approx(-4, abs=0.15)
    assert found["pitch standard deviation"] == approx(4 / np.sqrt(3), abs=0.1)
    assert found["pitch relative absolute area"] == approx(2, abs=0.1)
    assert found["pitch relative position of maximum"] == approx(0.25, abs=0.02)
    assert found["pitch relative position of minimum"] == approx(0.75, abs=0.02)
    assert found["pitch mean gradient"] == approx(0.08, abs=0.01)
    assert 0.08 < found["pitch maximum gradient"] < 0.16
    assert found["pitch mean distance between reversals"] == approx(2 / 3, abs=0.03)
    assert found["pitch deviation of distance between reversals"] == approx(np.std([0.5, 1, 0.5]), abs=0.03)


def test_energy_features_of_a_known_contour():
    decibels = np.interp(TIME % 0.4, [0, 0.1, 0.4], [-20, 0, -20]) + np.interp(TIME, [0, 0.9, 2], [0, 0.5, 0])
    found = named(0.1 * tone(200) * 10 ** (decibels / 20))
    assert found["energy median rise time"] == approx(0.1, abs=0.021)
    assert found["energy mean rise time"] == approx(0.1, abs=0.021)
    assert found["energy median fall time"] == approx(0.3, abs=0.021)
    assert found["energy mean fall time"] == approx(0.3, abs=0.021)
    assert found["energy mean distance between reversals"] == approx(0.2, abs=0.01)
    assert found["energy deviation of distance between reversals"] == approx(0.1, abs=0.021)
    assert found["energy standard deviation"] == approx(20 / np.sqrt(12), abs=0.3)
    assert found["energy relative maximum"] == approx(10, abs=0.8)
    assert found["energy mean"] == approx(-10 - 10 * np.log10(0.99 / np.log(100)), abs=0.3)
    assert found["energy relative position of maximum"] == approx(0.45, abs=0.02)
    assert 2 <= found["energy maximum gradient"] < 3.5  # The ramp's 2 dB a frame, and the first, half-empty frame.


def test_durations_of_known_bursts():
    bursts = sum((start <= TIME) & (stop > TIME) for start, stop in [(0.2, 0.4), (0.6, 1.0), (1.4, 1.7)])
    found = named(0.1 * tone(200) * bursts)
    assert found["voiced duration mean"] == approx(0.3, abs=0.03)
    assert found["voiced duration standard deviation"] == approx(np.std([0.2, 0.4, 0.3]), abs=0.01)
    assert found["voiced rate"] == approx(0.9 / 1.5, abs=0.05)
    assert found["silence duration mean"] == approx(0.3, abs=0.03)
    assert found["silence duration median"] == approx(0.3, abs=0.03)


def test_signal_features_of_a_sine():
    found = named(0.1 * tone(430))
    assert found["signal zero crossings"] == approx(860, abs=3)
    assert found["signal mean"] == approx(2 * np.sqrt(2) / np.pi, abs=0.02)
    assert found["signal median"] == approx(1, abs=0.02)
    assert found["spectral energy below 250 Hz"] < -30
    assert found["spectral energy below 650 Hz"] == approx(0, abs=0.1)
