import itertools
import math

import numpy as np
import pytest

from carmood.emotions import EMOTIONS
from carmood.words.network import certain, length_factor
from carmood.words.spelling import split_words
from carmood.words.spotter import START, UNKNOWN

WORDS = [
    "not",
    "very",
    "a",
    "bit",
    "happy",
    "good",
    "fed",
    "up",
    "you",
    "idiot",
    "hope",
    "street",
    "call",
    "please",
    "nobody",
    "say",
    "i",
    "never",
    "so",
    "hate",
    "more",
    UNKNOWN,
]


@pytest.fixture
def believe(networks):
    def scores(text, language="en"):
        return dict(zip(EMOTIONS, networks[language].infer(certain(split_words(text, language))), strict=True))

    return scores


def top(scores):
    return max(scores, key=scores.get)


@pytest.mark.parametrize("seed", range(25))
def test_inference_equals_enumeration_of_every_reading(networks, seed):
    network, rng = networks["en"], np.random.default_rng(seed)
    slots = [
        [(tuple(rng.choice(WORDS, rng.choice([0, 1, 1, 1, 2])).tolist()), share) for share in rng.dirichlet([1, 1, 1])]
        for _ in range(5)
    ]
    factor = length_factor(sum(len(slot[0][0]) for slot in slots))
    roots = np.zeros(7)
    for path in itertools.product(*slots):
        joint = math.prod(share for _, share in path) * network.prior
        for phrase in network.spotter.spot(word for words, _ in path for word in words):
            given = network.prior * np.exp(factor * network.weights(phrase))
            joint = joint * given / given.sum() / network.prior
        roots += joint
    assert np.allclose(network.infer(slots), roots / roots.sum(), rtol=1e-9)


def test_reading_word_by_word_finds_the_phrases_of_the_whole(networks):
    spotter, rng = networks["en"].spotter, np.random.default_rng(0)
    for _ in range(300):
        words = rng.choice(WORDS, 8).tolist()
        context, found = START, []
        for word in words:
            context, more = spotter.read(context, (word,))
            found += more
        assert found + spotter.read(context, (), last=True)[1] == spotter.spot(words)


def test_a_doubted_word_counts_by_its_confidence(networks):
    def anger(confidence):
        return networks["en"].infer([[(("furious",), confidence), ((UNKNOWN,), 1 - confidence)]])[0]

    assert anger(0.0) == pytest.approx(networks["en"].prior[0], abs=1e-6)
    assert anger(0.3) == pytest.approx(0.3 * anger(1.0) + 0.7 * anger(0.0), abs=0.01)
    assert anger(1.0) > 0.9


@pytest.mark.parametrize(
    ("language", "text", "emotion"),
    [
        ("en", "Get out of my way, you idiot!", "anger"),
        ("en", "please shut up", "anger"),
        ("en", "call him now you idiot", "anger"),
        ("en", "I hate this damn road", "anger"),
        ("en", "Ugh, that smell is disgusting", "disgust"),
        ("en", "we're going to crash", "fear"),
        ("en", "I couldn't be happier", "joy"),
        ("en", "no, that's wonderful", "joy"),
        ("en", "I feel so lonely", "sadness"),
        ("en", "I didn't expect that", "surprise"),
        ("de", "Fahr doch, du Idiot!", "anger"),
        ("de", "das ist ja ekelhaft", "disgust"),
        ("de", "ich habe Angst", "fear"),
        ("de", "ich freue mich so", "joy"),
        ("de", "ich bin so traurig", "sadness"),
        ("de", "das hätte ich nicht erwartet", "surprise"),
    ],
)
def test_what_drivers_say_has_its_emotion(believe, language, text, emotion):
    assert top(believe(text, language)) == emotion


@pytest.mark.parametrize(
    ("language", "text", "denied"),
    [
        ("en", "I do not feel too good at all", "joy"),
        ("en", "I'm not happy", "joy"),
        ("en", "I am not very happy", "joy"),
        ("en", "I don't think this is a good idea", "joy"),
        ("en", "I am not angry", "anger"),
        ("en", "there's no need to be scared", "fear"),
        ("en", "I'm not at all surprised", "surprise"),
        ("de", "ich bin nicht glücklich", "joy"),
        ("de", "ich freue mich überhaupt nicht", "joy"),
        ("de", "mir geht es nicht gut", "joy"),
        ("de", "ich habe keine Angst", "fear"),
        ("de", "das ärgert mich nicht", "anger"),
    ],
)
def test_a_denied_feeling_is_not_that_feeling(believe, language, text, denied):
    assert top(believe(text, language)) != denied


@pytest.mark.parametrize(
    ("language", "texts", "emotion"),
    [
        ("en", ("very angry", "angry", "a bit angry"), "anger"),
        ("en", ("I am very angry", "I am angry", "I am a bit angry"), "anger"),
        ("en", ("I am so happy", "I am happy", "I am kind of happy"), "joy"),
        ("en", ("I am really scared", "I am scared", "I am a little scared"), "fear"),
        ("de", ("ich bin sehr wütend", "ich bin wütend", "ich bin etwas wütend"), "anger"),
        ("de", ("ich bin so traurig", "ich bin traurig", "ich bin ein bisschen traurig"), "sadness"),
    ],
)
def test_extent_orders_the_belief(believe, language, texts, emotion):
    strong, plain, weak = (believe(text, language)[emotion] for text in texts)
    assert strong > plain > weak


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", ""),
        ("en", "navigate to Hope Street, thanks"),
        ("en", "thank you very much"),
        ("en", "good morning"),
        ("en", "please call Joy"),
        ("en", "play Happy by the Wonderful Band"),
        ("en", "turn left on Love Lane"),
        ("en", "could you take me to Cape Fear"),
        ("en", "turn up the heating please, thank you"),
        ("de", ""),
        ("de", "navigiere zur Fröhlich Straße, danke"),
        ("de", "spiele Wunderbar von gestern"),
        ("de", "mach bitte das Radio an, vielen Dank"),
    ],
)
def test_requests_names_and_politeness_stay_neutral(believe, language, text):
    assert top(believe(text, language)) == "neutral"


def test_spelling_does_not_matter(believe):
    assert believe("I\u2019M NOT happy!!!") == believe("i am not happy") == believe("im not, happy")
    assert believe("Scheiße, ich bin wu\u0308tend", "de") == believe("scheisse ich bin wuetend", "de")


def test_a_very_long_text_gives_probabilities(believe):
    scores = believe("I hate this stupid traffic " * 3000)
    assert top(scores) == "anger"
    assert sum(scores.values()) == pytest.approx(1)
