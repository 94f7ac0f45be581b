import numpy as np
import pytest

from carmood.corpora.simulator import LAYOUTS, simulated_cabin
from carmood.errors import CarmoodError
from carmood.sound import RATE
from carmood.speakers.suggest import suggest_roles
from tests.speakers.cabins import NETWORK, roles_of, take, talk


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", [500, 501])
def test_each_channel_of_a_shuffled_array_gets_its_role(speech, layout, seed):
    cabin, played = simulated_cabin(seed, layout), talk(speech, 2, 6)[:, None]

    def array(microphones, playback):
        """With a dead channel, and a processed one that comes 20 ms late."""
        return np.hstack((microphones, playback, 0 * playback, np.roll(microphones[:, :1], 320, axis=0)))[:, order]

    heard = take(cabin, 4, (0.6, "driver", talk(speech, 3)))
    order = np.random.default_rng(seed).permutation(heard.shape[1] + 3)
    suggestion = suggest_roles(
        NETWORK, array(heard, np.zeros((len(heard), 1))), array(take(cabin, 2) + cabin.play(played), played)
    )
    assert list(suggestion.roles) == np.array([*roles_of(heard), "reference", "ignore", "ignore"])[order].tolist()


def test_a_copy_of_the_only_microphone_is_ignored(speech):
    heard = take(simulated_cabin(500, "console"), 3, (0.6, "driver", talk(speech, 2)))
    assert suggest_roles(NETWORK, heard[:, [0, 0]]).roles == ("driver", "ignore")


def test_nothing_is_suggested_without_speech():
    for silence in (take(simulated_cabin(500, "console"), 3), np.zeros((3 * RATE, 2)), np.zeros((0, 2))):
        with pytest.raises(CarmoodError, match="speech"):
            suggest_roles(NETWORK, silence)
