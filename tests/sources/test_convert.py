import numpy as np
import pytest

from carmood.errors import CarmoodError
from carmood.sound.samples import as_block
from carmood.sources.convert import Converter


def convert(blocks, rate, channels, channel=None):
    converter = Converter(rate, channels, channel)
    return np.concatenate([*map(converter, blocks), converter.flush()])


def tone(rate, hertz=440):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000, 192000])
def test_a_tone_keeps_its_pitch_level_and_timing_at_any_rate(rate):
    converted = convert([tone(rate)[:, None]], rate, 1)
    assert converted.dtype == np.float32
    np.testing.assert_allclose(converted[200:-200], tone(16000)[200:-200], atol=2e-3)


def test_sound_above_8_khz_does_not_alias():
    assert np.abs(convert([tone(48000, 12000)], 48000, 1)[200:-200]).max() < 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_any_chunking_gives_the_same_samples(seed):
    random = np.random.default_rng(seed)
    rate, channels = random.choice([8000, 16000, 44100, 48000]), random.integers(1, 12)
    audio = (random.normal(size=(9000, channels)) * 10 ** random.uniform(-4, -1, channels)).astype(np.float32)
    blocks = np.split(audio, np.sort([1, 2, 2, *random.integers(0, 9000, 30)]))
    assert np.array_equal(convert(blocks, rate, channels), convert([audio], rate, channels))


def test_a_silent_channel_a_copy_or_an_inverted_copy_changes_nothing():
    live = tone(16000)
    for other in (np.zeros_like(live), np.full_like(live, np.nan), live):
        assert np.array_equal(convert([np.stack([other, live], axis=1)], 16000, 2), live)
    assert np.array_equal(convert([np.stack([live, -live], axis=1)], 16000, 2), live)


def test_a_channel_that_only_hisses_costs_no_level():
    hiss = np.random.default_rng(0).normal(0, 1e-4, 16000)
    np.testing.assert_allclose(convert([np.stack([tone(16000), hiss], axis=1)], 16000, 2), tone(16000), atol=1e-3)


def test_the_drivers_channel_is_counted_from_one():
    both = np.stack([tone(16000), tone(16000, 1000)], axis=1)
    assert np.array_equal(convert([both], 16000, 2, 2), both[:, 1])
    with pytest.raises(CarmoodError, match="no channel 3"):
        Converter(16000, 2, 3)


def test_a_stray_nan_does_not_spread_through_the_resampler():
    audio = tone(48000)
    audio[[1000, 2000]] = np.nan, np.inf
    np.testing.assert_allclose(convert([audio], 48000, 1)[1000:-200], tone(16000)[1000:-200], atol=2e-3)


def test_the_result_outlives_a_reused_buffer():
    buffer = tone(16000)[:, None]
    converted = Converter(16000, 1)(buffer)
    buffer[:] = 0
    assert np.array_equal(converted, tone(16000))


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-32768, 0, 16384], np.int16),
        np.array([-32768, 0, 16384], ">i2"),
        np.array([-(2**31), 0, 2**30], np.int32),
        np.array([0, 128, 192], np.uint8),
        np.array([-1, np.nan, 0.5], np.float16),
        np.array([-1, -np.inf, 0.5], np.float32),
        np.array([[-1], [1e300], [0.5]]),
    ],
)
def test_every_sample_type_has_the_same_scale(samples):
    assert as_block(samples).dtype == np.float32
    assert as_block(samples).tolist() == [[-1], [0], [0.5]]


@pytest.mark.parametrize(
    "samples", [np.zeros((10, 2, 2), np.float32), np.zeros((2, 100), np.float32), np.arange(10), b"bytes"]
)
def test_other_shapes_and_types_are_refused(samples):
    with pytest.raises(CarmoodError, match="expected"):
        as_block(samples)


@pytest.mark.parametrize(("rate", "channels"), [(1, 1), (10**9, 1), (16000, 0), (16000, 1000)])
def test_absurd_formats_are_refused(rate, channels):
    with pytest.raises(CarmoodError, match="carmood takes"):
        Converter(rate, channels)
