import numpy as np
import pytest
from scipy import signal

from carmood.sound import HOP, RATE, WINDOW
from carmood.sound.frames import Framer, mel_weights


def test_frames_agree_with_scipy_and_numpy():
    samples = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    filtered = signal.sosfilt(signal.butter(4, 70, "highpass", fs=RATE, output="sos"), samples)
    padded = np.r_[np.zeros(WINDOW + 1 - HOP), filtered]
    windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW + 1)[::HOP]
    power = np.abs(np.fft.rfft((windows[:, 1:] - 0.97 * windows[:, :-1]) * np.hamming(WINDOW), 512)) ** 2

    frames = Framer()(samples)

    np.testing.assert_allclose(frames.samples, filtered, atol=1e-6)
    np.testing.assert_allclose(frames.mel, power[:, :256] @ mel_weights().T, rtol=2e-3)
    np.testing.assert_allclose(frames.energy, (windows[:, 1:] ** 2).mean(axis=1), rtol=1e-4)


@pytest.mark.parametrize(("hertz", "band"), [(372, 9), (1006, 26), (4008, 62)])
def test_a_tone_lands_in_whispers_band(hertz, band):
    tone = np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE).astype(np.float32)
    assert Framer()(tone).mel[50].argmax() == band


@pytest.mark.parametrize("seed", range(5))
def test_any_chunking_gives_identical_frames(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(0, 0.1, RATE).astype(np.float32)
    framer = Framer()
    pieces = [framer(chunk) for chunk in np.split(samples, np.sort(rng.integers(0, RATE, 150)))]
    for whole, parts in zip(Framer()(samples), zip(*pieces, strict=True), strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))
