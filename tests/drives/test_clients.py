import json
import runpy
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import jsonschema
import msgspec
import pytest
import zmq
from msgspec.structs import replace

from carmood.client import Subscriber
from carmood.config import BusSettings
from carmood.messages import TOPICS, ActiveAlert, State, decode
from carmood.recording.schemas import schema_of
from carmood.service.publisher import Publisher
from tests.drives.processes import started
from tests.needs import need
from tests.service.samples import STATE

CLIENTS = Path(__file__).parents[2] / "clients"


@pytest.fixture
def rows(carmood, wav, angry):
    return carmood("replay", "--no-words", "--json", "--bundle", angry, wav).rows


def test_the_published_schemas_are_current():
    """After changing a message, run tools/generate/schemas.py."""
    published = {path.stem: json.loads(path.read_text()) for path in (CLIENTS / "schemas").iterdir()}
    assert published == json.loads(json.dumps({topic: schema_of(kind) for topic, kind in TOPICS.items()}))


def test_the_schemas_take_real_messages_and_new_fields_but_no_other_version(rows):
    assert len({row["topic"] for row in rows}) == 3
    for row in rows:
        validator = jsonschema.Draft202012Validator(json.loads((CLIENTS / f"schemas/{row['topic']}.json").read_text()))
        assert validator.is_valid(row) and validator.is_valid(row | {"new": 1})
        assert not validator.is_valid(row | {"v": 2})
        assert not validator.is_valid({key: value for key, value in row.items() if key != "seq"})


@pytest.fixture(params=["python", "c"])
def subscriber(request, tmp_path):
    if request.param == "python":
        return [sys.executable, CLIENTS / "subscriber.py"]
    need(shutil.which("cc") and shutil.which("pkg-config"), "no C compiler or pkg-config")
    flags = subprocess.run(["pkg-config", "--cflags", "--libs", "libzmq", "libcjson"], capture_output=True, text=True)
    need(flags.returncode == 0, "libzmq3-dev and libcjson-dev are not installed")
    build = ["cc", "-Wall", "-Wextra", "-Werror", CLIENTS / "subscriber.c", "-o", tmp_path / "subscriber"]
    subprocess.run([*build, *flags.stdout.split()], check=True, timeout=120)
    return [tmp_path / "subscriber"]


@contextmanager
def lines_of(command):
    with started(command, stdout=subprocess.PIPE, text=True) as process:
        yield (line.strip() for line in process.stdout)


def test_a_subscriber_follows_a_replay_and_then_knows_nothing(subscriber, carmood, wav, angry, endpoint):
    with lines_of([*subscriber, endpoint]) as lines:
        assert next(lines) == "unknown (stale)"
        assert carmood("replay", "--no-words", "--bundle", angry, "--bind", endpoint, wav).status == 0
        seen = list(iter(lines.__next__, "unknown (stale)"))
    assert (seen[0], seen[-1]) == ("unknown (no_evidence)", "unknown (stopping)")
    assert any(line.startswith("anger ALERT anger") for line in seen)


def test_a_subscriber_drops_a_valid_state_when_the_monitor_hangs(subscriber, rows, endpoint):
    alarming = decode(json.dumps(next(row for row in rows if row.get("alerts"))))
    with lines_of([*subscriber, endpoint]) as lines, Publisher(BusSettings(endpoint=endpoint), source="live") as bus:
        assert next(lines) == "unknown (stale)"
        bus.wait_for_subscriber()
        bus.publish(alarming)
        assert next(lines).startswith("anger ALERT")
        assert next(lines) == "unknown (stale)"


def test_notifications_are_softened_during_agitation_also_in_a_call_and_none_is_lost(endpoint):
    soften = runpy.run_path(str(CLIENTS / "soften.py"))
    with Publisher(BusSettings(endpoint=endpoint), source="live") as bus, Subscriber(endpoint, silence_s=60) as monitor:
        softener, numbers = soften["Softener"](monitor), count()
        bus.wait_for_subscriber()

        def given(level, text, now=0, *, valid=True):
            alerts = [ActiveAlert(id=0, kind="agitation", level=level, since=1)] if level else []
            bus.publish(replace(STATE, seq=next(numbers), valid=valid, alerts=alerts, alert_kinds=["agitation"]))
            monitor.receive(60)
            return list(softener.step(now, text))

        assert given(None, "mail") == ["chime mail"]
        assert given("notice", "news") == ["silent news"]
        assert given("warning", "offer") == given("warning", "chat", 100, valid=False) == []
        assert given("warning", "!ice") == ["chime !ice"]
        assert given(None, None, 110, valid=False) == []
        assert given(None, None, 120, valid=False) == ["silent offer"]
        assert given(None, None, 121) == ["silent chat"]


def test_the_example_runs_in_a_python_that_has_only_pyzmq_and_msgspec(endpoint, tmp_path):
    for package in (sys.modules["carmood"], msgspec, zmq):
        (tmp_path / package.__name__).symlink_to(Path(package.__file__).parent)
    command = [sys.executable, "-S", CLIENTS / "soften.py", "--connect", endpoint]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    alerts = [ActiveAlert(id=0, kind="agitation", level="notice", since=1)]
    with (
        Publisher(BusSettings(endpoint=endpoint), source="live") as bus,
        started(command, env={"PYTHONPATH": str(tmp_path)}, **pipes) as client,
    ):
        for seq in count():
            bus.publish(replace(STATE, seq=seq, alerts=alerts))
            print("news", file=client.stdin)
            if (line := client.stdout.readline()) != "chime news\n":
                break
    assert line == "silent news\n"


def test_the_overlay_passes_vss_tools_and_the_mapping_fills_it(rows, tmp_path):
    vspec = Path(sys.executable).with_name("vspec")
    need(vspec.exists(), "vss-tools is not installed")
    branch = "{}:\n  type: branch\n  description: A branch of the standard catalogue.\n"
    (tmp_path / "base.vspec").write_text(branch.format("Vehicle") + branch.format("Vehicle.Driver"))
    (tmp_path / "quantities.yaml").write_text("relation:\n  definition: A ratio.\n")
    unit = (
        "percent:\n  definition: Hundredths.\n  unit: percent\n  quantity: relation\n  allowed-datatypes: [numeric]\n"
    )
    (tmp_path / "units.yaml").write_text(unit)
    export = [vspec, "export", "json", "--strict", "-s", "base.vspec", "-l", CLIENTS / "vss/emotion.vspec"]
    subprocess.run([*export, "-o", "tree.json"], cwd=tmp_path, check=True, timeout=120)

    def leaves(nodes, prefix=""):
        for name, node in nodes.items():
            yield from leaves(node["children"], f"{prefix}{name}.") if "children" in node else [(prefix + name, node)]

    tree = dict(leaves(json.loads((tmp_path / "tree.json").read_text())))
    to_signals = runpy.run_path(str(CLIENTS / "vss/signals.py"))["to_signals"]
    states = [decode(json.dumps(row)) for row in rows if row["topic"] == "emotion.state"]
    statuses = schema_of(State)["properties"]["status"]["enum"]
    for state in [None, *states, *(replace(states[0], status=status) for status in statuses)]:
        signals = to_signals(state)
        assert signals.keys() == tree.keys()
        for path, value in signals.items():
            assert type(value) is {"string": str, "boolean": bool, "float": float}[tree[path]["datatype"]]
            assert value in tree[path].get("allowed", [value])
    levels = [to_signals(state)["Vehicle.Driver.Emotion.Alert.Anger"] for state in [*states, None]]
    assert levels[0] == levels[-1] == "UNKNOWN" and {"NOTICE", "WARNING"} & {*levels}
