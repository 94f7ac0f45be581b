import logging
import queue
import time
from contextlib import ExitStack

import can
import pytest
from can.interfaces.socketcan import socketcan
from msgspec.structs import replace

from carmood.errors import CarmoodError
from carmood.messages import ActiveAlert
from carmood.vehicle.bridge import Bridge
from carmood.vehicle.dbc import SHIPPED, Catalogue
from carmood.vehicle.frames import make_encoders
from carmood.vehicle.link import Link, bus_options
from carmood.vehicle.quantities import read_state
from carmood.vehicle.settings import CanSettings
from tests.service.samples import STATE
from tests.vehicle.kernel import RawSocket

CALM = read_state(replace(STATE, source="live", alerts=[]))
ANGRY = read_state(replace(STATE, source="live", alerts=[ActiveAlert(id=0, kind="anger", level="warning", since=1)]))
FD = """
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","StandardCAN_FD";
BA_DEF_ BO_ "CANFD_BRS" ENUM "0","1";
BA_DEF_DEF_ "VFrameFormat" "StandardCAN";
BA_DEF_DEF_ "CANFD_BRS" "1";
BA_ "VFrameFormat" BO_ 1696 2;
"""


@pytest.fixture
def connect(monkeypatch):
    """Gives the kernel's side of a link, the link, its encoder and the frames that it took."""

    def connect(dbc=None):
        monkeypatch.setattr(socketcan, "create_socket", lambda: kernel)
        kernel, taken, catalogue = RawSocket(), queue.Queue(), Catalogue(dbc)
        (encoder,) = make_encoders(catalogue, None)
        options = bus_options(CanSettings(), [encoder.message, catalogue.message("CarmoodCabin")])
        return kernel, cleanup.enter_context(Link(CanSettings(), options, taken.put)), encoder, taken

    with ExitStack() as cleanup:
        yield connect


def test_a_hold_signal_arrives_in_an_fd_frame_even_where_the_dbc_does_not_say_so(connect):
    kernel, _, _, taken = connect()
    call = can.Message(arbitration_id=1697, is_extended_id=False, is_fd=True, data=b"\1" + bytes(7))
    kernel.deliver(socketcan.build_can_frame(call))
    assert taken.get(timeout=30).data == call.data


@pytest.mark.parametrize(
    ("attributes", "size", "switch"),
    [("", 16, 0), ('BA_ "VFrameFormat" BO_ 1696 14;', 72, 0), (FD, 72, 1), (f'{FD}BA_ "CANFD_BRS" BO_ 1696 0;', 72, 0)],
)
def test_fd_and_the_bit_rate_switch_come_from_the_dbc(connect, vehicle_dbc, attributes, size, switch):
    vehicle_dbc.write_text(SHIPPED.read_text() + attributes)
    kernel, link, encoder, _ = connect(vehicle_dbc)
    link.send(encoder, CALM)
    assert [(len(frame), frame[5] & 1) for frame in kernel.wire] == [(size, switch)]


def test_an_fd_message_is_refused_on_a_bus_that_is_told_to_be_classic(configure, vehicle_dbc):
    vehicle_dbc.write_text(SHIPPED.read_text() + FD)
    with pytest.raises(CarmoodError, match="CarmoodState is a CAN FD message"):
        Bridge(configure("options = { fd = false }"))


def test_a_waking_bus_gets_one_old_frame_and_unknown_right_behind_it(connect, caplog):
    kernel, link, encoder, taken = connect()
    link.send(encoder, ANGRY)
    taken.get(timeout=30)
    kernel.awake = False
    while len(kernel.queue) < 10:
        link.send(encoder, ANGRY)
        time.sleep(0.01)
    link.send(encoder, CALM)
    kernel.wake()
    for _ in range(10):
        taken.get(timeout=30)
    link.send(encoder, CALM)
    alerts = [str(encoder.message.decode(frame[8:])["Alert"]) for frame in kernel.wire]
    assert alerts == ["warning", "warning", *["unknown"] * 9, "none"]
    assert [each.message for each in caplog.records if each.levelname != "INFO"] == [
        "cannot send on can0: no node acknowledges"
    ]


def test_frames_that_a_restarting_controller_drops_do_not_stop_the_sending(connect):
    kernel, link, encoder, taken = connect()
    kernel.awake = False
    link.send(encoder, ANGRY)
    kernel.queue.clear()
    kernel.wake()
    while not kernel.wire:
        link.send(encoder, CALM)
    taken.get(timeout=30)
    link.send(encoder, CALM)
    assert [str(encoder.message.decode(frame[8:])["Alert"]) for frame in kernel.wire] == ["unknown", "none"]


def test_each_cause_of_error_frames_is_logged_once_and_none_is_taken_for_a_signal(connect, caplog):
    kernel, link, encoder, taken = connect()
    for bits in (0x20, 0xA0, 0x20, 0x40, 0x100):
        kernel.deliver(socketcan.build_can_frame(can.Message(arbitration_id=bits, is_error_frame=True, data=bytes(8))))
    link.send(encoder, CALM)
    assert taken.get(timeout=30).arbitration_id == 1696
    assert [each.message.partition("can0: ")[2] for each in caplog.records if each.levelno == logging.WARNING] == [
        "no node acknowledges",
        "the controller has gone bus-off",
        "the controller has restarted",
    ]
