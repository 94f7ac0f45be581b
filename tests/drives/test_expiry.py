"""`keep_days`, on clocks that cannot be trusted."""

import os
import time
from types import SimpleNamespace

import pytest

from carmood.analyser import Analyser
from carmood.cli.options import recording_into
from carmood.config import Config, RecordSettings, WordsSettings
from carmood.recording import folder
from carmood.recording.folder import DAY_S, SWEEP_S, Expiry

TODAY = 1_800_000_000


def store(path, *dates):
    for number, date in enumerate(dates, 1):
        (file := path / f"{number:06}-20270101T000000Z.mcap").touch()
        os.utime(file, (date, date))


def numbers(path):
    return [number for number, _ in folder.numbered(path)]


@pytest.fixture
def sweeps(tmp_path, monkeypatch):
    """Boot, sweep once at each of these dates, and give the numbers of the files that are left."""

    def sweeps(*dates):
        expiry = Expiry(tmp_path, 30)
        for count, date in enumerate(dates):
            monkeypatch.setattr(folder, "boottime", lambda count=count: 20 + count * SWEEP_S)
            monkeypatch.setattr(folder, "time", SimpleNamespace(time=lambda date=date: date))
            expiry.sweep()
        return numbers(tmp_path)

    return sweeps


def test_old_recordings_go_at_the_start_and_only_in_the_configs_own_folder(tmp_path):
    store(tmp_path, *(time.time() - days * DAY_S for days in (400, 31, 29)))
    (tmp_path / "renamed.mcap").touch()
    os.utime(tmp_path / "renamed.mcap", (TODAY / 2, TODAY / 2))
    config = Config(words=WordsSettings(enabled=False), record=RecordSettings(folder=tmp_path, keep_days=30))
    Analyser(config).close()
    assert numbers(tmp_path) == [3, 4] and (tmp_path / "renamed.mcap").exists()
    assert recording_into(config, tmp_path / "archive").record.keep_days is None


def test_a_file_from_1970_gets_its_full_days_once_the_clock_is_set(tmp_path, sweeps, caplog):
    store(tmp_path, TODAY - 10 * DAY_S, 500)
    assert sweeps(20) == [1, 2] and "not set" in caplog.text
    assert sweeps(20, TODAY, TODAY + SWEEP_S) == [1, 2]
    assert sweeps(TODAY + 29 * DAY_S) == [2]
    assert sweeps(TODAY + 31 * DAY_S) == []


def test_a_passing_jump_or_one_of_many_years_deletes_nothing(tmp_path, sweeps):
    store(tmp_path, TODAY - DAY_S)
    assert sweeps(TODAY, TODAY + 90 * DAY_S, TODAY + 2 * SWEEP_S) == [1]
    assert sweeps(TODAY + 7168 * DAY_S, TODAY + 7168 * DAY_S + SWEEP_S) == [1]
    assert sweeps(TODAY) == [1]
    assert sweeps(TODAY, TODAY + 90 * DAY_S, TODAY + 90 * DAY_S + SWEEP_S) == []


def test_a_file_is_no_older_than_the_one_before_it(tmp_path, sweeps):
    store(tmp_path, TODAY - 40 * DAY_S, TODAY - DAY_S, TODAY - 200 * DAY_S)
    assert sweeps(TODAY) == [2, 3]
