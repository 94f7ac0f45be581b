import re
import tomllib
from pathlib import Path

from carmood.config import Config
from carmood.tomlfile import Settings, load_toml

EXAMPLE = Path(__file__).parents[2] / "configs" / "carmood.toml"


def test_the_example_equals_the_defaults():
    assert load_toml(EXAMPLE, Config) == Config()


def test_the_example_shows_every_key_with_a_value_that_loads(tmp_path):
    text = re.sub(r"^# (\w+ = .*|\[[\w.]+\])$", r"\1", EXAMPLE.read_text(), flags=re.MULTILINE)
    for rival in ("roles", "channel"):
        (tmp_path / "all.toml").write_text(text.replace(f"\n{rival} =", "\n#"))
        assert load_toml(tmp_path / "all.toml", Config) != Config()
    shown = tomllib.loads(text)
    assert shown.keys() == set(Config.__struct_fields__)
    for name in shown:
        if isinstance(table := getattr(Config(), name), Settings):
            assert shown[name].keys() == set(table.__struct_fields__), name
