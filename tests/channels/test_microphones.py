import copy

import numpy as np
import pytest

from carmood.channels.microphones import Microphones
from carmood.corpora.simulator import simulated_cabin
from carmood.sound import RATE
from carmood.sound.detector import STEP
from tests.speakers.cabins import take, talk, whose


@pytest.fixture(scope="module")
def array(speech):
    """Two microphones without any echo, the echo at both, and the playback, which begins after a second."""
    cabin, played = simulated_cabin(500, "console"), np.pad(talk(speech, 7, 6), (RATE, 0))[:, None]
    return take(cabin, 8, (6, "driver", talk(speech, 1.8))), cabin.play(played), played


@pytest.mark.parametrize("roles", [(), ("driver", "cabin", "reference")])
@pytest.mark.parametrize("seed", range(2))
def test_any_chunking_and_a_restored_state_give_the_same_samples_and_cues(array, roles, seed):
    near, echo, played = array
    block = np.hstack((near + echo, played), dtype=np.float32)
    state, pieces = None, []
    for piece in np.split(block, STEP * np.sort([1, 1, *np.random.default_rng(seed).integers(0, 400, 25)])):
        microphones = Microphones(roles, 3, copy.deepcopy(state))
        pieces.append(microphones(piece))
        state = microphones.state
    for whole, parts in zip(Microphones(roles, 3)(block), zip(*pieces, strict=True), strict=True):
        assert np.array_equal(whole, np.concatenate(parts))


def test_one_channel_passes_as_it_is(array):
    block = array[0][:, :1].copy()
    samples, cues = Microphones((), 1)(block)
    assert np.shares_memory(samples, block) and cues.shape == (len(block) // STEP, 0)


@pytest.mark.parametrize("other", ["inverted", "silent", "offset", "hiss", "hum", "playback", "loud playback"])
@pytest.mark.parametrize("place", [0, 1])
def test_without_roles_no_other_channel_changes_the_microphones_sound(array, other, place):
    (microphone, _), played, time = array[0].T, array[2][:, 0], np.arange(8 * RATE) / RATE
    channel = {
        "inverted": -microphone,
        "silent": 0 * time,
        "offset": 0 * time + 0.2,
        "hiss": np.random.default_rng(0).normal(0, 5e-5, len(time)),
        "hum": 1e-3 * np.sin(2 * np.pi * 50 * time),
        "playback": played,
        "loud playback": 10 * played,
    }[other]
    block = np.roll(np.column_stack((microphone, channel)), place, axis=1).astype(np.float32)
    samples = Microphones((), 2)(block)[0]
    first = round(6.5 * RATE) if other == "hum" else 0
    assert np.array_equal(np.abs(samples[first:]), np.abs(microphone[first:]))


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_without_roles_the_playback_channel_is_found_and_its_echo_set_aside(array, order):
    near, echo, played = array
    block = np.hstack((near + echo, played), dtype=np.float32)[:, order]
    assert whose(block, (), (2, 4), (4, 6), (6, 7.8)) == ["loudspeaker", "loudspeaker", "unknown"]


@pytest.mark.parametrize("layout", ["console", "four_seats"])
def test_without_roles_no_microphone_is_taken_for_playback(speech, layout):
    heard = take(simulated_cabin(501, layout), 5, (0.5, "across", 8 * talk(speech, 4)), snr_db=30)
    assert np.array_equal(Microphones((), heard.shape[1])(heard)[0], heard[:, 0])


@pytest.mark.parametrize("seed", range(6))
def test_wild_input_gives_finite_samples_and_cues(seed):
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 1e-30, 1e-7, 1e-3, 1, 3e4], (40, 1, 3))
    block = (rng.standard_normal((40, 5 * STEP, 3)) * levels).reshape(-1, 3).astype(np.float32)
    for roles in ((), ("driver", "cabin", "reference")):
        assert np.isfinite(Microphones(roles, 3)(block)[0]).all()
        assert whose(block, roles, (0, 2), (2, 4))[1] in ("unknown", "loudspeaker")
