import numpy as np
import pytest
from scipy import signal

from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.noise import rms
from carmood.corpora.scenes import LEVEL, casts, enrolment, perform
from carmood.corpora.simulator import SOUND_SPEED, SimulatedCabin, simulated_cabin
from carmood.errors import CarmoodError
from carmood.sound import RATE


@pytest.fixture(scope="module")
def troupe(data):
    return casts(load_clips(data / "speech" / "manifest.csv", corpora=["cremad"], splits=["dev"]))


def test_cabins_vary_and_have_the_wheel_on_either_side():
    cabins = [SimulatedCabin(seed, "console") for seed in range(12)]
    assert {cabin.right_hand_drive for cabin in cabins} == {False, True}
    assert np.ptp([cabin.size for cabin in cabins], axis=0).min() > 0.15


def test_the_noise_is_as_coherent_as_a_diffuse_field():
    cabin, rng = simulated_cabin(0, "console"), np.random.default_rng(0)
    noise = cabin.diffuse(rng, rng.standard_normal(8 * RATE, np.float32), 8 * RATE)
    hertz, coherence = signal.coherence(*noise.T, RATE)
    gap = np.linalg.norm(cabin.microphones[0] - cabin.microphones[1])
    np.testing.assert_allclose(coherence, np.sinc(2 * hertz * gap / SOUND_SPEED) ** 2, atol=0.08)


def test_a_scene_has_the_stated_levels_and_one_timing_in_all_layouts(troupe):
    scene, wide = (perform(troupe[0], "alone", layout) for layout in ("console", "four_seats"))
    assert scene.turns == wide.turns
    assert wide.roles == ("driver", "cabin", "cabin", "cabin", "reference")
    assert not scene.samples[:, -1].any()

    def level(emotion):
        turns = [turn for turn in scene.turns if turn.emotion == emotion]
        return np.mean([rms(scene.mono[int(turn.start * RATE) : int(turn.end * RATE)]) for turn in turns])

    assert 20 * np.log10(LEVEL / rms(scene.mono[: RATE * 3 // 4])) == pytest.approx(10, abs=3)
    assert 20 * np.log10(level("anger") / level("neutral")) == pytest.approx(6, abs=2.5)


def test_the_echo_follows_the_reference_by_the_cabins_delay(troupe):
    scene = perform(troupe[1], "radio_play", "console")
    heard, played = np.diff(scene.samples[: 8 * RATE, [0, -1]], axis=0).T
    lag = np.abs(signal.correlate(heard, played)).argmax() - len(played) + 1
    assert 0 < lag / RATE - simulated_cabin(troupe[1].cabin, "console").delay_s < 0.02


def test_no_scene_holds_a_clip_of_the_enrolment(troupe):
    for cast in troupe:
        assert not {*cast.enrolment} & {*cast.driver.calm, *cast.driver.angry}
        assert cast.driver.name not in (cast.passenger.name, cast.radio.name)
    assert len(enrolment(troupe[0], "console").mono) > 15 * RATE


def test_too_few_clips_are_refused_with_what_is_needed(tmp_path):
    with pytest.raises(CarmoodError, match="two named speakers"):
        casts([Clip(tmp_path, "anger", "someone")])
