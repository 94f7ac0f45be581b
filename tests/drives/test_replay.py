import subprocess
import sys
import time
from pathlib import Path

import pytest
import soundfile
import zmq

from carmood.client import Restarted, Subscriber
from carmood.drives import SYNTHETIC_DRIVE
from carmood.messages import Message, State
from tests.drives.processes import started

REPLAY = [sys.executable, "-m", "carmood", "replay", "--no-words"]


def test_the_synthetic_drive_gives_the_committed_results(carmood, vosk_model):
    """After a deliberate change of the model or its settings, run `make references`."""
    references = Path(__file__).parent / "references"
    ran = carmood("replay", SYNTHETIC_DRIVE, "--vosk-model", vosk_model, "--against", references)
    assert ran.status == 0, ran.out + ran.err


def test_two_replays_give_the_same_output_and_each_file_starts_afresh(carmood, wav, short, vosk_model):
    soundfile.write(wav, short[:80000], 16000)
    options = ["replay", "--json", "--vosk-model", vosk_model]
    alone, twice = carmood(*options, wav).rows, carmood(*options, wav, wav).rows
    assert {row.pop("file") for row in twice} == {str(wav)}
    assert twice == alone + alone
    assert any(row.get("words") == "heard" for row in alone) and alone[-1]["status"] == "stopping"


def test_a_bad_file_is_named_and_the_others_are_replayed(carmood, wav, tmp_path):
    (tmp_path / "empty.mcap").touch()
    ran = carmood("replay", "--no-words", tmp_path / "empty.mcap", tmp_path / "absent.wav", wav)
    assert ran.status == 2
    assert "empty.mcap: it is no carmood recording" in ran.err and "absent.wav: No such file" in ran.err
    assert "estimate" in ran.out and "\x1b" not in ran.out


def test_speed_paces_the_replay_and_changes_no_message(carmood, wav):
    began = time.monotonic()
    paced = carmood("replay", "--json", "--no-words", "--speed=16", wav)
    assert time.monotonic() - began >= 0.99
    assert paced.rows == carmood("replay", "--json", "--no-words", wav).rows


def test_a_late_subscriber_gets_every_message_of_every_file(wav, endpoint):
    command = [*REPLAY, "--json", "--bind", endpoint, wav, wav]
    with (
        wav.with_name("out").open("w+") as out,
        started(command, stdout=out, stderr=subprocess.PIPE) as replay,
    ):
        assert b"waiting for a subscriber" in replay.stderr.readline()
        with Subscriber(endpoint, silence_s=120) as subscriber:
            items = []
            while sum(isinstance(each, State) and each.status == "stopping" for each in items) < 2:
                items.append(item := subscriber.receive(120))
                assert isinstance(item, Message | Restarted)
        assert replay.wait(60) == 0
        out.seek(0)
        assert len(items) == len(out.readlines()) + 1
    assert subscriber.source == "replay"


def test_a_slow_subscriber_slows_the_replay_and_misses_nothing(wav, endpoint):
    with wav.open("r+b") as file:
        file.truncate(44)
        file.truncate(44 + 1500 * 32000)
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.rcvhwm, socket.rcvtimeo = 1, 120_000
        socket.subscribe(b"emotion.state")
        socket.connect(endpoint)
        with started([*REPLAY, "--bind", endpoint, wav], stdout=subprocess.DEVNULL) as replay:
            states = [socket.recv_multipart()[1]]
            with pytest.raises(subprocess.TimeoutExpired):
                replay.wait(3)
            while b"stopping" not in states[-1]:
                states.append(socket.recv_multipart()[1])
    assert len(states) == 3001


def test_references_are_updated_and_a_change_fails_past_the_tolerance(carmood, wav, tmp_path, angry):
    options = ["replay", "--no-words", wav, "--against", tmp_path / "references"]
    assert carmood(*options).status == 2
    assert carmood(*options, "--bundle", angry, "--update").status == 0
    assert carmood(*options, "--bundle", angry).status == 0
    (tmp_path / "mute.toml").write_text("[driver]\nalerts = []\n")
    muted = [*options, "--bundle", angry, "--config", tmp_path / "mute.toml", "--no-baseline"]
    ran = carmood(*muted, "--tolerance=1")
    assert ran.status == 1 and "alerts: 2 missed, 0 added" in ran.out
    assert carmood(*muted, "--tolerance=1", "--alert-tolerance=2").status == 0
    ran = carmood(*options, "--json", "--alert-tolerance=9")
    assert ran.status == 1 and ran.rows[0]["differences"] and not ran.rows[-1]["total"]["passed"]


def test_a_drive_that_has_gone_missing_fails_its_folder(carmood, wav, tmp_path):
    (tmp_path / "other.wav").hardlink_to(wav)
    options = ["--no-words", "--jobs=1", "--against", tmp_path / "references"]
    assert carmood("replay", tmp_path, *options, "--update").status == 0
    assert carmood("replay", tmp_path, *options).status == 0
    (tmp_path / "other.wav").unlink()
    ran = carmood("replay", tmp_path, *options)
    assert ran.status == 2 and "other.wav.jsonl: its drive is missing" in ran.err and "FAILED" in ran.out
    assert carmood("replay", wav, *options).status == 0


def test_the_output_of_json_is_a_reference(carmood, wav, tmp_path):
    earlier = carmood("replay", "--no-words", "--json", wav).out
    for copies, status in [(1, 0), (2, 2), (0, 2)]:
        (tmp_path / "earlier.jsonl").write_text(earlier * copies)
        assert carmood("replay", "--no-words", wav, "--against", tmp_path / "earlier.jsonl").status == status


def test_labels_beside_the_drive_are_found(carmood, wav, tmp_path, angry):
    options = ["replay", "--no-words", "--bundle", angry, wav, "--against", tmp_path]
    wav.with_suffix(".txt").write_text("0.000000\t16.000000\tangry\n")
    assert carmood(*options).status == 0
    assert "would hide its labels" in carmood(*options, "--update").err and not list(tmp_path.glob("*.jsonl"))
    wav.with_suffix(".csv").write_text("start,end,emotion\n0,16,neutral\n")
    assert "hold different labels" in carmood(*options).err
    wav.with_suffix(".txt").unlink()
    ran = carmood(*options)
    assert ran.status == 1 and "neutral -> anger" in ran.out and "alert added" in ran.out
    wav.with_suffix(".csv").write_text("start,end,emotion\n")
    assert "holds no labels" in carmood(*options).err


@pytest.mark.parametrize("options", ["--update --against a.csv", "--update --against a.json", "--report a.csv"])
def test_no_option_writes_over_another_kind_of_file(carmood, wav, tmp_path, options):
    *flags, name = options.split()
    (tmp_path / name).write_text("an afternoon's work")
    assert carmood("replay", "--no-words", wav, *flags, tmp_path / name).status == 2
    assert (tmp_path / name).read_text() == "an afternoon's work"
