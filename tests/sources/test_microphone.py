import time
from types import SimpleNamespace

import numpy as np
import pytest

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.events import Gap
from carmood.sources import portaudio
from carmood.sources.microphone import RING_S, Microphone
from carmood.sources.portaudio import Device, choose_channels, choose_device
from tests.needs import need
from tools.rigs import virtual_microphone
from tools.rigs.fed_microphone import FedMicrophone
from tools.rigs.virtual_microphone import DEVICE, VirtualMicrophone

CARD = Device(0, "USB Array: Audio (hw:1,0)", 4, 48000, False)
OTHER = Device(1, "USB Headset: Audio (hw:2,0)", 1, 44100, False)
SERVER = Device(2, "default", None, 44100, True)


@pytest.fixture
def capture(monkeypatch):
    """Play samples into a virtual microphone, and return what a `Microphone` makes of them."""
    need(virtual_microphone.available(), "PulseAudio is not installed")

    def capture(samples, rate, /, **settings):
        with VirtualMicrophone(rate, samples.shape[1]) as virtual:
            for name, value in virtual.env.items():
                monkeypatch.setenv(name, value)
            blocks, player, deadline = [], None, time.monotonic() + 30
            with Microphone(AudioSettings(device=DEVICE, **settings)) as microphone:
                for item in microphone:
                    assert time.monotonic() < deadline
                    if not isinstance(item, Gap):
                        blocks.append(item)
                    elif microphone.status == "silent":
                        if blocks:
                            break
                        player = player or virtual.play(samples)
            return np.concatenate(blocks), microphone

    return capture


def test_capture_is_bit_exact(capture):
    played = np.random.default_rng(0).integers(1, 9000, (8000, 1)) / 32768
    heard, microphone = capture(played, 16000)
    np.testing.assert_array_equal(np.trim_zeros(heard), played[:, 0])
    assert microphone.samples_lost == 0


def test_the_drivers_channel_of_a_48_khz_array_is_heard_at_16_khz(capture):
    seconds = np.arange(24000)[:, None] / 48000
    heard, _ = capture(0.3 * np.sin(2 * np.pi * seconds * [500, 1500]), 48000, rate=48000, channel=2)
    spectrum = np.abs(np.fft.rfft(heard, 32000))
    assert spectrum.argmax() == 2 * 1500
    assert spectrum[2 * 500] < 0.01 * spectrum.max()


def feed(microphone, seconds, **trouble):
    """A sound server cannot be made to overflow, so these tests call PortAudio's callback themselves."""
    microphone.feed(np.random.default_rng(0).uniform(-1.2, 1.2, round(seconds * 16000)).clip(-1, 1), **trouble)
    return microphone.read()


def test_a_full_ring_is_a_counted_gap_and_capture_goes_on():
    with FedMicrophone() as microphone:
        feed(microphone, 0.1)
        assert feed(microphone, RING_S + 1) == [Gap(RING_S + 1, "overrun")]
        assert microphone.samples_lost == (RING_S + 1) * 16000
        assert [len(block) for block in feed(microphone, 0.1)] == [1600]


def test_audio_that_grew_old_in_the_sound_server_is_dropped_until_it_is_fresh():
    with FedMicrophone() as microphone:
        feed(microphone, 0.1)
        delays = [RING_S - 1, RING_S + 1, RING_S - 1, 0.0]
        dropped = [isinstance(feed(microphone, 0.1, delay_s=delay_s)[0], Gap) for delay_s in delays]
    assert dropped == [False, True, True, False]
    assert microphone.samples_lost == 3200


def test_the_devices_own_overflow_is_a_counted_gap():
    with FedMicrophone() as microphone:
        feed(microphone, 0.04)
        gap, block = feed(microphone, 0.04, overflow=True)
    assert (gap.cause, len(block)) == ("overrun", 640)
    assert microphone.samples_lost == round(gap.seconds * 16000) > 0


def test_time_away_is_one_gap_and_the_audio_from_before_it_is_dropped():
    with FedMicrophone() as microphone:
        feed(microphone, 0.1)
        microphone.feed(np.linspace(0, 1, 1600))
        microphone.now += 3600
        assert microphone.read() == [Gap(pytest.approx(3600.1), "suspend")]


def test_the_meter_gives_level_and_clipping_once():
    with FedMicrophone() as microphone:
        feed(microphone, 0.5)
    assert microphone.meter.read() == (pytest.approx(-3.5, abs=0.2), pytest.approx(1 / 6, abs=0.02))
    assert microphone.meter.read() == (None, 0)


def test_a_card_that_refuses_16_khz_is_opened_at_its_own_rate(monkeypatch):
    def stream(samplerate, **_):
        if samplerate != 48000:
            raise ValueError("Invalid sample rate")
        return samplerate

    card_driver = SimpleNamespace(RawInputStream=stream, PortAudioError=ValueError)
    monkeypatch.setattr(portaudio, "_sounddevice", lambda: card_driver)
    assert portaudio.open_stream(CARD, 4, None, callback=print, finished=print, quiet=True) == 48000
    with pytest.raises(CarmoodError, match="at 22050 Hz: Invalid sample rate"):
        portaudio.open_stream(CARD, 4, 22050, callback=print, finished=print, quiet=True)


@pytest.mark.parametrize(("name", "device"), [(None, SERVER), ("array", CARD), ("hw:2", OTHER), ("default", SERVER)])
def test_a_device_is_chosen_by_part_of_its_name(name, device):
    assert choose_device([CARD, OTHER, SERVER], name) == device


@pytest.mark.parametrize(("name", "complaint"), [("usb", "several"), ("nothing", "the inputs are 'USB Array")])
def test_an_unclear_device_name_is_answered_with_the_choices(name, complaint):
    with pytest.raises(CarmoodError, match=complaint):
        choose_device([CARD, OTHER, SERVER], name)


def test_a_card_gives_all_its_channels_and_a_server_as_many_as_needed():
    assert choose_channels(CARD, AudioSettings()) == 4
    assert choose_channels(SERVER, AudioSettings()) == 1
    assert choose_channels(SERVER, AudioSettings(channel=1)) == 2
    assert choose_channels(SERVER, AudioSettings(channel=1, channels=6)) == 6
