import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.events import Gap
from carmood.sources.microphone import RING_S, Microphone
from carmood.sources.portaudio import Device, Finder, choose_channels, choose_device, default_name, describe_device
from tests.needs import need
from tools.rigs import virtual_microphone
from tools.rigs.fed_microphone import FedMicrophone
from tools.rigs.patient import LIMITS
from tools.rigs.virtual_microphone import DEVICE, VirtualMicrophone

CARD = Device(0, "USB Array: Audio (hw:1,0)", 4, 48000, False)
OTHER = Device(1, "USB Headset: Audio (hw:2,0)", 1, 44100, False)
SERVER = Device(2, "default", None, 44100, True)


@pytest.fixture
def capture(monkeypatch):
    """Play samples into a virtual microphone, and return what a `Microphone` makes of them."""
    need(virtual_microphone.available(), "PulseAudio is not installed")

    for name, value in LIMITS.items():
        monkeypatch.setattr(name, value)

    def capture(samples, rate, /, **settings):
        with VirtualMicrophone(rate, samples.shape[1]) as virtual:
            for name, value in virtual.env.items():
                monkeypatch.setenv(name, value)
            blocks, player, deadline = [], None, time.monotonic() + 60
            with Microphone(AudioSettings(device=DEVICE, **settings)) as microphone:
                for item in microphone:
                    assert time.monotonic() < deadline
                    if not isinstance(item, Gap):
                        player = player or virtual.play(samples)
                        blocks.append(item)
                        if microphone.meter.sounded and not item.any():
                            break
            return np.concatenate(blocks), microphone

    return capture


def test_capture_is_bit_exact_with_a_channel_for_each_role(capture):
    played = np.random.default_rng(0).integers(1, 9000, (8000, 3)) / 32768
    heard, _ = capture(played, 16000, roles=("cabin", "driver", "reference"))
    np.testing.assert_array_equal(heard[heard.any(axis=1)], played)


def test_the_drivers_channel_of_a_48_khz_array_is_heard_at_16_khz(capture):
    seconds = np.arange(24000)[:, None] / 48000
    heard, _ = capture(0.3 * np.sin(2 * np.pi * seconds * [500, 1500]), 48000, rate=48000, channel=2)
    spectrum = np.abs(np.fft.rfft(np.trim_zeros(heard[:, 0]), 32000))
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


@pytest.mark.parametrize(
    ("settings", "level_db"),
    [({"roles": ("ignore", "reference", "driver")}, -40), ({"channels": 3, "channel": 3}, -40), ({"channels": 3}, -20)],
)
def test_the_meter_is_on_the_drivers_microphone_or_else_the_first_that_is_live(settings, level_db):
    with FedMicrophone(AudioSettings(**settings)) as microphone:
        microphone.feed(np.random.default_rng(0).standard_normal((8000, 3)) * [0, 0.1, 0.01] + [0.2, 0, 0])
        (block,) = microphone.read()
    assert block.shape == (8000, 1 if "channel" in settings else 3)
    assert microphone.meter.read()[0] == pytest.approx(level_db, abs=0.3)


CAPTURE_A_SECOND = """
import os, threading, numpy as np
from carmood.sources import portaudio
from carmood.sources.convert import Converter

blocks, enough = [], threading.Event()
def take(block, *_):
    blocks.append(np.frombuffer(bytes(block), np.float32))
    if len(blocks) == 25:
        enough.set()
        threading.Event().wait()

device = portaudio.choose_device(portaudio.list_devices(), None)
stream = portaudio.open_stream(device, 1, RATE, callback=take, finished=enough.set, quiet=False)
stream.start()
enough.wait()
print(Converter(stream.samplerate, 1)(np.concatenate(blocks))[2000:].std(), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize(("rate", "aliased"), [(None, False), (16000, True)])
def test_a_48_khz_card_behind_alsas_default_is_captured_at_its_own_rate_since_alsa_would_alias(tmp_path, rate, aliased):
    (10000 * np.sin(2 * np.pi * 13000 * np.arange(480000) / 48000)).astype("<i2").tofile(tmp_path / "tone")
    card = f'{{ type file slave.pcm {{ type null }} file "/dev/null" infile "{tmp_path}/tone" }}'
    plug = f"type plug slave {{ pcm {card} rate 48000 channels 1 format S16_LE }} rate_converter linear"
    (tmp_path / "alsa.conf").write_text(f"pcm.default {{ {plug} }}")
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    program = CAPTURE_A_SECOND.replace("RATE", str(rate))
    rms = float(subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=120))
    assert rms > 0.1 if aliased else 0 < rms < 0.001


@pytest.mark.parametrize("name", [CARD.name, "array: audio (hw:1,0)"])
def test_a_name_still_matches_when_the_cards_change_numbers(name):
    card, other = replace(CARD, name="USB Array: Audio (hw:2,0)"), replace(OTHER, name="USB Headset: Audio (hw:1,0)")
    assert choose_device([other, card], name) == card


@pytest.mark.parametrize("name", [CARD.name, "hw:1,0"])
def test_once_found_a_microphone_is_replaced_by_no_other_not_even_its_twin(name):
    find, twin = Finder(name), replace(CARD, name="USB Array: Audio (hw:2,0)")
    assert find([CARD, twin]) == CARD
    with pytest.raises(CarmoodError, match="is gone"):
        find([replace(OTHER, name="USB Headset: Audio (hw:1,0)"), twin])
    back = replace(CARD, name="USB Array: Audio (hw:3,0)")
    assert find([twin, back]) == back


@pytest.mark.parametrize(
    ("name", "offered", "captured"),
    [
        ("Array (hw:1,0)", 32, (32, 48000)),
        ("cabin", 2, (2, 48000)),
        ("pulse", 32, (1, 16000)),
        ("default", 128, (6, 48000)),
    ],
)
def test_only_a_sound_server_is_left_to_mix_and_to_resample(name, offered, captured):
    found = {"index": 0, "name": name, "max_input_channels": offered, "default_samplerate": 48000.0}
    device = describe_device(found, "default", widest_card=6)
    assert (choose_channels(device, AudioSettings()), device.rate) == captured


def test_a_card_is_the_default_only_where_alsas_default_only_plays_and_no_other_records():
    assert default_name({"default": 0, CARD.name: 4, "HDMI (hw:0,0)": 0}) == CARD.name
    for inputs in ({CARD.name: 4}, {"default": 32, CARD.name: 4}, {"default": 0, CARD.name: 4, OTHER.name: 1}):
        assert default_name(inputs) == "default"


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
    assert choose_channels(CARD, AudioSettings(roles=("driver", "cabin"))) == 2
    with pytest.raises(CarmoodError, match="has 1"):
        choose_channels(OTHER, AudioSettings(roles=("driver", "cabin")))
    assert choose_channels(SERVER, AudioSettings(channel=1)) == 2
    assert choose_channels(SERVER, AudioSettings(channel=1, channels=6)) == 6
