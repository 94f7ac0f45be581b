"""A full disk, a power cut and bad bundles, against the real process."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from carmood.analyser import Analyser
from carmood.bundle import FORMAT, SHIPPED
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.messages import Estimate, Health, Message
from tests.needs import need
from tests.service.namespaces import need_namespaces
from tools.rigs.live_daemon import CARMOOD


@pytest.fixture
def profile(tmp_path, talk):
    """The profile of an earlier drive."""
    path = tmp_path / "kept" / "driver.json"
    config = Config(words=WordsSettings(enabled=False), driver=DriverSettings(profile=path, alerts=()))
    with Analyser(config) as analyser:
        analyser.push(talk[: 30 * 16000])
    return path


@pytest.fixture
def learning(tmp_path):
    """Options under which the baseline learns from any talk."""
    (tmp_path / "calm.toml").write_text("[driver]\nalerts = []\n")
    return ["--no-words", "--config", tmp_path / "calm.toml"]


def hear_some_talk(daemon, microphone, talk):
    daemon.expect(Health, microphone="ok")
    microphone.play(talk)
    daemon.expect(Estimate, final=True)


def test_a_power_cut_while_the_profile_is_written_leaves_the_old_one(live, microphone, talk, profile, learning):
    need(shutil.which("strace"), "strace is not installed")
    old = profile.read_bytes()
    cut = ["strace", "-o", "/dev/null", "-e", "trace=fsync", "-e", "inject=fsync:signal=KILL"]
    with live(*learning, "--profile", profile, under=cut) as daemon:
        hear_some_talk(daemon, microphone, talk)
        daemon.family()[1].terminate()
        assert daemon.process.wait(30) == -9
    assert profile.read_bytes() == old


def test_a_full_disk_stops_the_recording_but_not_the_monitor_and_costs_no_profile(
    live, microphone, talk, profile, learning, tmp_path
):
    need_namespaces()
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=60m small "$0" && cp "$1" "$0" && echo mounted && exec cat'
    command = ["unshare", "--mount", "sh", "-c", mount, disk, profile]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        seen = Path(f"/proc/{holder.pid}/root{disk}")
        options = ["--profile", disk / profile.name, "--record", disk / "drives"]
        inside = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        with (
            Path("/dev/full").open("wb") as full,
            live(*learning, *options, "--json", under=inside, stdout=full) as daemon,
        ):
            hear_some_talk(daemon, microphone, talk)
            daemon.expect(Health, recording=True)
            with pytest.raises(OSError, match="No space left"):
                (seen / "another program's").write_bytes(bytes(64_000_000))
            assert "recording" in daemon.expect(Health, recording=False).degraded
            daemon.expect(Estimate, final=True)
            assert daemon.stop() == 0
        assert (seen / profile.name).read_bytes() == profile.read_bytes()
        (recording,) = (seen / "drives").glob("*.mcap")
        replay = subprocess.run([*CARMOOD, "replay", "--no-words", "--json", recording], capture_output=True)
    assert b'"final":true' in replay.stdout
    assert daemon.log.count("No space left") == 3, "once each for the output, the recording and the profile"
    assert "Traceback" not in daemon.log


def damage(folder):
    weights = next(folder.glob("*.npz"))
    weights.write_bytes(weights.read_bytes()[:-10])


def renew(folder):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))


@pytest.mark.parametrize(("change", "advice"), [(damage, "copy the bundle again"), (renew, "upgrade carmood")])
def test_a_bad_bundle_is_refused_before_anything_is_published_or_stored(live, tmp_path, change, advice):
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    change(folder)
    (tmp_path / "driver.json").write_text("the profile of another bundle")
    stored = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with live("--bundle", folder, "--profile", tmp_path / "driver.json") as daemon:
        assert daemon.process.wait(60) == 2
        assert not isinstance(daemon.subscriber.receive(0), Message)
    assert len(daemon.log.splitlines()) == 1
    assert advice in daemon.log
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == stored
