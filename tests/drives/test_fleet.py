import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import soundfile
from distributed import LocalCluster

from carmood.config import Config, WordsSettings
from carmood.drives.parallel import Task, replay_task
from carmood.drives.player import ReplayOptions
from carmood.drives.trips import Trip
from tests.drives.processes import started


@pytest.fixture
def fleet(tmp_path, short):
    folder = tmp_path / "fleet"
    for name, seconds in [("car 1/monday.wav", 16), ("car 1/tuesday.flac", 1), ("car 2/monday.wav", 13)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, short[: seconds * 16000], 16000)
    (folder / "car 1" / "broken.wav").write_text("no audio here")
    (folder / "car 1" / "._monday.wav").write_text("a Mac's resource fork")
    (folder / "notes.txt").write_text("no drive")
    return folder


def test_a_folder_is_summed_up_and_resumed_and_a_cluster_agrees(carmood, fleet, angry, tmp_path, monkeypatch):
    options = ["replay", "--no-words", "--json", "--bundle", angry, fleet]
    ran = carmood(*options, "--jobs=2")
    broken, monday, tuesday, other, total = ran.rows
    assert ran.status == 2 and "not audio" in broken["error"]
    assert [(len(row["alerts"]), row["seconds"]) for row in (monday, tuesday, other)] == [(2, 16), (0, 1), (2, 13)]
    assert total["total"]["alerts_per_hour"]["anger"] == 2 / (30 / 3600)

    soundfile.write(fleet / "car 1" / "broken.wav", [0.0] * 16000, 16000)
    resumed = carmood(*options)
    assert resumed.status == 0 and "3 of 4 drives were replayed earlier" in resumed.err
    assert resumed.rows[1:4] == ran.rows[1:4]

    (fleet / "car 1" / "broken.wav").write_text("no audio here")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another cache"))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        monkeypatch.chdir(angry.parent)
        clustered = carmood(*options, "--bundle", angry.name, "--cluster", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 4
    assert clustered.rows == ran.rows


def test_other_settings_or_audio_are_not_taken_from_an_earlier_run(carmood, wav, angry, short):
    options = ["replay", "--no-words", "--json", wav.parent]
    first = carmood(*options)
    assert "earlier" not in carmood(*options, "--bundle", angry).err
    soundfile.write(wav, short[:16000], 16000)
    assert (first.rows[0]["seconds"], carmood(*options, "--bundle", angry).rows[0]["seconds"]) == (16, 1)


def test_a_worker_with_other_models_gives_no_result(wav):
    (result,) = replay_task(
        Task(ReplayOptions(Config(words=WordsSettings(enabled=False))), "a Vosk model", Trip([wav], [0.0]))
    )
    assert "its worker has" in result and "Vosk model None" in result


def workers_reading(replay, path):
    """Wait for the replay to start on a drive."""
    while replay.poll() is None:
        for child in psutil.Process(replay.pid).children():
            with suppress(psutil.Error):
                if str(path) in [file.path for file in child.open_files()]:
                    return child
        time.sleep(0.05)
    pytest.fail(f"no worker opened {path}")


def test_a_worker_that_dies_costs_one_drive_and_ctrl_c_leaves_none(wav, tmp_path):
    endless = [tmp_path / "a.wav", tmp_path / "z.wav"]
    for path in endless:
        with path.open("wb") as file:
            file.write(wav.read_bytes()[:44])
            file.truncate(100 * 3600 * 32000)
    command = [sys.executable, "-m", "carmood", "replay", "--no-words", "--jobs=1", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with started(command, **pipes) as replay:
        workers_reading(replay, endless[0]).kill()
        worker = workers_reading(replay, endless[1])
        os.killpg(replay.pid, signal.SIGINT)
        out, err = replay.communicate()
        assert not worker.is_running()
    assert replay.returncode == 130 and "Traceback" not in err
    assert "a.wav: its worker died" in err and "drive.wav: 0:16.0" in out
    assert len(list((tmp_path / "cache").rglob("*.json"))) == 1


def test_an_address_that_is_no_scheduler_is_a_clear_error(carmood, wav):
    ran = carmood("replay", "--no-words", wav, "--cluster", "nonsense://127.0.0.1")
    assert ran.status == 2 and "cannot reach the Dask scheduler" in ran.err
