from collections import Counter

import numpy as np
import pytest

from carmood.channels.microphones import Microphones
from carmood.corpora.simulator import LAYOUTS, SEATS, SimulatedCabin, simulated_cabin
from carmood.speakers.place import Place
from tests.speakers.cabins import NETWORK, roles_of, take, talk, utterance, whose

SEEDS = range(500, 506)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_very_first_utterance_is_given_to_its_seat(speech, layout):
    verdicts = {seat: Counter() for seat in SEATS}
    for seed in SEEDS:
        for seat in SEATS:
            heard = take(simulated_cabin(seed, layout), 2.4, (0.6, seat, talk(speech, 1.6, seed % 9)))
            verdicts[seat].update(whose(heard, roles_of(heard), (0.6, 2.2)))
    assert verdicts["driver"]["driver"] >= 5
    assert verdicts["behind"]["position"] >= 4 and not verdicts["behind"]["driver"]
    assert verdicts["front"] == {"position": 6} and verdicts["across"]["position"] >= 5


@pytest.mark.parametrize("layout", ["console", "two_seats"])
def test_a_passenger_behind_does_not_become_the_driver_by_talking_on(speech, layout):
    starts = [0.6 + 2 * index for index in range(6)]
    sentences = [(start, "driver" if start == starts[-1] else "behind", talk(speech, 1.4, start)) for start in starts]
    last_two = []
    for seed in SEEDS:
        heard = take(simulated_cabin(seed, layout), 13, *sentences)
        last_two.append(whose(heard, roles_of(heard), *((start, start + 1.4) for start in starts))[-2:])
    passengers, drivers = zip(*last_two, strict=True)
    assert "driver" not in passengers and passengers.count("position") >= 4
    assert set(drivers) == {"driver"}


def test_a_lone_driver_far_from_the_console_of_a_bare_cabin_is_not_lost(speech):
    starts, verdicts = [0.6 + 2 * index for index in range(5)], []
    for seed in SEEDS:
        cabin = SimulatedCabin(seed, "console")
        cabin.absorption[:], cabin.mouth, cabin.microphones[:, 0] = 0.35, 1.0, cabin.heads[0, :, 0].mean() - 0.7
        heard = take(cabin, 11, *((start, "driver", talk(speech, 1.4, start)) for start in starts))
        verdicts += whose(heard, roles_of(heard), *((start, start + 1.4) for start in starts))
    assert verdicts.count("position") <= 2


@pytest.fixture(scope="module", params=["console", "two_seats"])
def dialogue(request, speech):
    """The passenger cuts in just before the driver ends, at 2.1 s."""
    sentences = (0.6, "driver", talk(speech, 1.6)), (2.0, "front", talk(speech, 1.6, 4))
    return take(simulated_cabin(501, request.param), 4, *sentences)


@pytest.mark.parametrize("gains", [(1, 1), (1, 3), (1, 0.3), (1, -1), (0.01, 0.01)])
def test_gains_polarity_and_the_order_of_channels_do_not_matter(dialogue, gains):
    driver, cabin = (dialogue * np.float32(gains)).T
    heard = np.column_stack((0 * driver, cabin, driver[::-1], driver))
    roles = ("reference", "cabin", "ignore", "driver")
    assert whose(heard, roles, (0.6, 2.0), (2.2, 3.6)) == ["driver", "position"]


@pytest.mark.parametrize("hiss", [0, 1e-4, 1e-2])
def test_a_dead_second_microphone_leaves_the_speaker_unknown(dialogue, hiss):
    heard = dialogue.copy()
    heard[:, 1] = hiss * np.random.default_rng(0).standard_normal(len(heard))
    assert whose(heard, roles_of(heard), (0.6, 2.0), (2.2, 3.6)) == ["unknown", "unknown"]


def test_one_microphone_on_two_channels_does_not_shut_the_driver_out(dialogue):
    assert whose(dialogue[:, [0, 0]], ("driver", "cabin"), (0.6, 2.0)) == ["unknown"]


def test_an_utterance_is_cut_where_the_speaker_changes_and_not_before(dialogue):
    cues, place = Microphones(("driver", "cabin"), 2)(dialogue)[1], Place(NETWORK, ("driver", "cabin"))
    changes = {end: place.change(*utterance(cues, 0.6, end)) for end in np.arange(1.0, 3.0, 0.1)}
    noticed, step = next((end, step) for end, step in changes.items() if step)
    assert 2.1 < noticed < 2.9
    assert 0.6 + step * 0.02 == pytest.approx(2.1, abs=0.2)


@pytest.mark.parametrize("roles", [(), ("driver",), ("driver", "reference"), ("ignore", "driver")])
def test_place_is_not_known_without_two_microphones_that_have_roles(roles):
    assert not Place({}, roles).known
