import itertools
from pathlib import Path

import pytest

from carmood.bundle import load_bundle
from carmood.config import WordsSettings
from carmood.emotions import EMOTIONS
from carmood.words.network import certain, load_network
from carmood.words.spelling import split_words
from carmood.words.spotter import UNKNOWN

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1" / "bundle"
FEELINGS = {
    "en": {"anger": "angry", "disgust": "disgusted", "fear": "scared", "joy": "happy", "sadness": "sad"}
    | {"surprise": "surprised"},
    "de": {"anger": "wütend", "disgust": "angewidert", "fear": "ängstlich", "joy": "glücklich", "sadness": "traurig"}
    | {"surprise": "überrascht"},
}
DENYING = {
    "en": [
        "nobody is {} here",
        "no one in this car seems {}",
        "I can't say I'm {}",
        "I don't think that anyone is {}",
        "I'm hardly {}",
        "I am never {}",
        "I'm no longer {}",
        "I'm far from {}",
        "I doubt she is {}",
        "I wish I were {}",
        "I would be {} if it rained",
        "I'm not tired or {}",
        "don't be {}",
    ],
    "de": [
        "niemand ist hier {}",
        "ich kann nicht sagen, dass ich {} bin",
        "{} bin ich wirklich nicht",
        "ich bin alles andere als {}",
        "ich wünschte, ich wäre {}",
        "ich bin nicht mehr {}",
    ],
}
EXPRESSING = {
    "en": [
        "I can't believe how {} I am",
        "never been so {}",
        "I couldn't be more {}",
        "nobody is moving and I'm {}",
        "I can't park, I'm {}",
    ],
    "de": ["ich war noch nie so {}", "so {} war ich noch nie", "ich kann nicht parken, ich bin {}"],
}


@pytest.fixture(scope="module", params=["default", "format 1"])
def any_networks(request, networks):
    if request.param == "default":
        return networks
    return {language: load_network(load_bundle(FORMAT_1), WordsSettings(language=language)) for language in networks}


def top(network, text, language="en"):
    return EMOTIONS[network.infer(certain(split_words(text, language))).argmax()]


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize(("frames", "meant"), [(DENYING, False), (EXPRESSING, True)], ids=["denied", "expressed"])
def test_every_feeling_comes_out_only_where_it_is_meant(any_networks, language, frames, meant):
    wrong = [
        frame.format(word)
        for frame, (emotion, word) in itertools.product(frames[language], FEELINGS[language].items())
        if (top(any_networks[language], frame.format(word), language) == emotion) != meant
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("text", "emotion"),
    [
        ("couldn't be happier", "joy"),
        ("nothing annoys me more", "anger"),
        ("nobody is moving you idiot", "anger"),
        ("I can't breathe it stinks", "disgust"),
        ("I'm happy nobody got hurt", "joy"),
        ("I would be happy to wait", "neutral"),
    ],
)
def test_a_denial_of_something_else_leaves_the_feeling_and_a_condition_claims_none(networks, text, emotion):
    assert top(networks["en"], text) == emotion


def test_a_denial_reaches_across_a_word_that_was_not_understood(networks):
    assert EMOTIONS[networks["en"].infer(certain(["nobody", UNKNOWN, "is", "happy"])).argmax()] != "joy"


def test_own_phrases_and_negations_join_in(bundle, tmp_path):
    (tmp_path / "mine.toml").write_text('anger = ["cheesed off"]\nnegations = ["nae"]\n')
    network = load_network(bundle, WordsSettings(phrases=tmp_path / "mine.toml"))
    texts = "I'm cheesed off", "nobody is cheesed off", "I can nae say I'm cheesed off"
    assert [top(network, text) == "anger" for text in texts] == [True, False, False]
