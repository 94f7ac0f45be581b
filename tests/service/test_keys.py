"""CURVE. Whatever binds beyond loopback does so in a network namespace with no other interface."""

import json
import socket
import stat
import subprocess

import pytest

from carmood.bus.keys import make_keys
from carmood.cli import main
from carmood.client import Subscriber
from carmood.config import BusSettings
from carmood.errors import CarmoodError
from carmood.messages import State
from carmood.service.publisher import Publisher
from tests.service.namespaces import need_namespaces
from tests.service.samples import state
from tools.rigs.live_daemon import PATIENT

pytestmark = pytest.mark.usefixtures("sockets")


@pytest.fixture
def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def test_only_a_listed_client_receives_anything(tmp_path, loopback):
    listed, unlisted = make_keys(tmp_path, ["cluster", "sold"])
    (tmp_path / "allowed" / "sold").unlink()
    with (
        Publisher(BusSettings(endpoint=loopback, keys=tmp_path), source="live") as publisher,
        Subscriber(loopback, silence_s=60) as keyless,
        Subscriber(loopback, key=unlisted, silence_s=60) as refused,
        Subscriber(loopback, key=listed, silence_s=60) as admitted,
    ):
        publisher.wait_for_subscriber()
        for seq in range(10):
            publisher.publish(state(seq))
            assert isinstance(admitted.receive(), State)
            assert (keyless.receive(0.03), refused.receive(0.03)) == (None, None)
        with Subscriber(loopback, key=make_keys(tmp_path, ["new"])[0], silence_s=60) as added:
            publisher.wait_for_subscriber()
            assert added.receive().seq == 9


def test_beyond_loopback_run_needs_keys_and_listen_uses_them(microphone, tmp_path):
    need_namespaces()
    assert main(["keys", str(tmp_path / "keys"), "cluster"]) == 0
    (tmp_path / "carmood.toml").write_text('[bus]\nkeys = "keys"\nendpoint = "tcp://*:5556"\n')
    script = """
        ip link set lo up && ip address add 192.0.2.1/32 dev lo
        "$@" run --no-words --device carmic --bind 'tcp://*:5556'; echo "status $?" >&2
        "$@" run --no-words --device carmic --config carmood.toml &
        "$@" listen --json --connect tcp://192.0.2.1:5556 --key keys/cluster.key health | head -n 1
        "$@" ctl hold --config carmood.toml; echo "ctl $?" >&2
    """
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "sh", "-c", script, "sh", *PATIENT]
    result = subprocess.run(isolated, env=microphone.env, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert "so it needs keys" in result.stderr
    assert {"status 2", "ctl 0"} <= set(result.stderr.splitlines())
    assert json.loads(result.stdout)["topic"] == "health"


def test_keys_are_private_and_never_overwritten(tmp_path):
    folder = tmp_path / "keys"
    make_keys(folder, ["cluster"])
    made = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o600}
    for names, complaint in [(["hud", "cluster"], "exists"), (["../hud"], "no name for a client")]:
        with pytest.raises(CarmoodError, match=complaint):
            make_keys(folder, names)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == made


def test_an_empty_list_or_a_wrong_file_is_named(tmp_path, loopback):
    make_keys(tmp_path, [])
    with pytest.raises(CarmoodError, match="lists no readable client key"):
        Publisher(BusSettings(endpoint=loopback, keys=tmp_path), source="live")
    with pytest.raises(CarmoodError, match=r"server\.secret.*missing required field"):
        Subscriber(loopback, key=tmp_path / "server.secret")
