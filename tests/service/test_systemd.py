"""The shipped unit and installer, under a real systemd in private namespaces."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
import pytest

from tests.needs import need
from tests.service.namespaces import need_namespaces

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd" / "carmood.service"


@pytest.fixture(autouse=True)
def systemd():
    need(shutil.which("systemd-analyze"), "systemd is not installed")


@pytest.fixture
def machine():
    """Run a shell command on the throwaway machine."""
    need_namespaces()
    namespaces = ["--pid", "--mount", "--net", "--cgroup"]
    script = [Path(__file__).with_name("private_systemd.sh"), ROOT, sys.prefix]
    command = ["unshare", *namespaces, "--fork", "--kill-child", "--mount-proc", "bash", *script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", *namespaces, f"--target={psutil.Process(holder.pid).children()[0].pid}"]

        def shell(script, check=True, **options):
            result = subprocess.run([*enter, "sh", "-ec", script], capture_output=True, text=True, **options)
            if check and result.returncode:
                pytest.fail(f"{script}\n{result.stdout}{result.stderr}{shell('cat /run/carmood.log', False)}")
            return result.stdout + result.stderr

        yield shell


def test_the_unit_is_little_exposed():
    report = subprocess.run(["systemd-analyze", "security", "--offline=true", UNIT], capture_output=True, text=True)
    assert float(re.search(r"Overall exposure level for carmood.service: ([\d.]+)", report.stdout)[1]) <= 2.5


def test_the_installed_service_gets_ready_hears_words_restarts_when_hung_and_stops(
    machine, microphone, talk, vosk_model
):
    # The machine has no network and no sound card: it borrows this Python's packages and the virtual microphone.
    borrowed = {ROOT, sys.prefix, sys.base_prefix, microphone.folder}
    drop_in = f"""
        [Unit]
        DefaultDependencies=no
        [Service]
        StandardOutput=append:/run/carmood.log
        TimeoutStartSec=120
        ProtectHome=tmpfs
        BindReadOnlyPaths={" ".join(map(str, borrowed))}
        Environment=ALSA_CONFIG_PATH={microphone.env["ALSA_CONFIG_PATH"]}
    """
    microphone.unplug()
    microphone.folder.chmod(0o755)
    machine("install -D -m 644 /dev/stdin /etc/systemd/system/carmood.service.d/test.conf", input=drop_in)
    config = (ROOT / "configs" / "carmood.toml").read_text().replace('# device = "USB Audio"', 'device = "carmic"')
    machine("install -D -m 644 /dev/stdin /etc/carmood/carmood.toml", input=config)
    machine(f"""
        {sys.executable} -m venv --without-pip /opt/carmood
        echo {sysconfig.get_path("purelib")} > "$(echo /opt/carmood/lib/*/site-packages)/borrowed.pth"
        cp {sys.prefix}/bin/pip /opt/carmood/bin
        PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 {ROOT}/systemd/install.sh {vosk_model}
    """)

    def show(name):
        return machine(f"systemctl show carmood --value -p {name}").strip()

    def await_message(topic, pattern):
        return json.loads(machine(f"timeout 60 carmood listen --json {topic} 2>/dev/null | grep -m1 '{pattern}'"))

    assert machine(f"systemd-analyze verify --recursive-errors=no {UNIT}") == ""
    assert show("ActiveState") == "active"
    assert machine(f"stat -c %U /proc/{show('MainPID')}").strip() == "carmood"
    assert machine("stat -c '%a %G' /run/carmood /run/carmood/bus").split() == ["750", "carmood", "660", "carmood"]
    assert machine("find /var/cache/carmood -name '*.nbi'")
    first = await_message("health", '"microphone":"absent"')
    microphone.plug()
    microphone.play(talk)
    await_message("estimate", '"words":"heard"')
    assert show("NRestarts") == "0"

    machine(f"kill -STOP {show('MainPID')}")
    assert await_message("health", '"microphone":"ok"')["run"] != first["run"]
    assert show("NRestarts") == "1"

    began = time.monotonic()
    machine("systemctl stop carmood")
    assert time.monotonic() - began < 2
    assert (show("Result"), show("ExecMainStatus")) == ("success", "0")
    assert len(machine("cat /run/carmood.log").splitlines()) < 15
