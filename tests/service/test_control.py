import msgspec
import pytest

from carmood import client
from carmood.bus.endpoints import parse_endpoint
from carmood.cli import main
from carmood.errors import CarmoodError
from carmood.events import Enrol, Hold, Mark, Release, Reset
from carmood.messages import decode, encode
from carmood.service.control import parse_command
from carmood.service.holds import HoldStore
from tests.mangling import mangled, outcomes
from tests.service.samples import ALERT, ESTIMATE, HEALTH, STATE


def test_a_mangled_request_is_a_command_or_an_answer():
    valid = [msgspec.json.encode(each) for each in (Hold(60, "call"), Release("call"), Reset(), Mark("x"), Enrol())]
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
    ],
)
def test_ctl_sends_its_event(monkeypatch, capsys, arguments, event):
    sent = []
    monkeypatch.setattr(client, "_send", lambda event, _: sent.append(event))
    assert (main(["ctl", *arguments.split()]), sent) == (0, [event])
    assert ("Talk calmly for 15 s" in capsys.readouterr().out) == (arguments == "enrol")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["hold", "call"], "LABEL goes with mark"),
        (["reset", "--name", "x"], "--name goes with hold or release"),
        (["mark", "\udcff"], "UTF-8"),
        (["mark", "x" * 5000], "200 characters"),
    ],
)
def test_ctl_names_a_mistake(capsys, sockets, arguments, complaint):
    assert main(["ctl", *arguments]) == 2
    assert complaint in capsys.readouterr().err


def test_stored_holds_are_void_after_a_boot_and_a_damaged_file_stops_nothing(tmp_path):
    store = HoldStore(path := tmp_path / "bus.holds")
    store.save(100, {"call": 600, "prompt": 3})
    assert store.load(110) == [Hold(590, "call")]
    stored = path.read_bytes()
    path.write_bytes(stored.replace(b'"boot":"', b'"boot":"earlier'))
    assert store.load(110) == []
    assert outcomes(lambda content: (path.write_bytes(content), store.load(110)), mangled([stored], 200)) == [200, 0]


def test_holds_that_cannot_be_stored_are_reported_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    store = HoldStore(tmp_path / "file" / "bus.holds")
    for now in range(3):
        store.save(now, {"call": 600})
    assert len(caplog.messages) == 1
