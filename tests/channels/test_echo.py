import numpy as np
import pytest

from carmood.channels.microphones import Microphones
from carmood.corpora.simulator import SimulatedCabin, simulated_cabin
from carmood.sound import RATE
from tests.speakers.cabins import take, talk, whose

ROLES = ("driver", "reference")
SECONDS = [(start, start + 1) for start in range(8)]


def removed_db(echo, cleaned, near, start_s):
    """How much of the echo is gone in the two seconds from there, with the treble stressed as the ear does."""
    before, after = (np.diff(each[start_s * RATE :][: 2 * RATE]).var() for each in (echo, cleaned - near))
    return 10 * np.log10(before / after)


def cancel(heard, played):
    block = np.column_stack((heard, played)).astype(np.float32)
    return Microphones(("driver", *["reference"] * played.shape[1]), block.shape[1])(block)[0]


@pytest.fixture(scope="module")
def radio(speech):
    """A programme, its echo, and the cabin's noise."""
    cabin, played = simulated_cabin(500, "console"), talk(speech, 8, 6)[:, None]
    return played, cabin.play(played)[:, 0], take(cabin, 8)[:, 0]


@pytest.mark.parametrize(("delay_s", "gain", "sides"), [(0.002, 1, 1), (0.2, 20, 1), (0.07, 0.05, 2)])
def test_the_echo_goes_and_the_driver_stays_at_any_delay_and_level(speech, delay_s, gain, sides):
    cabin = SimulatedCabin(501, "console")
    cabin.delay_s = delay_s
    played = np.column_stack([talk(speech, 8, 3 + 2 * side) for side in range(sides)])
    echo, near = cabin.play(played)[:, 0], take(cabin, 8, (6, "driver", talk(speech, 1.8)))[:, 0]
    assert removed_db(echo, cancel(near + echo, gain * played), near, 6) > (15 if sides == 1 else 10)


@pytest.mark.parametrize("change", ["unmuted", "delayed", "quieter", "after hiss"])
def test_the_canceller_recovers_when_the_echo_changes(radio, change):
    played, echo, noise = (each.copy() for each in radio)
    half = 3 * RATE
    echo[:half] = {"delayed": np.roll(echo, 500)[:half], "quieter": 5 * echo[:half]}.get(change, 0)
    if change == "after hiss":
        played[:half] = np.random.default_rng(0).normal(0, 3e-4, (half, 1))
    assert removed_db(echo, cancel(noise + echo, played), noise, 6) > 12


@pytest.mark.parametrize("overdrive", [0, 0.25])
def test_the_radio_is_set_aside_from_the_first_second(radio, overdrive):
    played, echo, noise = radio
    if overdrive:
        echo = simulated_cabin(500, "console").play(
            np.tanh(played * overdrive / played.std()) * played.std() / overdrive
        )[:, 0]
    assert whose(np.column_stack((noise + echo, played)).astype(np.float32), ROLES, *SECONDS) == ["loudspeaker"] * 8


@pytest.mark.parametrize("volume", [0, 1, 2])
def test_a_driver_who_talks_over_the_radio_is_not_set_aside(speech, radio, volume):
    played, echo, _ = radio
    near = take(simulated_cabin(500, "console"), 8, (5, "driver", talk(speech, 2)))[:, 0]
    assert whose(np.column_stack((near + volume * echo, played)).astype(np.float32), ROLES, (5, 7)) == ["unknown"]


def test_a_silent_reference_leaves_the_microphone_untouched(radio):
    _, echo, noise = radio
    dither = np.random.default_rng(0).integers(-1, 2, (len(echo), 1)) / 32768
    assert np.array_equal(cancel(noise + echo, dither), (noise + echo).astype(np.float32))
