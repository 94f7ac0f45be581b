"""How the microphones are really wired, as the places of the voices tell it."""

import numpy as np

from carmood.channels.ears import Ears
from carmood.channels.inspector import microphones_of
from carmood.channels.microphones import Seating
from carmood.events import Role
from carmood.messages import Channel
from carmood.speakers.place import Place


def found_seating(given: tuple[Role, ...], ears: Ears, place: Place) -> Seating | None:
    """What the enrolment that has just ended says, if it could compare the microphones."""
    if not (enrolled := place.enrolled()):
        return None
    (pair, phases), roles, microphones = enrolled, list(ears.roles), microphones_of(ears.roles)
    late = dict(zip(microphones, [0.0, *(each.correction for each in ears.microphones.state.skews)], strict=True))
    if pair is not None:
        roles[microphones[0]], roles[microphones[1 + pair]] = "cabin", "driver"
    driver, *others = microphones_of(roles)
    seat = () if phases is None else (phases * [[1.0], [1 if pair is None else -1]]).round(3).ravel().tolist()
    return Seating(given, tuple(roles), tuple(late[each] - late[driver] for each in others), tuple(seat))


def seated(seating: Seating, ears: Ears, place: Place) -> Place:
    """Wire the ears as an enrolment has found them, and give the place that goes with them."""
    if seating.found != ears.roles:
        place = Place(place.network, seating.found)
    ears.seat(seating)
    place.state.seat = np.array(seating.phases, np.float32).reshape(2, -1) if seating.phases else None
    # Wires that were found swapped may since have been put right, so those stay open to doubt.
    if seating.found == seating.given:
        place.state.beside = None
    return place


def judged_channels(ears: Ears, place: Place) -> list[Channel]:
    """Each channel's role and status, with the doubt that place has."""
    channels = ears.microphones.channels
    if (
        place.swapped is not None
        and (doubted := channels[microphones_of(ears.roles)[1 + place.swapped]]).status == "ok"
    ):
        doubted.status = "swapped"
    return channels
