import pytest

from carmood.config import WordsSettings
from carmood.words.network import load_network


@pytest.fixture(scope="session")
def networks(bundle):
    return {language: load_network(bundle, WordsSettings(language=language)) for language in ("en", "de")}
