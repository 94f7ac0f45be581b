import subprocess
import sys

import numpy as np
import pytest
import soundfile

from carmood.drives.classify import pool
from carmood.messages import Estimate


def estimate(seconds, anger, reason=None):
    odds = {"anger": anger, "neutral": 1 - anger}
    fields = {"t": 0, "utterance": 0, "final": True, "emotion": None, "experts": {}, "words": "off", "snr_db": 20}
    return Estimate(start=0, end=seconds, probabilities=odds, reason=reason, **fields)


def test_log_probabilities_are_pooled_by_duration():
    result = pool(["anger", "neutral"], [estimate(3, 0.9), estimate(1, 0.1)])
    # The odds are 9 ** (3/4) / 9 ** (1/4) = 3.
    assert result[:3] == ("anger", pytest.approx({"anger": 0.75, "neutral": 0.25}), None)


@pytest.mark.parametrize(
    ("estimates", "emotion", "reason"),
    [
        ([estimate(2, 0.9), estimate(2, 0.1)], None, "low_confidence"),
        ([estimate(3, 0.9, "too_noisy"), estimate(1, 0.9)], None, "too_noisy"),
        ([estimate(0.5, 0.9, "too_short")], None, "too_short"),
        ([estimate(0.5, 0.9, "too_short"), estimate(2, 1.0)], "anger", None),
        ([], None, "no_speech"),
    ],
)
def test_the_pooled_result_says_why_it_is_unsure(estimates, emotion, reason):
    result = pool(["anger", "neutral"], estimates)
    assert (result.emotion, result.reason) == (emotion, reason)


def test_each_file_gets_a_result_in_order_and_a_bad_one_costs_no_other(carmood, wav, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(16000), 16000)
    soundfile.write(tmp_path / "tiny.wav", np.ones(1), 44100)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.wav").write_text("not audio at all")
    files = [wav, *(tmp_path / f"{name}.wav" for name in ("empty", "silent", "notes", "tiny")), wav]
    ran = carmood("classify", "--json", "--no-words", *files)
    assert [row["file"] for row in ran.rows] == [*map(str, files)]
    assert [row["reason"] for row in ran.rows[1:5]] == ["unreadable", "no_speech", "unreadable", "no_speech"]
    assert all(row["probabilities"] is None and row["emotion"] is None for row in ran.rows[1:5])
    assert ran.rows[0] == ran.rows[5]
    assert sum(ran.rows[0]["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    assert ran.status == 2
    assert "empty.wav: it is empty" in ran.err and "notes.wav: it is not audio" in ran.err


def test_a_silent_channel_or_a_pipe_changes_nothing(carmood, wav, tmp_path):
    pcm = soundfile.read(wav, dtype="int16")[0]
    stereo = np.stack([0 * pcm, pcm], axis=1)
    soundfile.write(tmp_path / "stereo.wav", stereo, 16000)
    plain, beside = carmood("classify", "--no-words", wav, tmp_path / "stereo.wav").out.splitlines()
    command = [sys.executable, "-m", "carmood", "classify", "--no-words", "--raw-channels=2", "-"]
    piped = subprocess.run(
        command, input=stereo.tobytes(), capture_output=True, check=True, timeout=120
    ).stdout.decode()
    assert len({line.strip().split(": ", 1)[1] for line in (plain, beside, piped)}) == 1


def test_the_cars_config_neither_records_nor_learns_here(carmood, wav, tmp_path):
    config = tmp_path / "car.toml"
    config.write_bytes(b'\xef\xbb\xbf[record]\r\nfolder = "kept"\r\n[driver]\r\nprofile = "me.json"\r\n')
    for command in ("classify", "replay"):
        assert carmood(command, "--no-words", "--config", config, wav).status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["car.toml", "drive.wav"]


def test_a_file_name_cannot_steer_the_terminal(carmood, wav):
    out = carmood("classify", "--no-words", wav.rename(wav.with_name("a\x1b[2Jb\n\udcff.wav"))).out
    assert r"a\x1b[2Jb\n\udcff.wav: " in out
