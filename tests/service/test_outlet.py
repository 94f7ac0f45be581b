import os
import subprocess
import sys

import pytest

from carmood.cli import main
from carmood.service.outlet import MAX_LINES, Outlet
from tools.rigs.live_daemon import CARMOOD


def test_a_reader_that_stalls_loses_whole_lines_and_holds_up_nobody():
    reader, writer = os.pipe()
    complaints = []
    outlet = Outlet(writer, complaints.append)
    os.close(writer)
    for number in range(3 * MAX_LINES):
        print(f"{number:0100}", file=outlet)
    outlet.close()
    with os.fdopen(reader) as lines:
        numbers = [int(line) for line in lines if len(line) == 101]
    assert numbers[:MAX_LINES] == list(range(MAX_LINES))
    assert len(numbers) < 3 * MAX_LINES
    assert complaints == ["nobody reads it"]


def test_run_ends_when_the_reader_of_its_pipe_has_gone(live):
    with live("--no-words", "--json", stdout=subprocess.PIPE) as daemon:
        daemon.process.stdout.readline()
        daemon.process.stdout.close()
        assert daemon.process.wait(60) == 141
    assert "Traceback" not in daemon.log


@pytest.mark.parametrize(
    ("redirect", "status", "said"), [(">/dev/full", 2, 1), (">/dev/full 2>&1", 2, 0), (">&-", 0, 0)]
)
def test_a_command_whose_output_cannot_be_written_says_so_in_a_line(tmp_path, redirect, status, said):
    command = ["sh", "-c", f'"$@" {redirect}', "sh", *CARMOOD, "keys", tmp_path, "cluster"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert ["No space left" in line for line in result.stderr.splitlines()] == [True] * said


def test_a_command_that_lacks_a_package_names_it(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "carmood.cli.keys", raising=False)
    monkeypatch.setitem(sys.modules, "carmood.bus.keys", None)
    assert main(["keys", "folder", "cluster"]) == 2
    assert "this needs carmood.bus.keys, which is not installed" in capsys.readouterr().err
