import pytest

from carmood.errors import CarmoodError
from carmood.vehicle.dbc import Catalogue, Reader, value_table
from tests.vehicle.conftest import VEHICLE_DBC

SIGNAL = ' SG_ Other : 0|8@1+ (1,0) [0|255] "" Mood\n'
FLAWS = [
    f"BO_ 103596083 BSM: 8 X\n{SIGNAL}",
    f"BO_ 5 2017_5: 8 X\n{SIGNAL.replace('Other', '0_COUNTER')}",
    f"BO_ 0x12 no heading\n{SIGNAL}",
    f"BO_ 3221225472 VECTOR__INDEPENDENT_SIG_MSG: 0 Vector__XXX\n{SIGNAL.replace('Other', 'Call')}",
    'BO_ 5 Broken: 8 X\n SG_ Other : 0|0@1+ (1;0) "unclosed\n',
    'CM_ SG_ 256 Call "no semicolon"\n',
    'CM_ SG_ 256 Call "a 12" wheel";\n',
    'CM_ SG_ 256 Call "never closed\n',
    'CM_ BO_ 256 "Once it was:\nBO_ 256 Phone: 8 Body\nVAL_ 256 Call 0 \\"Off\\" ;\n";\n',
    'VAL_ 256 Absent 0 "Off" ;\nVAL_ 999 Call 0 "Off" ;\nSIG_VALTYPE_ 256 Absent : 1;\n',
    'BA_ "Undefined" BO_ 256 1;\nBA_ "GenSigStartValue" SG_ 256 Absent x;\n',
    "// BO_ 256 Old: 8 Body\n",
]


@pytest.mark.parametrize("before", ["BO_ 257", "VAL_ 256"])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_elsewhere_changes_nothing_in_a_message(vehicle_dbc, flaw, before):
    vehicle_dbc.write_text(VEHICLE_DBC.replace(before, flaw + before))
    message, signal = Catalogue(vehicle_dbc).find("Call")
    assert (message.frame_id, message.length) == (256, 2)
    assert {each.name for each in message.signals} == {"Page", "Call", "Volume"}
    assert value_table(signal) == [("idle", 0), ("ringing", 1), ("in_call", 2), ("sna", 3)]


def test_a_message_with_the_usual_flaws_can_itself_be_used(vehicle_dbc):
    vehicle_dbc.write_text(
        'BO_ 103596083 2017_5: 2\n SG_ 0_PAGE M : 0|8@1+ (1,0) [0|0] ""\n SG_ 1_CALL m4 : 8|8@1- (1,0) [0|0] "" X Y\n'
        'BA_ "GenMsgCycleTime" BO_ 103596083 20;\nVAL_ 103596083 1_CALL 255 "1_CALL"\n'
    )
    message, signal = Catalogue(vehicle_dbc).find("2017_5.1_CALL")
    assert (message.frame_id, message.is_extended_frame, message.cycle_time) == (103596083, True, 20)
    assert value_table(signal) == [("1_call", -1)]
    assert [Reader(message, signal)(data) for data in (b"\4\xff", b"\3\xff")] == [-1, None]


def test_the_vehicles_signal_comes_before_a_shipped_one_of_its_name(vehicle_dbc):
    vehicle_dbc.write_text(VEHICLE_DBC.replace("Volume", "Ignition"))
    assert Catalogue(vehicle_dbc).find("Ignition")[0].name == "Phone"


def test_names_that_the_file_shortens_are_found_in_full(vehicle_dbc):
    vehicle_dbc.write_text(
        f'{VEHICLE_DBC}BA_ "SystemMessageLongSymbol" BO_ 256 "Telephone";\n'
        'BA_ "SystemSignalLongSymbol" SG_ 256 Call "CallState"; BA_ "SystemSignalLongSymbol" SG_ 256 Page "PageNumber";'
    )
    message, signal = Catalogue(vehicle_dbc).find("Telephone.CallState")
    assert (Reader(message, signal)(b"\1\2"), value_table(signal)[2]) == (2, ("in_call", 2))


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [("8|2@1+", "8|two@1+", "message Phone cannot be read.*two"), ("8|2@1+", "16|2@1+", "Call does not fit")],
)
def test_a_flaw_in_a_message_that_is_used_is_named(vehicle_dbc, right, wrong, cause):
    vehicle_dbc.write_text(VEHICLE_DBC.replace(right, wrong))
    with pytest.raises(CarmoodError, match=cause):
        Reader(*Catalogue(vehicle_dbc).find("Call"))


def test_a_plain_signal_is_read_on_any_page_and_behind_signals_that_overlap(vehicle_dbc):
    extra = ' SG_ Twice : 0|4@1+ (1,0) [0|15] "" Mood\n SG_ Muted : 15|1@1+ (1,0) [0|1] "" Mood\n'
    vehicle_dbc.write_text(VEHICLE_DBC.replace(" SG_ Call", f"{extra} SG_ Call"))
    read = Reader(*Catalogue(vehicle_dbc).find("Muted"))
    assert [read(data) for data in (b"\1\x80", b"\x09\x80", b"\x09\x7f", b"\x09")] == [1, 1, 0, None]
