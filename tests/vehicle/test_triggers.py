import can
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carmood.errors import CarmoodError
from carmood.events import ChooseDriver, Hold, Mark, Off, On, Release, Reset
from carmood.vehicle.dbc import Catalogue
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
    holder, now, held_until = Holder("call", None, 3), 0.0, 0.0
    for pause, on in frames:
        now += pause
        match step(holder, now, on):
            case Hold(seconds=seconds):
                held_until = max(held_until, now + seconds)
            case Release():
                held_until = 0.0
        assert now + 2.24 < held_until < now + 3.01 if on else held_until <= now


def test_a_fast_signal_renews_its_hold_about_once_a_second_and_a_restarted_monitor_gets_the_rest():
    holder = Holder("call", None, 3)
    assert sum(bool(step(holder, tick / 100, True)) for tick in range(1001)) == 14
    holder.doubt(True)
    assert step(holder, 11.0) == Hold(2.0, "can:call")
    holder.doubt(True)
    assert step(holder, 13.5) is None


def test_a_hold_that_was_last_seen_on_lasts_an_hour_on_a_quiet_bus_and_no_longer(trigger):
    holder = trigger('hold.call.signal = "CallActive"')
    assert [step(holder, now, True) for now in (0.1, 5, 11)] == [Hold(3600, "can:call"), None, Hold(3600, "can:call")]
    holder.doubt(True)
    assert step(holder, 3011) == Hold(600, "can:call")
    holder.doubt(True)
    assert step(holder, 3611) is None


def orders(trigger, *values):
    """What frames with these values of Phone.Call lead to. A bool is a doubt, and says whether of a restart."""
    result = []
    for now, value in enumerate(values):
        if isinstance(value, bool):
            trigger.doubt(value)
            result.append(step(trigger, now))
        else:
            frame = can.Message(arbitration_id=256, is_extended_id=False, data=[1, value])
            result.append(step(trigger, now, trigger.watch(frame)))
    return result


def test_a_switch_insists_on_off_and_switches_on_only_when_it_is_moved(trigger):
    text = 'listening = { signal = "Call", off = "1", on = 0 }'
    assert orders(trigger(text), 0, 3, 0, True, False) == [None] * 5
    assert orders(trigger(text), 1, 1, False, 3, True, 0, 0) == [Off(), None, Off(), None, Off(), On(), None]


def test_buttons_count_at_each_press_and_the_last_press_waits_for_the_monitor(trigger):
    buttons = trigger('listening = { signal = "Call", off = 1, on = 2, idle = 0 }')
    assert orders(buttons, 2, 0, 1, 0, False, 2, 0) == [On(), None, Off(), None, None, On(), None]
    for meaning in ("on", "idle", "off", "idle"):
        buttons.see(meaning, 10)
    assert buttons.due(10**6) == Off()


def test_a_key_chooses_its_driver_once_and_an_unknown_key_chooses_nobody(trigger):
    key = trigger('driver = { signal = "Call", names = { 1 = "Anna", "In Call" = "Ben", 0x0 = "Anna" } }')
    anna, ben, nobody = map(ChooseDriver, ("Anna", "Ben", ""))
    assert orders(key, True, 1, 0, False, True, 2, 3) == [None, anna, None, None, anna, ben, nobody]


def test_each_press_sets_one_mark_and_a_late_one_lapses(trigger):
    button = trigger('mark.wrong = { signal = "Call", when = 1 }')
    assert orders(button, 1, 1, 0, True, 1, 0) == [Mark("wrong"), None, None, None, Mark("wrong"), None]
    button.see(True, 100)
    assert (button.due(101), button.due(103)) == (Mark("wrong"), None)


def test_a_value_with_two_meanings_is_refused(trigger):
    with pytest.raises(CarmoodError, match="the value 'ringing' of Call is given two meanings"):
        trigger('listening = { signal = "Call", off = 1, on = "ringing" }')


def test_a_hold_that_an_earlier_bridge_left_is_released_once():
    holder = Holder("call", None, 3)
    assert [step(holder, 0), step(holder, 1, False), step(holder, 2, False)] == [None, Release("can:call"), None]


def test_only_a_change_resets_and_a_reset_that_cannot_be_delivered_lapses():
    door = Resetter("door", None)
    events = [step(door, now, on) for now, on in enumerate([True, True, False, True, True, False])]
    assert events == [None, None, None, Reset(), None, None]
    door.see(True, 100)
    assert (door.due(105), door.due(115)) == (Reset(), None)
