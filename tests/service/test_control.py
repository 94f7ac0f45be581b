import msgspec
import pytest

from carmood import client
from carmood.bus.control import Answer
from carmood.bus.endpoints import parse_endpoint
from carmood.cli import main
from carmood.errors import CarmoodError
from carmood.events import ChooseDriver, Enrol, Forget, Hold, Mark, Off, On, Record, Release, Reset
from carmood.messages import decode, encode
from carmood.service.control import parse_command
from carmood.service.orders import Orders
from tests.mangling import mangled, outcomes
from tests.service.samples import ALERT, ESTIMATE, HEALTH, STATE


def test_a_mangled_request_is_a_command_or_an_answer():
    valid = [
        msgspec.json.encode(each)
        for each in (
            Hold(60, "call"),
            Release("call"),
            Reset(),
            Mark("x"),
            Enrol(),
            Off(),
            ChooseDriver("x"),
            Forget(True),
            Record(True),
        )
    ]
    assert all(outcomes(parse_command, mangled(valid, 3000)))


def test_a_mangled_message_is_read_or_refused():
    assert all(outcomes(decode, mangled([encode(each) for each in (ALERT, ESTIMATE, HEALTH, STATE)], 3000)))


def test_a_mangled_endpoint_is_read_or_refused():
    valid = [b"ipc://~/bus", b"ipc://~nobody_here/bus", b"tcp://127.0.0.1:5556", b"tcp://[::1]:5556"]
    assert all(outcomes(lambda text: parse_endpoint(text.decode(errors="surrogateescape")), mangled(valid)))


def test_a_misspelt_field_is_refused_and_the_first_releases_requests_are_taken():
    with pytest.raises(CarmoodError, match="unknown field `second`"):
        parse_command(b'{"event": "hold", "second": 600}')
    requests = [b'{"event":"hold","seconds":30.0}', b'{"event":"release"}', b'{"event":"reset"}']
    assert [*map(parse_command, requests)] == [Hold(30), Release(), Reset()]


@pytest.mark.parametrize(
    ("arguments", "event"),
    [
        ("hold", Hold(30)),
        ("hold --name call --seconds 600", Hold(600, "call")),
        ("release --name call", Release("call")),
        ("mark", Mark()),
        ("mark horn", Mark("horn")),
        ("enrol", Enrol(15)),
        ("off", Off()),
        ("on", On()),
        ("driver Ada", ChooseDriver("Ada")),
        ("forget --all --recordings", Forget(True, True)),
        ("record stop", Record(False)),
    ],
)
def test_ctl_sends_its_event(monkeypatch, capsys, arguments, event):
    sent = []
    monkeypatch.setattr(client, "_send", lambda event, _: sent.append(event) or Answer(None))
    assert (main(["ctl", *arguments.split()]), sent) == (0, [event])
    assert ("Talk calmly for 15 s" in capsys.readouterr().out) == (arguments == "enrol")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["hold", "call"], "TEXT goes with driver or"),
        (["record"], "record start"),
        (["driver"], "name the driver"),
        (["forget", "Ada", "--all"], "either"),
        (["reset", "--name", "x"], "--name goes with hold or release"),
        (["mark", "\udcff"], "UTF-8"),
        (["mark", "x" * 5000], "200 characters"),
    ],
)
def test_ctl_names_a_mistake(capsys, sockets, arguments, complaint):
    assert main(["ctl", *arguments]) == 2
    assert complaint in capsys.readouterr().err


def test_stored_orders_are_void_after_a_boot_and_a_damaged_file_stops_nothing(tmp_path):
    orders = Orders(path := tmp_path / "bus.holds")
    orders.note_holds(100, {"call": 600, "prompt": 3})
    orders.standing.driver, orders.standing.recording = "Ada", True
    orders.save()
    assert (Orders(path).holds(110), Orders(path).standing) == ([Hold(590, "call")], orders.standing)
    stored = path.read_bytes()
    path.write_bytes(stored.replace(b'"boot":"', b'"boot":"earlier'))
    assert (Orders(path).holds(110), Orders(path).standing.driver, Orders(path).standing.recording) == ([], "", None)
    loaded = outcomes(lambda content: (path.write_bytes(content), Orders(path).holds(110)), mangled([stored], 200))
    assert loaded == [200, 0]


def test_holds_that_cannot_be_stored_are_reported_once(tmp_path, caplog):
    orders = Orders(tmp_path / "file" / "bus.holds")
    (tmp_path / "file").touch()
    for _ in range(3):
        orders.save()
    assert len(caplog.messages) == 1
