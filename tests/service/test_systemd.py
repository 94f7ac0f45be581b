"""The shipped units and installer, under a real systemd in private namespaces."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pip
import psutil
import pytest
from wheel.wheelfile import WheelFile

from tests.needs import need
from tests.service.namespaces import need_namespaces
from tools.package.archive import lay_out, own_wheel, seal

ROOT = Path(__file__).parents[2]
PYTHON = Path(sys.executable).resolve()
#: In place of carmood where only the installer is tried, as each real self-check compiles the kernels.
STAND_IN = """
import os, signal, socket, sys
def main():
    if "--version" in sys.argv:
        return print(NAME)
    if NAME == "crashing":
        return 1
    if NAME != "hanging":
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
    print(NAME, flush=True)
    signal.pause()
"""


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
        enter += ["env", "-i", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]

        def shell(script, check=True, **options):
            result = subprocess.run([*enter, "sh", "-ec", script], capture_output=True, text=True, **options)
            if check and result.returncode:
                pytest.fail(f"{script}\n{result.stdout}{result.stderr}{shell('cat /run/carmood*.log', False)}")
            return result.stdout + result.stderr

        yield shell


def show(machine, name, unit="carmood"):
    return machine(f"systemctl show {unit} --value -p {name}").strip()


def borrow(machine, *folders, more="WatchdogSec=0"):
    """The machine has no journal and no Python of its own."""
    for unit in ("carmood", "carmood-can"):
        drop_in = f"""
            [Unit]
            DefaultDependencies=no
            [Service]
            StandardOutput=append:/run/{unit}.log
            ProtectHome=tmpfs
            BindReadOnlyPaths={" ".join(map(str, {sys.prefix, sys.base_prefix, *folders}))}
            {more}
        """
        machine(f"install -D -m 644 /dev/stdin /etc/systemd/system/{unit}.service.d/test.conf", input=drop_in)


def make_wheel(folder, name, files):
    folder.mkdir(exist_ok=True)
    info = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"}
    info["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    with WheelFile(path := folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for file, text in (files | {f"{name}-1.dist-info/{file}": text for file, text in info.items()}).items():
            wheel.writestr(file, text)
    return path


def make_package(stage, wheels, model, selfcheck=None):
    """A package for this machine and this Python, and the command that installs it."""
    lay_out(stage, platform.machine(), wheels, {"en": (model, "Apache-2.0")})
    description = json.loads((stage / "package.json").read_text()) | {"python": sysconfig.get_python_version()}
    (stage / "package.json").write_text(json.dumps(description))
    if selfcheck is not None:
        (stage / "systemd" / "selfcheck.py").write_text(selfcheck)
    seal(stage)
    (stage / "wheels" / "pip-0.whl").mkdir()
    (stage / "wheels" / "pip-0.whl" / "pip").symlink_to(pip.__path__[0])
    return f"env PYTHON={PYTHON} '{stage}/install.sh'"


@pytest.fixture
def stand_in(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "final.mdl").touch()

    def stand_in(name, selfcheck=""):
        files = {"carmood.py": f"NAME = {name!r}{STAND_IN}"}
        files["carmood-1.dist-info/entry_points.txt"] = "[console_scripts]\ncarmood = carmood:main\n"
        return make_package(tmp_path / f"{name} one", [make_wheel(tmp_path / name, "carmood", files)], model, selfcheck)

    return stand_in


def running(machine):
    """The stand-in that the service last started, which must be the one that the command runs too."""
    assert show(machine, "ActiveState") == "active"
    name = machine("carmood --version").strip()
    machine(f"timeout 60 sh -c 'until [ \"$(tail -1 /run/carmood.log)\" = {name} ]; do sleep 0.05; done'")
    return name


@pytest.mark.parametrize("unit", ["carmood.service", "carmood-can.service"])
def test_the_units_are_little_exposed(unit):
    command = ["systemd-analyze", "security", "--offline=true", ROOT / "systemd" / unit]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert float(re.search(rf"Overall exposure level for {unit}: ([\d.]+)", report)[1]) <= 1.5


def test_the_sound_module_is_loaded_before_the_device_list_is_read(machine, stand_in):
    borrow(machine)
    loader = "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nStandardOutput=append:/run/carmood.log\n"
    machine("cat > /etc/systemd/system/modprobe@.service", input=f"{loader}ExecStart=sh -c 'sleep 0.5; echo %i'")
    machine(stand_in("first"))
    assert running(machine) == "first" and machine("cat /run/carmood.log").split() == ["snd", "first"]


def test_an_install_by_the_first_script_is_upgraded_with_its_data_and_one_command_goes_back(machine, stand_in):
    borrow(machine)
    machine("install -D /dev/stdin /opt/carmood/bin/carmood", input=f"#!{PYTHON}\nNAME = 'old'{STAND_IN}main()")
    data = "/etc/carmood/carmood.toml /var/lib/carmood/driver.json /opt/carmood/vosk-model/a /opt/carmood/share/b"
    machine(f"""
        for file in {data}; do echo "# $file" | install -D /dev/stdin $file; done
        sed -e s,/current,, -e /XDG_STATE_HOME/d {ROOT}/systemd/carmood.service > /etc/systemd/system/carmood.service
        head -1 {ROOT}/systemd/carmood.sysusers | systemd-sysusers -
        ln -s /opt/carmood/bin/carmood /usr/local/bin
        systemctl daemon-reload; systemctl enable --now carmood
    """)
    assert running(machine) == "old"
    machine(stand_in("second"))
    machine("systemctl enable --now carmood-can")
    assert running(machine) == "second"
    assert "0.1.0 would listen" in machine("touch /var/lib/carmood/off; carmood-rollback", check=False)
    assert running(machine) == "second"
    machine("rm /var/lib/carmood/off; carmood-rollback")
    assert (running(machine), show(machine, "ActiveState", "carmood-can")) == ("old", "inactive")
    machine("carmood-rollback")
    assert running(machine) == "second"
    machine("systemctl start carmood-can")
    machine(stand_in("third"))
    assert running(machine) == "third"
    bridge = machine(f"cat /proc/{show(machine, 'MainPID', 'carmood-can')}/cmdline")
    assert bridge.startswith(machine("readlink /opt/carmood/current").strip())
    assert machine("ls /opt/carmood").split() == ["current", "releases", "share", "vosk-model"]
    assert len(machine("ls /opt/carmood/releases").split()) == 2
    assert machine(f"cat {data}").split()[1::2] == data.split()


def test_a_failed_or_interrupted_upgrade_leaves_the_old_release_running(machine, stand_in, tmp_path):
    borrow(machine)
    machine(first := stand_in("first"))
    assert "no earlier release" in machine("carmood-rollback", check=False)
    process = show(machine, "MainPID")
    (tmp_path / "first one" / "models" / "vosk-model-small-en-us-0.15" / "final.mdl").write_text("flipped")
    assert "the package is damaged" in machine(first, check=False)
    machine(stand_in("killed", "import os; os.kill(os.getppid(), 9)"), check=False)
    assert "failed its check" in machine(stand_in("deaf", "raise SystemExit(1)"), check=False)
    assert (running(machine), show(machine, "MainPID")) == ("first", process)

    assert "is in use again" in machine(stand_in("crashing"), check=False)
    assert running(machine) == "first"
    interrupt = "timeout 120 sh -c 'until grep -q hanging /run/carmood.log; do sleep 0.05; done'; kill $!; wait $!"
    assert "interrupted, so" in machine(f"{stand_in('hanging')} & {interrupt}", check=False)
    assert running(machine) == "first"
    assert len(machine("ls /opt/carmood/releases").split()) == 1


def test_the_installed_service_gets_ready_hears_words_keeps_a_hold_when_restarted_and_stops(
    machine, microphone, talk, vosk_model, tmp_path
):
    # The machine has no network and no sound card: it borrows this Python's packages and the virtual microphone.
    microphone.unplug()
    microphone.folder.chmod(0o755)
    borrow(machine, microphone.folder, more=f"Environment=ALSA_CONFIG_PATH={microphone.env['ALSA_CONFIG_PATH']}")
    config = (ROOT / "configs" / "carmood.toml").read_text().replace('# device = "USB Audio"', 'device = "carmic"')
    machine("install -D -m 644 /dev/stdin /etc/carmood/carmood.toml", input=config)
    borrowed = make_wheel(tmp_path, "borrowed", {"borrowed.pth": sysconfig.get_path("purelib")})
    install = make_package(tmp_path / "package", [own_wheel(tmp_path), borrowed], vosk_model)
    machine("echo 'chanel = 1' > /etc/carmood/can.toml")
    assert "did you mean `channel`" in machine(install, check=False)
    machine(f"rm /etc/carmood/can.toml; {install}")

    def await_message(topic, pattern):
        return json.loads(machine(f"timeout 60 carmood listen --json {topic} 2>/dev/null | grep -m1 '{pattern}'"))

    assert machine("systemd-analyze verify --recursive-errors=no /etc/systemd/system/carmood*.service") == ""
    assert show(machine, "ActiveState") == "active"
    assert machine(f"stat -c %U /proc/{show(machine, 'MainPID')}").strip() == "carmood"
    assert machine("stat -c '%a %G' /run/carmood /run/carmood/bus").split() == ["750", "carmood", "660", "carmood"]
    compiled = set(machine("cd /opt/carmood/current/kernels; find -type f").split())
    assert compiled and compiled <= set(machine("cd /var/cache/carmood; find -type f -user carmood").split())
    first = await_message("health", '"microphone":"absent"')
    microphone.plug()
    microphone.play(talk)
    await_message("estimate", '"words":"heard"')
    assert show(machine, "NRestarts") == "0"

    assert re.search(r"open files +16384", machine(f"cat /proc/{show(machine, 'MainPID')}/limits"))

    machine('echo \'interface = "virtual"\nhold.call.signal = "CallActive"\' > /etc/carmood/can.toml')
    machine("systemctl enable --now carmood-can")
    machine("carmood ctl hold --seconds 600 --name call")
    machine(f"kill -STOP {show(machine, 'MainPID')}")
    assert await_message("health", '"microphone":"ok"')["run"] != first["run"]
    assert show(machine, "NRestarts") == "1"
    assert await_message("state", "status")["status"] == "held"
    assert (show(machine, "NRestarts", "carmood-can"), show(machine, "ActiveState", "carmood-can")) == ("0", "active")
    assert machine(f"stat -c %U:%G /proc/{show(machine, 'MainPID', 'carmood-can')}").strip() == "carmood-can:carmood"
    assert machine("cat /run/carmood-can.log") == "carmood: ready: sending CarmoodState on can0\n"

    libraries = " ".join(f"{sysconfig.get_path('purelib')}/{name}" for name in ("zmq", "msgspec"))
    own_python = f"PYTHONPATH=/opt/carmood/current/clients:/run/own {PYTHON} -SP"
    machine(f"mkdir /run/own; ln -s {libraries} /run/own; {own_python} -c 'import carmood.client as c; c.off()'")
    assert machine("stat -c %U /var/lib/carmood/off").strip() == "carmood"

    machine("systemctl stop carmood")
    assert (show(machine, "Result"), show(machine, "ExecMainStatus")) == ("success", "0")
    assert len(machine("cat /run/carmood.log").splitlines()) < 15
