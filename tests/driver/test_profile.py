import errno
import json
import os

import numpy as np
import pytest
from msgspec.structs import replace

from carmood.bundle import Bundle
from carmood.driver.profile import Known, Profile
from carmood.events import Gap, Reset
from carmood.monitor import Monitor
from carmood.speakers.voices import Voiceprint


@pytest.fixture(scope="module")
def known(bundle, speech):
    monitor = Monitor(bundle)
    monitor.push(speech[: 11 * 16000])
    assert monitor.known.habit.weight
    return monitor.known


def opened(path, bundle):
    profile = Profile(path, bundle)
    profile.load()
    return profile


def heavier(known):
    return replace(known, habit=replace(known.habit, weight=known.habit.weight + 1))


@pytest.fixture
def stored(tmp_path, bundle, known):
    path = tmp_path / "drivers" / "ada.json"
    opened(path, bundle).save(known)
    return path


def test_a_profile_restores_what_was_known_and_is_its_owner_s_alone(stored, bundle, known):
    assert Profile(stored, bundle).load() == known
    assert stored.stat().st_mode & 0o777 == 0o600 and list(stored.parent.iterdir()) == [stored]


def test_without_enrolment_or_place_no_voiceprint_is_stored(stored):
    assert json.loads(stored.read_text()).keys() == {"format", "bundle", "habit"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda content: '{"format": 2}', "format 2"),
        (lambda content: content[:30], "damaged"),
        (lambda content: "", "damaged"),
        (lambda content: content[:-2] + ',"x":' + "[" * 100_000, "damaged"),
        (lambda content: json.dumps(json.loads(content) | {"habit": {"weight": 1, "mean": [1]}}), "damaged"),
    ],
)
def test_a_newer_or_damaged_profile_is_kept_but_not_used(stored, bundle, known, change, named):
    stored.write_text(content := change(stored.read_text()))
    profile = Profile(stored, bundle)
    assert profile.load() is None
    profile.save(known)
    assert named in profile.problem and stored.read_text() == content


def test_after_an_upgrade_the_old_profile_stays_whole_and_a_new_one_grows_beside_it(stored, bundle, known):
    content, newer = stored.read_bytes(), Bundle(replace(bundle.manifest, name="a/newer"), bundle.parts)
    profile = Profile(stored, newer)
    assert profile.load() == Known()
    profile.save(heavier(known))
    assert profile.problem is None and stored.read_bytes() == content and len(list(stored.parent.iterdir())) == 2
    assert (Profile(stored, newer).load(), Profile(stored, bundle).load()) == (heavier(known), known)


def test_an_enrolment_holds_for_every_bundle_that_the_profile_is_used_with(tmp_path, bundle, known):
    path, adapted = tmp_path / "ada.json", Bundle(replace(bundle.manifest, name="adapted"), bundle.parts)
    ada, bob = (Known(known.habit, Voiceprint(np.full(128, each, np.float32), 20.0), True) for each in (0.25, 0.5))
    opened(path, bundle).save(ada, enrolled=True)
    opened(path, adapted).save(heavier(Profile(path, bundle).load()))
    for enrolling, other, driver in (bundle, adapted, bob), (adapted, bundle, ada):
        opened(path, enrolling).save(driver, enrolled=True)
        found = Profile(path, other).load()
        assert found.enrolled and found.voiceprint.mean[0] == driver.voiceprint.mean[0] and not found.habit.weight


def test_a_file_put_there_during_the_drive_is_not_overwritten(tmp_path, bundle, known):
    profile = opened(tmp_path / "ada.json", bundle)
    profile.path.write_text("notes")
    profile.save(known)
    assert profile.path.read_text() == "notes"


def finals(messages):
    return np.array([list(each.probabilities.values()) for each in messages if getattr(each, "final", False)])


def test_a_reset_keeps_the_first_driver_and_stores_nothing_of_the_next(bundle, known, speech):
    monitor = Monitor(bundle, known=known)
    for _ in range(2):
        monitor.handle(Reset())
        monitor.push(speech[: 8 * 16000])
    assert monitor.known == known


@pytest.mark.parametrize("profiled", [True, False])
def test_a_long_gap_begins_as_a_restart_would(bundle, known, speech, profiled):
    talk, start = speech[: 5 * 16000], known if profiled else None
    monitor = Monitor(bundle, known=start)
    monitor.handle(Reset())
    monitor.push(talk)
    monitor.handle(Gap(200.0, "suspend"))
    np.testing.assert_array_equal(finals(monitor.push(talk)), finals(Monitor(bundle, known=start).push(talk)))
    assert not np.array_equal(*(finals(Monitor(bundle, known=each).push(talk)) for each in (known, None)))


def test_a_write_that_fails_leaves_the_old_profile_and_is_tried_again(stored, bundle, known, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    content, profile = stored.read_bytes(), opened(stored, bundle)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        profile.save(heavier(known))
    assert "No space" in profile.problem and stored.read_bytes() == content
    assert list(stored.parent.iterdir()) == [stored]
    profile.save(heavier(known))
    assert profile.problem is None and stored.read_bytes() != content
