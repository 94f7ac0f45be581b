import os
import pty
import signal
import sys
from contextlib import suppress

import pytest
from msgspec.structs import replace
from rich.console import Console

from carmood.cli.live import LiveView
from carmood.cli.view import View
from carmood.messages import ActiveAlert, Enrolment, Health, State
from carmood.plumbing import progress
from tests.drives.processes import started
from tests.service.samples import HEALTH


def state(t=1.0, valid=True):
    alerts = [ActiveAlert(id=0, kind="anger", level="warning", since=61.0)] * valid
    known = {"emotion": "anger", "probabilities": {"anger": 0.8}} if valid else {"emotion": None, "probabilities": None}
    return State(t=t, valid=valid, status="ok" if valid else "stale", age_s=1, alerts=alerts, alert_kinds=[], **known)


def picture(view):
    with (console := Console(width=100)).capture() as capture:
        console.print(view.draw())
    return capture.get()


def test_plain_lines_tell_of_changes_only(capsys):
    view = View()
    for each in (state(1), state(1.5), state(3725, valid=False)):
        view.show(each)
    assert capsys.readouterr().out == "   0:01.0  state     anger\n1:02:05.0  state     unknown: stale\n"


def test_the_live_view_shows_health_and_forgets_a_state_that_went_stale():
    view = LiveView()
    view.show(state())
    load = {"clipped": 0, "samples_lost": 0, "lag_s": 0, "shed": [], "degraded": ["words"]}
    view.show(Health(t=1, microphone="ok", level_db=-31.0, recogniser="off", bundle="b", recording=True, **load))
    assert all(each in picture(view) for each in ("-31 dB", "anger warning since 1:01.0", "recording; degraded: words"))
    view.notice("nothing comes", stale=True)
    assert "unknown: nothing comes" in picture(view) and "anger" not in picture(view)


def test_the_live_view_shows_any_kind_of_alert_and_names_as_text():
    view, alerts = LiveView(), [ActiveAlert(id=1, kind="agitation", level="notice", since=2.0)]
    view.show(replace(state(valid=False), status="held", holds=["[red]\x1b"], alerts=alerts))
    view.show(replace(HEALTH, driver="[b]Zoë", enrolment=Enrolment(status="listening", heard_s=6, wanted_s=15)))
    assert all(
        each in picture(view)
        for each in ("agitation notice", "held ([red]\\x1b)", "driver [b]Zoë", "enrolment listening")
    )


def on_a_terminal(arguments, *, interrupt_at=None):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "40", "PYTHONUTF8": "1"}
    with started([sys.executable, *arguments], stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while more := os.read(ours, 65536):
                screen += more
                if interrupt_at and interrupt_at.encode() in screen:
                    process.send_signal(signal.SIGINT)
                    interrupt_at = None
        process.wait()
    os.close(ours)
    return process.returncode, screen.decode()


def test_the_demo_draws_a_live_view_and_ctrl_c_restores_the_terminal():
    status, screen = on_a_terminal(["-m", "carmood", "demo", "--no-words"], interrupt_at="surprise")
    assert status == 130 and "Traceback" not in screen
    assert all(each in screen for each in ("synthetic", "level", " dB", "█", "state", "alerts"))
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")


def test_long_work_gets_a_bar_on_a_terminal():
    script = "import time, carmood.plumbing.progress as p\n"
    script += "for _ in p.track(range(4), 'Counting [sheep]'): time.sleep(0.2)"
    status, screen = on_a_terminal(["-c", script])
    assert status == 0 and "Counting [sheep]" in screen and "/4" in screen


@pytest.mark.parametrize(("every_s", "expected"), [(0, "Counting: 1 of 2 (50%)\nCounting: 2 of 2 (100%)\n"), (999, "")])
def test_a_log_gets_progress_only_now_and_then(capsys, monkeypatch, every_s, expected):
    monkeypatch.setattr(progress, "_LINE_EVERY_S", every_s)
    assert list(progress.track("ab", "Counting")) == ["a", "b"]
    assert capsys.readouterr() == ("", expected)
