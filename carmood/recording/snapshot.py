"""A monitor's state as bytes, so that a recording which begins in mid-drive can be reproduced alone."""

from carmood.bundle import Bundle
from carmood.channels.ears import Ears
from carmood.errors import CarmoodError
from carmood.monitor import MonitorState
from carmood.plumbing.packing import same_shapes, unpack
from carmood.speakers.place import Place


def read_snapshot(snapshot: bytes, bundle: Bundle) -> MonitorState:
    """The state that `pack(monitor.state)` stored."""
    try:
        state = unpack(snapshot, MonitorState)
    except ValueError as error:
        raise CarmoodError(f"its starting state does not fit this version of carmood ({error})") from error
    # The kernels check no bounds.
    if ears := state.ears:
        fresh = Ears(bundle.parts["detector"], ears.roles, ears.channels)
        if not (same_shapes(fresh.state, ears) and same_shapes(Place({}, ears.roles).state, state.place)):
            raise CarmoodError("its starting state is damaged")
    return state
