import json
import subprocess
import sys

import pytest

from carmood.cli import main
from carmood.emotions import EMOTIONS


def spot_lines(content):
    return subprocess.run([sys.executable, "-m", "carmood", "spot", "--json"], input=content, capture_output=True)


@pytest.fixture
def spot(capsys):
    def run(*arguments):
        assert main(["spot", "--json", *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_result_names_the_phrases_behind_it(spot):
    result = spot("I am very angry")
    assert result["emotion"] == "anger"
    assert tuple(result["probabilities"]) == EMOTIONS
    (phrase,) = (each for each in result["phrases"] if each["listed"])
    assert (phrase["text"], phrase["emotion"], phrase["negated"]) == ("angry", "anger", False)
    assert phrase["extent"] > 1


def test_each_line_of_input_gets_one_result():
    output = spot_lines("\ufeffyou idiot\r\n\r\nI\u2019m so sad".encode()).stdout
    assert [json.loads(line)["emotion"] for line in output.splitlines()] == ["anger", "neutral", "sadness"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("wütend".encode("latin-1"), b"UTF-8"), (b"a" * 200_000, b"more than")],
    ids=["latin", "long"],
)
def test_input_that_is_no_line_of_text_is_refused(content, complaint):
    result = spot_lines(content)
    assert (result.returncode, result.stdout) == (2, b"")
    assert complaint in result.stderr


def test_own_phrases_count_at_once_and_overrule_the_shipped_ones(spot, tmp_path):
    (tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfanger = ["Sugar lumps!", ""]\r\nneutral = ["furious"]\r\n')
    (tmp_path / "config.toml").write_text('[words]\nphrases = "mine.toml"\n')
    texts = ("oh sugar lumps", "fast and furious")
    assert [spot(text)["emotion"] != "anger" for text in texts] == [True, False]
    for option in (("--phrases", tmp_path / "mine.toml"), ("--config", tmp_path / "config.toml")):
        assert [spot(text, *option)["emotion"] for text in texts] == ["anger", "neutral"]


def test_the_config_chooses_the_language(spot, tmp_path):
    (tmp_path / "config.toml").write_text('[words]\nlanguage = "de"\n')
    assert spot("ich habe Angst", "--config", tmp_path / "config.toml")["emotion"] == "fear"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('angry = ["grr"]', "did you mean `anger`"),
        ('anger = ["Oh no"]\nfear = ["oh, no!"]', "both `anger` and `fear`"),
        ('anger = ["!!!"]', "has 0 words"),
        ('fear = ["call 911"]', "spell out"),
        ('anger = "grr"', "anger"),
    ],
)
def test_a_faulty_phrase_file_is_explained(tmp_path, capsys, content, complaint):
    (tmp_path / "mine.toml").write_text(content)
    assert main(["spot", "hello", "--phrases", str(tmp_path / "mine.toml")]) == 2
    assert complaint in capsys.readouterr().err
