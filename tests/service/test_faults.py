"""Faults of the microphone, the recogniser and the date, against the real process. test_loop.py has their timing."""

import subprocess
import time
from pathlib import Path

import pytest

from carmood.client import Missed, Restarted
from carmood.messages import Estimate, Health, State
from carmood.plumbing.clock import boottime
from tests.needs import need
from tools.rigs.virtual_microphone import VirtualMicrophone


def test_the_default_microphone_is_waited_for_and_no_other_takes_its_place(live, microphone):
    def plug():
        microphone.plug()
        microphone.hum()

    with VirtualMicrophone() as other:
        inputs = f"pcm.other {other.pcm}\npcm.default {microphone.pcm}\npcm.sysdefault {other.pcm}\n"
        (microphone.folder / "alsa.conf").write_text(inputs)
        microphone.unplug()
        with live("--no-words", "--device", "default") as daemon:
            daemon.expect(Health, microphone="absent", level_db=None)
            plug()
            daemon.expect(Health, lambda health: health.level_db, microphone="ok")

            microphone.unplug()
            gone = daemon.expect(Health, microphone="absent")
            assert daemon.expect(Health, lambda health: health.t > gone.t + 1).microphone == "absent"
            plug()
            daemon.expect(Health, lambda health: health.level_db, microphone="ok")

            microphone.freeze()
            daemon.expect(State, status="no_microphone")
            assert daemon.stop() == 0, "a frozen device must not hold up the stop"
            daemon.expect(State, status="stopping")
    assert "there is no default microphone" in daemon.log
    assert "listening to 'other'" not in daemon.log


def test_estimates_go_on_without_the_recogniser_and_it_comes_back(live, microphone, talk, vosk_model):
    with live("--vosk-model", vosk_model) as daemon:
        daemon.expect(Health, microphone="ok", recogniser="ok")
        microphone.play(talk)
        (hung,) = daemon.family()[1:]
        hung.suspend()
        assert "words" not in daemon.expect(Estimate, final=True, words="late").experts
        daemon.expect(Health, lambda health: "words" in health.degraded)
        daemon.expect(Estimate, lambda _: not hung.is_running(), words="heard", within_s=100)

        (orphan,) = daemon.family()[1:]
        daemon.process.kill()
        while orphan.is_running() and orphan.status() != "zombie":
            time.sleep(0.05)


def test_setting_the_date_changes_nothing(live, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    need(library, "libfaketime is not installed")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    faked = ["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={offset}"]
    faked += ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    with live("--no-words", under=faked) as daemon:
        before = daemon.expect(Health, microphone="ok")
        for days in (+3000, -3000):
            (tmp_path / "next").write_text(f"{days:+}d")
            (tmp_path / "next").replace(offset)
            date = int(subprocess.check_output([*faked, "date", "+%s"]))
            assert date - time.time() == pytest.approx(days * 86400, abs=600)
            jumped = boottime()
            after = daemon.expect(Health, lambda health, since=jumped: health.sent > since + 0.5, microphone="ok")
    assert after.t - before.t == pytest.approx(after.sent - before.sent, abs=60)
    assert after.sent < boottime()
    assert not any(isinstance(item, Missed | Restarted) for item in daemon.heard)
