"""The command and the drive builder, on the shipped bundle."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.cli import main
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.drives.outcome import Outcome
from carmood.evaluation.observed import judge_observed, observe
from carmood.events import EarlyEstimates
from carmood.monitor import Monitor
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def clips(tmp_path_factory, speech):
    """EMOTION/SPEAKER/N.wav: pieces of synthetic speech under arbitrary labels, and one silent clip."""
    folder = tmp_path_factory.mktemp("clips")
    for number, start in enumerate(np.linspace(0, len(speech) - 48000, 30, dtype=int)):
        path = folder / ("neutral", "neutral", "Angry")[number % 3] / ("ada", "bob")[number % 2] / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, speech[start : start + 48000] * (number > 0), 16000)
    return folder


@pytest.fixture
def evaluate(capsys):
    def as_json(*arguments):
        assert main(["evaluate", *map(str, arguments), "--no-words", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return as_json


def test_the_confusion_matrix_counts_what_classify_says(clips, evaluate, capsys):
    scores = evaluate(clips)
    main(["classify", *map(str, clips.glob("neutral/*/*.wav")), "--no-words", "--json"])
    results = [json.loads(line)["probabilities"] for line in capsys.readouterr().out.splitlines()]
    labels = [max(each, key=each.get) if each else "no_speech" for each in results]
    assert scores["confusion"]["neutral"] == {name: labels.count(name) for name in scores["confusion"]["neutral"]}
    assert "no_speech" in labels and (scores["clips"], scores["speakers"]) == (30, 2)
    assert scores["uar_interval"][0] <= scores["uar"] <= scores["uar_interval"][1]


def test_workers_give_the_figures_of_one_process(clips, evaluate):
    noisy = clips, "--noise", clips / "Angry" / "ada" / "2.wav", "--snr", "5"
    alone = evaluate(*noisy, "--jobs", 1)
    assert evaluate(*noisy, "--jobs", 2) == alone and "5 dB" in alone["condition"]


def test_it_prints_tables_and_draws_a_picture(clips, tmp_path, capsys):
    assert main(["evaluate", str(clips), "--no-words", "--picture", str(tmp_path / "c.png")]) == 0
    assert "unweighted recall (UAR)" in capsys.readouterr().out
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_an_expert_can_be_left_out(clips, evaluate):
    assert set(evaluate(clips)["uar_by_expert"]) - set(
        evaluate(clips, "--without", "prosody_ubm")["uar_by_expert"]
    ) == {"prosody_ubm"}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--snr", "3"], "--noise"),
        (["--without", "oracle"], "no expert oracle"),
        (["--picture", "nowhere/c.png"], "--picture"),
        (["--label", "calm"], "FROM=TO"),
        (["--drives"], "no label file"),
        (["--drives", "--gain", "3"], "--gain"),
    ],
)
def test_a_mistake_is_named(clips, capsys, options, named):
    assert main(["evaluate", str(clips), "--no-words", *options]) == 2
    assert named in capsys.readouterr().err


def test_all_unreadable_clips_are_listed(tmp_path, capsys):
    (tmp_path / "joy").mkdir()
    for name in "ab":
        (tmp_path / "joy" / f"{name}.wav").write_text("not audio")
    assert main(["evaluate", str(tmp_path), "--no-words"]) == 2
    errors = capsys.readouterr().err
    assert "a.wav" in errors and "b.wav" in errors


def test_built_drives_are_scored(clips, tmp_path, evaluate):
    command = [sys.executable, "-m", "tools.generate.labelled_drives", clips, tmp_path, "--turn", "angry"]
    subprocess.run(command, cwd=ROOT, check=True)
    scores = evaluate(tmp_path, "--drives", "--jobs", 1)
    assert (scores["drives"], scores["alerts"]["anger"]["spells"], scores["labels"]["clips"]) == (2, 2, 24)
    assert scores["talk_hours"] == pytest.approx(24 * 3 / 3600)
    assert b"new or empty" in subprocess.run(command, cwd=ROOT, capture_output=True).stderr


def test_judging_a_drive_again_gives_what_the_monitor_gives_under_those_settings(speech, bundle):
    eager = DriverSettings(alerts=("anger", "joy"), rules={"anger": {"floor": 0.15, "clear": 0.1, "notice": 0.2}})
    again = judge_observed(bundle, eager, observe(Monitor(bundle), [speech]), len(speech) / 16000)
    with Analyser(Config(words=WordsSettings(enabled=False), driver=eager)) as analyser:
        live = Outcome.of(analyser.analyse([EarlyEstimates(False), speech]))
    assert [each[:2] for each in again.episodes()] == [each[:2] for each in live.episodes()]
    assert len(live.estimates) > 2
    assert [each.probabilities for each in again.estimates] == [each.probabilities for each in live.estimates]
