import pytest

from carmood.words.network import load_network
from carmood.words.settings import WordsSettings


@pytest.fixture(scope="session")
def networks(bundle):
    return {language: load_network(bundle, WordsSettings(language=language)) for language in ("en", "de")}
