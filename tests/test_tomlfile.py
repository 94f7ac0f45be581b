from pathlib import Path

import pytest

from carmood.config import Config, DriverSettings, RecordSettings, WordsSettings
from carmood.errors import CarmoodError
from carmood.tomlfile import load_toml
from tests.mangling import mangled, outcomes

TEXT = '# Grüße\n[words]\nlanguage = "de"\nvosk_model = "models/de"\n'


def load(tmp_path, content):
    (tmp_path / "carmood.toml").write_bytes(content)
    return load_toml(tmp_path / "carmood.toml", Config)


@pytest.mark.parametrize("content", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_config_from_unix_or_windows_reads_the_same_with_paths_from_its_folder(tmp_path, content):
    words = load(tmp_path, content).words
    assert (words.language, words.vosk_model) == ("de", tmp_path / "models" / "de")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"[words]\nlangauge = 'de'", "unknown key `words.langauge`; did you mean `words.language`"),
        (b"language = 'de'", "did you mean `words.language`"),
        (b"[Audio]", "did you mean `audio`"),
        (b"[words]\nenabled = 'no'", "Expected `bool`.*words.enabled"),
        (b"bundle = 3", "Expected a path"),
        (b"[words", "not valid TOML"),
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        pytest.param(b"#" * 2**21, "larger than 1 MB", id="huge"),
        pytest.param(b"a = " + b"[" * 1000, "nested too deeply", id="deep array"),
        pytest.param(b"a." * 400_000 + b"a = 1", "nested too deeply", id="deep key"),
        pytest.param(b"a = " + b"9" * 5000, "not valid TOML", id="long number"),
        (b'bundle = "a\\u0000"', "Expected a path"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, content, complaint):
    with pytest.raises(CarmoodError, match=complaint):
        load(tmp_path, content)


def test_a_mangled_config_is_read_or_refused(tmp_path):
    tables = [
        b'bundle = "mine"\n[audio]\nrate = 48000\nroles = ["driver", "cabin"]\n',
        b'[driver]\nstale_s = 30.0\nalerts = ["anger"]\n[driver.rules.anger]\nfloor = 0.2\n',
        b'[record]\nfolder = "drives"\nkeep_mb = 2000\n[bus]\nkeys = "keys"\n',
        TEXT.encode(),
    ]
    assert all(outcomes(lambda content: load(tmp_path, content), mangled(tables, 1000)))


def test_a_program_may_give_any_path_as_a_string():
    words = WordsSettings(vosk_model="x", phrases="x")
    paths = words.vosk_model, words.phrases, Config(bundle="x").bundle
    assert {*paths, DriverSettings(profile="x").profile, RecordSettings(folder="x").folder} == {Path("x")}
