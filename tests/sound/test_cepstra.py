import numpy as np
from scipy.fft import dct

from carmood.sound import HOP, RATE, WINDOW
from carmood.sound.cepstra import BAND_FLOOR, LOOK_AHEAD, Cepstra
from carmood.sound.frames import PRE_EMPHASIS, mel_weights
from tests.sound.signals import utterance_of, vowel


def slopes(rows):
    padded = np.pad(rows, [(2, 2), (0, 0)], mode="edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


def test_cepstra_agree_with_plain_numpy():
    time = np.arange(2 * RATE) / RATE
    utterance = utterance_of(vowel(120 + 40 * time) * (0.2 + time) + np.random.default_rng(0).normal(0, 0.01, 2 * RATE))
    padded = np.concatenate([np.zeros(WINDOW + 1 - HOP), utterance.samples])
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW + 1)[::HOP]
    windowed = (frames[:, 1:] - PRE_EMPHASIS * frames[:, :-1]) * np.hamming(WINDOW)
    mel = np.abs(np.fft.rfft(windowed, 512)[:, :256]) ** 2 @ mel_weights().T
    cepstra = dct(np.log(mel + BAND_FLOOR * mel.sum(axis=1, keepdims=True)), norm="ortho")[:, 1:13]
    energy = np.log((frames[:, 1:] ** 2).mean(axis=1))
    statics = np.column_stack([cepstra, energy])
    expected = np.hstack([statics, slopes(statics), slopes(slopes(statics))])
    expected[:, 12] -= [energy[: frame + LOOK_AHEAD + 1].max() for frame in range(len(energy))]

    assert expected.shape == (200, 39)
    np.testing.assert_allclose(utterance.features(Cepstra), expected, atol=2e-3)


def test_silence_is_removed():
    tone, hush = vowel(np.full(RATE // 2, 150.0)), np.random.default_rng(0).normal(0, 1e-5, RATE // 2)
    assert 100 <= len(utterance_of(np.concatenate([hush, tone, hush, tone])).features(Cepstra)) <= 108
