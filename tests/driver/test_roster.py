import os
import shutil
from pathlib import Path

import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.cli import main
from carmood.config import Config, DriverSettings, RecordSettings, WordsSettings
from carmood.driver import roster
from carmood.errors import CarmoodError
from carmood.events import Enrol, Forget, Gap, Off, Reset
from carmood.recording.reader import Recording
from tests.needs import need

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    driver = DriverSettings(profile=tmp_path / "driver.json", profiles=tmp_path / "drivers")
    return Config(words=WordsSettings(enabled=False), driver=driver)


@pytest.fixture
def talk(speech):
    return speech[: 6 * 16000]


def test_every_name_has_its_own_file_inside_the_folder(config):
    names = ["Ada", "ada", "Ada.x", "..", "../a", "/etc/passwd", "a/b", "a%2Fb", ".", "\0", "李" * 200, "李" * 199]
    paths = {roster.profile_path(config.driver, name) for name in names}
    assert len(paths) == len(names) and config.driver.profiles / "Ada.json" in paths
    assert all(path.resolve().parent == config.driver.profiles and len(path.name) < 150 for path in paths)


def test_each_driver_comes_back_to_their_own_profile_and_keeps_it_through_a_reset(config, talk):
    with Analyser(config) as analyser:
        blank = analyser.monitor.known
        analyser.choose_driver("Zoë")
        analyser.push(talk)
        analyser.handle(Reset())
        learnt = analyser.monitor.known
        assert analyser.choose_driver(" Zoe\u0308 ") == []
        analyser.choose_driver("Bob")
        assert analyser.monitor.known == blank != learnt
        analyser.choose_driver("Zoë")
        assert analyser.monitor.known.habit == learnt.habit
    assert [each.name for each in config.driver.profiles.iterdir()] == ["Zo%C3%AB.json"]
    assert not config.driver.profile.exists()


def test_forgetting_erases_the_files_of_every_bundle_and_release_and_no_others(config, tmp_path, talk):
    old, newer = (FORMATS / "1/default_profile.json").read_bytes(), (FORMATS / "2/profile.json").read_bytes()
    own = {"driver.json": old, "driver.default-21079a182400.json": newer, "driver.mine-0123456789ab.json": newer[:999]}
    own |= {".driver.json.k3_x9qz1": old, ".carmood-0123456789abcdef/new": newer}
    others = {"driver.smith.json": old, "driver2.json": old, "drivers/Ada.json": newer, "drivers/notes.json": b"{}"}
    for name, content in (own | others).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)

    def left():
        return {str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*") if each.is_file()}

    with Analyser(config) as analyser:
        analyser.push(talk)
        analyser.forget()
        analyser.push(talk)
    assert left() == others.keys()
    with Analyser(config) as analyser:
        assert analyser.forget(Forget(name="Bob")) == ([], set())
        analyser.forget(Forget(all=True))
    assert left() == others.keys() - {"drivers/Ada.json"}


def test_recordings_go_only_when_asked_and_only_the_drivers_own(config, tmp_path):
    folder = Path(shutil.copytree(FORMATS / "2/without_audio", tmp_path / "drives"))
    (folder / "holiday.mcap").write_text("someone else's")
    with Analyser(Config(words=config.words, record=RecordSettings(folder=folder)), record=False) as analyser:
        for name in ("Ada", "Bob"):
            analyser.choose_driver(name)
            analyser.record(True)
        next(folder.glob("000003-*")).rename(folder / "kept.mcap")
        assert analyser.forget(Forget(name="Ada"))[1] == set()
        assert analyser.forget(Forget(name="Ada", recordings=True))[1] == {folder / "kept.mcap"}
        assert Recording(analyser.recording).header.driver == "Bob"
        assert len(analyser.forget(Forget(all=True, recordings=True))[1]) == 3 and not analyser.recording
    assert [each.name for each in folder.iterdir()] == ["holiday.mcap"]


def test_a_profile_that_is_deleted_or_has_another_writer_is_not_written(config, talk):
    with Analyser(config) as first:
        with Analyser(config) as second:
            second.push(talk)
            assert "in use by another" in second.profile.problem
        assert not config.driver.profile.exists()
        first.push(talk)
    with Analyser(config) as analyser:
        config.driver.profile.unlink()
        analyser.push(talk)
    assert not config.driver.profile.exists()


def test_what_root_enrols_belongs_to_the_folders_owner(config, tmp_path, speech):
    need(os.geteuid() == 0, "it needs root")
    (tmp_path / "service").mkdir()
    os.chown(tmp_path / "service", 1234, 1235)
    (tmp_path / "car.toml").write_text('[driver]\nprofiles = "service/drivers"\n')
    soundfile.write(tmp_path / "talk.wav", speech[: 20 * 16000], 16000)
    assert main(["enrol", str(tmp_path / "talk.wav"), "--config", str(tmp_path / "car.toml"), "--driver", "Ada"]) == 0
    made = {each.name: each.stat() for each in (tmp_path / "service").rglob("*")}
    owners = {name: (each.st_uid, each.st_gid, each.st_mode & 0o777) for name, each in made.items()}
    assert owners == {"drivers": (1234, 1235, 0o700), "Ada.json": (1234, 1235, 0o600)}


def test_an_enrolment_goes_on_through_a_reset_and_fails_without_speech_or_when_switched_off(config, talk):
    with Analyser(config) as analyser:
        analyser.handle(Enrol(100))
        analyser.push(talk)
        analyser.handle(Reset())
        enrolment = analyser.monitor.enrolment
        assert (enrolment.status, enrolment.wanted_s) == ("listening", 100) and 2 < enrolment.heard_s < 6
        for end in (Gap(121), Off()):
            analyser.handle(Enrol())
            analyser.handle(end)
            assert analyser.monitor.enrolment.status == "failed"


def test_the_number_of_profiles_is_bounded(config, monkeypatch):
    monkeypatch.setattr(roster, "MAX_FILES", 1)
    config.driver.profiles.mkdir()
    (config.driver.profiles / "Ada.json").touch()
    assert roster.profile_path(config.driver, "Ada")
    with pytest.raises(CarmoodError, match="the limit"):
        roster.profile_path(config.driver, "Bob")
