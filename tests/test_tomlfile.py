import pytest

from carmood.config import Config
from carmood.errors import CarmoodError
from carmood.tomlfile import load_toml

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
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, content, complaint):
    with pytest.raises(CarmoodError, match=complaint):
        load(tmp_path, content)
