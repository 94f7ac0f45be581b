import os
import socket
import stat
import subprocess
import sys
import threading
import time

import pytest
import zmq
from msgspec.structs import replace

from carmood import client
from carmood.bus import endpoints
from carmood.client import Missed, Restarted, Silent, Subscriber
from carmood.config import BusSettings
from carmood.errors import CarmoodError
from carmood.messages import Alert, State, decode, encode
from carmood.service.publisher import Publisher
from tests.service.namespaces import need_namespaces
from tests.service.samples import ALERT, HEALTH, state

pytestmark = pytest.mark.usefixtures("sockets")
PATIENT = 60


def live(endpoint=None):
    return Publisher(BusSettings(endpoint=endpoint), source="live")


def meet(publisher, subscriber):
    """ZeroMQ renews a subscription on a new connection only while the subscriber's socket is in use."""
    while not publisher.greet():
        subscriber.receive(0.01)


def test_messages_are_stamped_and_filtered_by_topic():
    with live() as publisher, Subscriber(topics=["state"], silence_s=PATIENT) as subscriber:
        publisher.wait_for_subscriber()
        publisher.publish(HEALTH)
        sent = publisher.publish(state(0))
        assert subscriber.receive() == sent == subscriber.state
        assert (sent.source, subscriber.source) == ("live", "live")
        assert 0 <= time.clock_gettime(time.CLOCK_BOOTTIME) - sent.sent + 1e-4 < PATIENT


def test_a_late_subscriber_gets_the_active_alerts_and_the_state_and_an_early_one_sees_no_repeat():
    first, ended, last = (replace(ALERT, id=number, seq=number) for number in (0, 1, 3))
    with live() as publisher, Subscriber(silence_s=PATIENT) as early:
        publisher.wait_for_subscriber()
        history = [first, ended, replace(ended, seq=2, active=False, ended="recovered"), last, state(7, first, last)]
        sent = [publisher.publish(message) for message in history]
        with Subscriber(silence_s=PATIENT) as late:
            publisher.wait_for_subscriber()
            sent.append(publisher.publish(HEALTH))
            assert [late.receive() for _ in range(4)] == [sent[0], *sent[3:]]
        assert [early.receive() for _ in sent] == sent


def test_a_stalled_subscriber_never_blocks_and_learns_what_it_missed():
    with live() as publisher, Subscriber(silence_s=PATIENT) as subscriber:
        publisher.wait_for_subscriber()
        for seq in range(20_000):
            publisher.publish(state(seq))
        received = missed = 0
        while received + missed <= seq:
            if (item := subscriber.receive(0.05)) is None:
                publisher.publish(state(seq := seq + 1))
            received += isinstance(item, State)
            missed += item.count if isinstance(item, Missed) else 0
    assert missed > 0
    assert received + missed == seq + 1


def test_the_client_reports_silence_and_then_a_restart():
    with Subscriber(silence_s=0.3) as subscriber:
        with live() as publisher:
            publisher.wait_for_subscriber()
            publisher.publish(state(5))
        assert next(item for item in subscriber if isinstance(item, State)).valid
        assert isinstance(subscriber.receive(), Silent)
        assert subscriber.state is None
        with live() as publisher:
            meet(publisher, subscriber)
            sent = publisher.publish(state(0))
        news = (item for item in subscriber if not isinstance(item, Silent))
        assert (next(news), next(news)) == (Restarted(sent.run), sent)


POWER_CUT = """
import subprocess, time
from carmood import client
from tests.service.test_bus import live, meet

client.RECONNECT_S = 1000
subprocess.run("ip link set lo up", shell=True, check=True)
subscriber = client.Subscriber("tcp://127.0.0.1:5556")
with live("tcp://127.0.0.1:5556") as publisher:
    meet(publisher, subscriber)
    subprocess.run("ip link set lo down; echo 1 > /proc/sys/net/ipv4/tcp_orphan_retries", shell=True, check=True)
time.sleep(3)
subprocess.run("ip link set lo up", shell=True, check=True)
with live("tcp://127.0.0.1:5556") as publisher:
    meet(publisher, subscriber)
"""


def test_a_subscriber_connects_again_after_the_monitors_machine_lost_power():
    """In a network of its own, which is down while the first monitor goes, so that no packet tells of that."""
    need_namespaces()
    subprocess.run(["unshare", "--net", sys.executable, "-c", POWER_CUT], check=True, timeout=PATIENT)


def test_a_subscriber_connects_again_to_a_monitor_that_vanished_without_a_word(monkeypatch):
    """As behind a tunnel, the connection stays open and answers probes, but nothing more comes."""
    monkeypatch.setattr(client, "RECONNECT_S", 0.5)
    with zmq.Context() as context, context.socket(zmq.XPUB) as vanished:
        vanished.linger = 0
        endpoint = f"tcp://127.0.0.1:{vanished.bind_to_random_port('tcp://127.0.0.1')}"
        with Subscriber(endpoint, silence_s=PATIENT) as subscriber:
            assert vanished.recv() == b"\x01"
            vanished.send_multipart([b"emotion.state", encode(replace(state(0), run="old", source="live", sent=0.0))])
            assert subscriber.receive().run == "old"
            vanished.setsockopt(zmq.XPUB_VERBOSE, 1)
            while not (vanished.poll(0) and vanished.recv() == b"\x01"):
                subscriber.receive(0.05)
            vanished.send_multipart([b"emotion.state", encode(replace(state(0), run="new", source="live", sent=0.0))])
            monkeypatch.setattr(client, "RECONNECT_S", PATIENT)
            assert subscriber.receive() == Restarted("new")


def test_a_state_that_waited_in_the_queue_is_not_taken_for_fresh():
    with live() as publisher, Subscriber(silence_s=0.2) as subscriber:
        publisher.wait_for_subscriber()
        publisher.publish(state(0))
        time.sleep(0.3)
        assert next(item for item in subscriber if isinstance(item, State)).valid
        assert subscriber.state is None


def test_an_invalid_state_is_no_state():
    with live() as publisher, Subscriber(silence_s=PATIENT) as subscriber:
        publisher.wait_for_subscriber()
        publisher.publish(replace(state(0), valid=False, status="no_microphone", emotion=None))
        subscriber.receive()
        assert (subscriber.state, subscriber.latest.status) == (None, "no_microphone")


def test_a_replay_loses_nothing_to_a_slow_subscriber_even_at_its_end(sockets):
    def replay():
        with Publisher(BusSettings(), source="replay") as publisher:
            publisher.wait_for_subscriber()
            for seq in range(3000):
                publisher.publish(replace(ALERT, seq=seq, active=False))

    thread = threading.Thread(target=replay, daemon=True)
    thread.start()
    received = []
    with zmq.Context.instance().socket(zmq.SUB) as slow:
        slow.rcvhwm = 10
        slow.subscribe(b"emotion.alert")
        slow.connect(f"ipc://{sockets}/bus")
        while len(received) < 3000 and slow.poll(1000 * PATIENT):
            received.append(decode(slow.recv_multipart()[1]))
            time.sleep(0.0002)
    thread.join()
    assert [alert.seq for alert in received] == list(range(3000))
    assert all(isinstance(alert, Alert) and alert.source == "replay" for alert in received)


def test_a_live_monitor_on_tcp_passes_on_its_last_message_and_can_start_again_at_once():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"tcp://localhost:{probe.getsockname()[1]}"
    with Subscriber(endpoint, silence_s=PATIENT) as subscriber:
        for _ in range(2):
            with live(endpoint) as publisher:
                meet(publisher, subscriber)
                sent = publisher.publish(state(0))
            assert next(item for item in subscriber if isinstance(item, State)) == sent


def test_the_socket_is_for_owner_and_group_and_goes_with_its_publisher(sockets):
    with live():
        assert stat.S_IMODE((sockets / "bus").stat().st_mode) == 0o660
    assert not (sockets / "bus").exists()


def test_a_file_or_another_programs_socket_is_left_alone(sockets):
    (sockets / "notes").write_text("keep me")
    with pytest.raises(CarmoodError, match="is no socket"):
        live(f"ipc://{sockets}/notes")
    assert (sockets / "notes").read_text() == "keep me"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(sockets / "other"))
        other.listen()
        with pytest.raises(CarmoodError, match="in use"):
            live(f"ipc://{sockets}/other")
    with live(f"ipc://{sockets}/other"):
        assert endpoints.is_served(sockets / "other")


@pytest.mark.parametrize(
    "text", ["localhost:5556", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "ipc://@abstract", "ipc://*", "inproc://x"]
)
def test_a_malformed_endpoint_is_answered_with_examples(text):
    with pytest.raises(CarmoodError, match="write it like"):
        endpoints.parse_endpoint(text)


def test_an_unusable_path_is_named(sockets):
    with pytest.raises(CarmoodError, match="the limit for a socket"):
        live(f"ipc://{sockets}/{'x' * 100}")
    with pytest.raises(CarmoodError, match="missing/bus: No such file"):
        live(f"ipc://{sockets}/missing/bus")


@pytest.mark.parametrize(
    ("host", "local"),
    [("127.0.0.1", True), ("localhost", True), ("[::1]", True), ("*", False), ("0.0.0.0", False), ("eth0", False)],
)
def test_only_loopback_counts_as_local(host, local):
    assert endpoints.parse_endpoint(f"tcp://{host}:5556").local == local


def test_a_subscriber_prefers_the_users_monitor_then_the_service(sockets, monkeypatch):
    monkeypatch.delenv("CARMOOD_RUNTIME_DIR")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(sockets))
    monkeypatch.setattr(endpoints, "SERVICE_FOLDER", sockets)
    users, services = (endpoints.Endpoint(path) for path in (sockets / "carmood" / "bus", sockets / "bus"))
    assert endpoints.find_buses(None) == [users, services]
    with live(str(services)):
        assert endpoints.find_buses(None) == [services]
        with live() as own:
            assert endpoints.find_buses(None) == [own.endpoint] == [users]
    assert stat.S_IMODE((sockets / "carmood").stat().st_mode) == 0o700


def test_an_unknown_topic_is_answered_with_the_topics():
    with pytest.raises(CarmoodError, match=r"choose from emotion\.estimate"):
        Subscriber(topics=["alerts"])


def test_the_client_and_listen_import_nothing_heavy():
    program = "import sys, carmood.client, carmood.cli.listen; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], env=os.environ, text=True).split()
    assert not {"numpy", "numba", "rich", "sounddevice", "asyncio"} & set(modules)
