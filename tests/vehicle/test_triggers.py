import can
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carmood.errors import CarmoodError
from carmood.events import Hold, Release, Reset
from carmood.vehicle.dbc import Catalogue
from carmood.vehicle.settings import HoldTrigger
from carmood.vehicle.triggers import Holder, Resetter, make_triggers


@pytest.fixture
def trigger(configure, vehicle_dbc):
    return lambda text: make_triggers(Catalogue(vehicle_dbc), configure(text))[0]


def step(trigger, now, on=None):
    if on is not None:
        trigger.see(on, now)
    if event := trigger.due(now):
        trigger.sent(event, now)
    return event


def test_a_signal_counts_only_at_its_named_values_and_in_frames_that_carry_it(trigger):
    watch = trigger('[hold.call]\nsignal = "Call"\nwhen = ["in call", 1]').watch

    def read(*data, **fields):
        return watch(can.Message(**{"arbitration_id": 256, "is_extended_id": False, "data": data} | fields))

    assert [read(1, value) for value in range(4)] == [False, True, True, False]
    others = [
        read(2, 2),
        read(9, 2),
        read(1),
        read(),
        read(1, 2, is_extended_id=True),
        read(1, 2, is_remote_frame=True),
    ]
    assert others == [None] * 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('signal = "Phone.Call"', "say with `when` which of idle, ringing, in_call, sna"),
        ('signal = "Phone.Call"\nwhen = "busy"', "no value named 'busy'"),
        ('signal = "Phone.Call"\nwhen = 4', "does not fit"),
        ('signal = "Phone.Cal"', "did you mean Call"),
        ('signal = "driver"', "did you mean Driver"),
        ('signal = "Driver"\ntimeout_s = nan', "timeout_s"),
    ],
)
def test_a_wrong_signal_is_refused_with_its_cause(trigger, text, cause):
    with pytest.raises(CarmoodError, match=cause):
        trigger(f"[hold.call]\n{text}")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0.01, 5), st.booleans()), max_size=40))
def test_a_hold_is_up_while_frames_ask_for_it_and_never_outlasts_their_timeout(frames):
    holder, now, held_until = Holder("call", None, HoldTrigger(signal="", timeout_s=3)), 0.0, 0.0
    for pause, on in frames:
        now += pause
        match step(holder, now, on):
            case Hold(seconds=seconds):
                held_until = max(held_until, now + seconds)
            case Release():
                held_until = 0.0
        assert now + 2.24 < held_until < now + 3.01 if on else held_until <= now


def test_a_fast_signal_renews_its_hold_about_once_a_second_and_a_restarted_monitor_gets_the_rest():
    holder = Holder("call", None, HoldTrigger(signal=""))
    assert sum(bool(step(holder, tick / 100, True)) for tick in range(1001)) == 14
    holder.doubt()
    assert step(holder, 11.0) == Hold(2.0, "can:call")
    holder.doubt()
    assert step(holder, 13.5) is None


def test_a_hold_that_an_earlier_bridge_left_is_released_once():
    holder = Holder("call", None, HoldTrigger(signal=""))
    assert [step(holder, 0), step(holder, 1, False), step(holder, 2, False)] == [None, Release("can:call"), None]


def test_only_a_change_resets_and_a_reset_that_cannot_be_delivered_lapses():
    door = Resetter(None)
    events = [step(door, now, on) for now, on in enumerate([True, True, False, True, True, False])]
    assert events == [None, None, None, Reset(), None, None]
    door.see(True, 100)
    assert (door.due(105), door.due(115)) == (Reset(), None)
