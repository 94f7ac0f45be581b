"""Faults of the microphone, the recogniser, the clock and the processor, against the real process."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from carmood.client import Missed, Restarted, Silent
from carmood.messages import Alert, Estimate, Health, State
from carmood.plumbing.clock import boottime
from carmood.sources.microphone import RING_S
from tests.needs import need
from tools.rigs.cpu_limit import CpuLimit
from tools.rigs.live_daemon import LiveDaemon


def hearing(state):
    return state.status != "no_microphone"


def test_every_microphone_fault_shows_within_2_s_and_passes_within_5_s(microphone, talk, jumpy):
    def plug():
        microphone.plug()
        microphone.play(talk)

    faults = {
        "absent": (microphone.unplug, plug),
        "stalled": (microphone.freeze, microphone.thaw),
        "silent": (microphone.hush, lambda: microphone.play(talk)),
    }
    microphone.unplug()
    with LiveDaemon(microphone, "--no-words", "--config", jumpy) as daemon:
        first = daemon.expect(Health)
        assert daemon.expect(State, status="no_microphone", valid=False).sent < first.sent + 2
        daemon.expect(Health, microphone="absent", level_db=None)
        plug()
        mended = boottime()
        assert daemon.expect(State, hearing).sent < mended + 5

        for status, (damage, mend) in faults.items():
            daemon.expect(State, lambda state: state.alerts, valid=True)
            damage()
            damaged = boottime()
            daemon.expect(Alert, ended="fault")
            deaf = daemon.expect(State, status="no_microphone", valid=False, emotion=None, alerts=[])
            assert deaf.sent < damaged + 2, status
            assert "microphone" in daemon.expect(Health, microphone=status).degraded
            mend()
            mended = boottime()
            back = daemon.expect(State, hearing)
            assert back.sent < mended + 5, status
            assert back.t - deaf.t == pytest.approx(back.sent - deaf.sent, abs=1), "stream time keeps to the clock"

        microphone.freeze()
        daemon.expect(Health, microphone="stalled")
        assert daemon.stop() == 0, "a frozen device must not hold up the stop"
        daemon.expect(State, status="stopping")
    assert "there is no microphone 'carmic'" in daemon.log


def test_after_a_suspend_neither_old_evidence_nor_old_audio_is_fresh(microphone, talk, jumpy, tmp_path):
    config = tmp_path / "forgetful.toml"
    config.write_text(jumpy.read_text().replace("[driver]\n", "[driver]\nstale_s = 3\n"))
    with LiveDaemon(microphone, "--no-words", "--config", config) as daemon:
        daemon.expect(Health, microphone="ok")
        microphone.play(talk)
        before = daemon.expect(State, lambda state: state.alerts, valid=True)
        daemon.process.send_signal(signal.SIGSTOP)
        daemon.expect(Silent)
        assert daemon.subscriber.state is None
        # The sound server keeps the talk that the stopped process has not read.
        time.sleep(1.5)
        microphone.hush()
        microphone.hum()
        time.sleep(0.5)
        daemon.heard.clear()
        resumed = boottime()
        daemon.process.send_signal(signal.SIGCONT)
        after = daemon.expect(State, lambda state: state.sent > resumed + 2, status="stale")
    states = [item for item in daemon.heard if isinstance(item, State)]
    assert not any(state.valid or state.alerts for state in states)
    assert {item.ended for item in daemon.heard if isinstance(item, Alert)} == {"expired"}
    assert not any(isinstance(item, Estimate) and item.end > before.t + 1 for item in daemon.heard)
    assert after.t - before.t == pytest.approx(after.sent - before.sent, abs=1)


def test_estimates_go_on_without_the_recogniser_and_it_comes_back(microphone, talk, vosk_model):
    with LiveDaemon(microphone, "--vosk-model", vosk_model) as daemon:
        daemon.expect(Health, microphone="ok", recogniser="ok")
        microphone.play(talk)
        daemon.expect(Estimate, words="pending")
        (hung,) = daemon.family()[1:]
        hung.suspend()
        assert "words" not in daemon.expect(Estimate, final=True, words="late").experts
        daemon.expect(Health, lambda health: "words" in health.degraded)
        daemon.expect(Health, lambda _: not hung.is_running(), recogniser="ok")
        (killed,) = daemon.family()[1:]
        killed.kill()
        daemon.expect(Estimate, final=True)
        daemon.expect(Estimate, lambda _: not killed.is_running(), words="heard", within_s=100)
        assert daemon.expect(Health).samples_lost == 0

        (orphan,) = daemon.family()[1:]
        daemon.process.kill()
        with LiveDaemon(microphone, "--no-words") as successor:
            assert Restarted(successor.expect(State).run) in daemon.subscriber
        assert not orphan.is_running() or orphan.status() == "zombie"


def test_setting_the_date_changes_nothing(microphone, talk, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    need(library, "libfaketime is not installed")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    faked = ["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={offset}"]
    faked += ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    with LiveDaemon(microphone, "--no-words", under=faked) as daemon:
        daemon.expect(Health, microphone="ok")
        microphone.play(talk)
        before = daemon.expect(State, valid=True)
        daemon.heard.clear()
        for days in (+3000, -3000):
            (tmp_path / "next").write_text(f"{days:+}d")
            (tmp_path / "next").replace(offset)
            date = int(subprocess.check_output([*faked, "date", "+%s"]))
            assert date - time.time() == pytest.approx(days * 86400, abs=60)
            jumped = boottime()
            after = daemon.expect(State, lambda state, since=jumped: state.sent > since + 1, valid=True)
    assert after.t - before.t == pytest.approx(after.sent - before.sent, abs=1)
    assert after.sent < boottime()
    assert not any(isinstance(item, Missed | Restarted) for item in daemon.heard)


def test_under_a_cpu_limit_work_is_shed_in_order_and_the_lag_stays_bounded(microphone, talk, vosk_model):
    with LiveDaemon(microphone, "--vosk-model", vosk_model) as daemon:
        daemon.expect(Health, microphone="ok", recogniser="ok")
        microphone.play(talk)
        with CpuLimit(daemon.family, share=0.025) as limit:
            for _ in range(60):
                if "audio" in (health := daemon.expect(Health)).shed:
                    break
                limit.share *= 0.6
        shed_at = daemon.expect(Health, lambda health: health.lag_s < 0.5).t
        final = daemon.expect(Estimate, lambda estimate: estimate.start > shed_at)
    reports = [item for item in daemon.heard if isinstance(item, Health)]
    order = ["early_estimates", "words", "audio"]
    assert all(each.shed == order[: len(each.shed)] and set(each.shed) <= set(each.degraded) for each in reports)
    assert any(0 < len(each.shed) < 3 for each in reports), "work goes before audio does"
    assert (health.shed, health.samples_lost > 0) == (order, True)
    assert max(each.lag_s for each in reports) < 2 * RING_S
    assert (final.final, final.words) == (True, "off")
    assert "short of CPU" in daemon.log
