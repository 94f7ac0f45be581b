import errno
import json
import os

import numpy as np
import pytest

from carmood.driver.profile import Profile


@pytest.fixture
def drive(toy_bundle, utterances):
    def load_and_learn(path):
        profile = Profile(path, toy_bundle)
        baseline = profile.load()
        for voice in utterances(20, anger=2):
            baseline.learn(voice, 3.0)
        return profile, baseline

    return load_and_learn


@pytest.fixture
def stored(tmp_path, drive):
    path = tmp_path / "drivers" / "ada.json"
    profile, baseline = drive(path)
    profile.save(baseline)
    return path


def test_a_profile_restores_the_baseline_and_is_its_owner_s_alone(stored, drive, toy_bundle, utterances):
    profile, baseline = drive(stored)
    profile.save(baseline)
    voice = utterances(1)[0]
    assert np.array_equal(Profile(stored, toy_bundle).load().correct(voice), baseline.correct(voice))
    assert stored.stat().st_mode & 0o777 == 0o600 and list(stored.parent.iterdir()) == [stored]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda content: json.dumps(json.loads(content) | {"bundle": "other-1"}), "other-1"),
        (lambda content: '{"format": 2}', "format 2"),
        (lambda content: content[:30], "damaged"),
        (lambda content: "", "damaged"),
        (lambda content: json.dumps(json.loads(content) | {"habit": {"weight": 1, "mean": [1]}}), "damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_profile_is_kept_but_not_used(stored, drive, toy_bundle, change, named):
    stored.write_text(content := change(stored.read_text()))
    assert Profile(stored, toy_bundle).load().first_habit.weight == 0
    profile, baseline = drive(stored)
    profile.save(baseline)
    assert named in profile.problem and stored.read_text() == content


def test_a_file_put_there_during_the_drive_is_not_overwritten(tmp_path, drive):
    profile, baseline = drive(tmp_path / "ada.json")
    profile.path.write_text("notes")
    profile.save(baseline)
    assert profile.path.read_text() == "notes"


def test_a_reset_keeps_the_first_driver_and_stores_nothing_of_the_next(stored, drive, toy_bundle, utterances):
    profile, baseline = drive(stored)
    learnt = baseline.first_habit
    for _ in range(2):
        baseline.reset()
        for voice in utterances(20, sadness=2):
            baseline.learn(voice, 3.0)
    profile.save(baseline)
    assert Profile(stored, toy_bundle).load().first_habit == learnt


def test_a_long_gap_returns_to_the_profile_as_a_restart_would(stored, drive, utterances):
    _, baseline = drive(stored)
    voice = utterances(1)[0]
    before = baseline.correct(voice)
    baseline.reset()
    baseline.wake()
    assert np.array_equal(baseline.correct(voice), before)


def test_a_write_that_fails_leaves_the_old_profile_and_is_tried_again(stored, drive, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    content = stored.read_bytes()
    profile, baseline = drive(stored)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        profile.save(baseline)
    assert "No space" in profile.problem and stored.read_bytes() == content
    assert list(stored.parent.iterdir()) == [stored]
    profile.save(baseline)
    assert profile.problem is None and stored.read_bytes() != content
