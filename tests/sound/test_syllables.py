import numpy as np
import pytest

from carmood.sound import RATE
from carmood.sound.contours import contours
from carmood.sound.syllables import DURATION, ENERGY, FORMANTS, PITCH, Segmenter, Syllables
from tests.sound.signals import utterance_of, vowel

UNVOICED = np.full((1, 4), np.nan)


def voiced(energy, pitch=5.0):
    return np.column_stack(np.broadcast_arrays(pitch, energy, 6.0, 7.0))


def humps(*lengths):
    return voiced(np.concatenate([np.sin(np.pi * np.arange(length) / length) for length in lengths]))


def lengths(rows):
    return [round(np.exp(row[DURATION])) for row in rows]


@pytest.mark.parametrize("low", [85, 160, 330])
def test_pitch_follows_a_glide_on_the_frames_own_times(low):
    hertz = low * (1 + 0.5 * np.arange(RATE) / RATE)
    found = contours(vowel(hertz).astype(np.float32), 10, 90)[:, 0]
    np.testing.assert_allclose(found, hertz[np.arange(11, 91) * 160 - 200], rtol=0.004)


def test_formants_are_those_of_the_vowel_at_that_time():
    pitch = np.full(RATE // 2, 100.0)
    sound = np.concatenate([vowel(pitch, (700, 1200, 2500, 3400)), vowel(pitch, (400, 2000, 2700, 3400))])
    found = contours(sound.astype(np.float32), 3, 97)[:, 1:]
    np.testing.assert_allclose(np.nanmean(found[:44], axis=0), [700, 1200], rtol=0.06)
    np.testing.assert_allclose(np.nanmean(found[52:], axis=0), [400, 2000], rtol=0.06)


def test_noise_is_unvoiced():
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    assert np.isnan(contours(noise, 0, 100)).mean() > 0.97


def test_voiced_speech_is_cut_at_energy_valleys():
    assert lengths(Segmenter().if_ended(humps(20, 9, 14))) == [20, 9, 14]


def test_no_syllable_is_shorter_than_60_ms():
    assert lengths(Segmenter().if_ended(np.vstack([humps(5), UNVOICED, humps(6), UNVOICED, humps(20, 4)]))) == [6, 24]


def test_a_syllable_is_emitted_as_it_closes():
    segmenter, frames = Segmenter(), np.vstack([humps(20, 20), UNVOICED, humps(3)])
    assert [index for index in range(len(frames)) if segmenter.push(frames[index : index + 1])] == [25, 40]


@pytest.mark.parametrize("seed", range(10))
def test_any_chunking_gives_the_same_syllables(seed):
    rng = np.random.default_rng(seed)
    frames = voiced(rng.normal(size=300).cumsum(), np.where(rng.random(300) < 0.05, np.nan, 5.0))
    segmenter = Segmenter()
    rows = [row for chunk in np.split(frames, np.sort(rng.integers(0, 300, 40))) for row in segmenter.push(chunk)]
    np.testing.assert_array_equal(rows + segmenter.if_ended(frames[:0]), Segmenter().if_ended(frames))
    assert min(lengths(rows)) >= 6


@pytest.mark.parametrize("frames", [6, 13, 40])
def test_legendre_coefficients_do_not_depend_on_duration(frames):
    time, terms = np.linspace(-1, 1, frames), [5, 0.3, -0.2, 0.1, 0.05, -0.02]
    (row,) = Segmenter().if_ended(voiced(2 * time, np.polynomial.legendre.legval(time, terms)))
    np.testing.assert_allclose(row[:DURATION], [*terms, 0, 2, 0, 0, 0, 0, 6, 7], atol=1e-5)


def test_a_known_sound_gives_its_syllables():
    time = np.arange(RATE) / RATE
    rows = utterance_of(vowel(120 + 60 * time) * (1.2 - np.cos(8 * np.pi * time))).features(Syllables)
    np.testing.assert_allclose(np.exp(rows[:, PITCH]), 120 + 60 * (np.arange(4) + 0.5) / 4, rtol=0.02)
    assert (rows[:, PITCH + 1] > 0).all()
    assert (rows[:, ENERGY + 2] < -1).all()
    np.testing.assert_allclose(np.exp(rows[:, FORMANTS]), 600, rtol=0.1)


def test_a_later_peak_lowers_the_energy_of_earlier_syllables():
    hump = vowel(np.full(RATE // 2, 125.0)) * np.hanning(RATE // 2)
    alone = utterance_of(np.concatenate([0.25 * hump, 0.25 * hump])).features(Syllables)
    followed = utterance_of(np.concatenate([0.25 * hump, 0.25 * hump, hump])).features(Syllables)
    assert alone[0, ENERGY] - followed[0, ENERGY] == pytest.approx(np.log(16), abs=0.05)
