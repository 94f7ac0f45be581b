import numpy as np
import pytest

from carmood.classifiers.mlp import log_softmax
from carmood.config import WordsSettings
from carmood.emotions import EMOTIONS
from carmood.evaluation.metrics import uar
from carmood.fusion.words import fuse
from carmood.recogniser.confidences import word_slots
from carmood.training.fusion.pairs import MIX, construct_pairs, fit_fusion
from carmood.words.network import load_network

SAME = {name: name for name in EMOTIONS}


def voices(classes, *, absent=(), seed=0):
    """Synthetic voice scores that are calibrated by construction, and right about two times in three."""
    rng = np.random.default_rng(seed)
    labels = rng.choice([label for label in range(classes) if label not in absent], 4000)
    scores = 1.8 * (1.8 * np.eye(classes)[labels] + rng.normal(size=(len(labels), classes)))
    scores[:, list(absent)] = scores.max(axis=1, keepdims=True) - 12
    return log_softmax(scores), labels


def sounding(emotion, probability=0.8):
    return np.log(np.where(np.array(EMOTIONS) == emotion, probability, (1 - probability) / 6))


@pytest.fixture(scope="module")
def words_parts(bundle):
    return {name: bundle.parts[name] for name in ("words_en", "words_de")}


@pytest.fixture(scope="module")
def heard(bundle):
    network = load_network(bundle, WordsSettings())
    return lambda text: network.infer(word_slots([(text, 0.0)], "en"))


@pytest.fixture(scope="module")
def part(words_parts):
    return fit_fusion(*voices(7), EMOTIONS, words_parts=words_parts, class_of=SAME)


def test_pairs_cover_every_case(words_parts):
    pairs = construct_pairs(*voices(7), EMOTIONS, words_parts=words_parts, class_of=SAME, count=5000)
    assert {case: (pairs.cases == case).mean() for case in MIX} == pytest.approx(MIX)
    flat = pairs.cases == "flat_voice"
    assert (pairs.labels[flat] != 4).all()
    assert (pairs.voice[flat].argmax(axis=1) == 4).mean() > 0.5


@pytest.mark.parametrize(
    "text", [None, "turn on the radio", "navigate to hope street thanks", "the next exit is closed"]
)
def test_without_telling_words_the_voice_stands(part, heard, text):
    voice, _ = voices(7, seed=1)
    fused = fuse(part, voice, text and np.tile(heard(text), (len(voice), 1)))
    assert np.abs(np.exp(fused) - np.exp(voice)).max() < 0.01
    assert np.allclose(np.exp(fused).sum(axis=1), 1)


@pytest.mark.parametrize("case", ["neutral_wording", "misheard"])
def test_neutral_or_misheard_wording_costs_little(part, words_parts, case):
    pairs = construct_pairs(*voices(7, seed=1), EMOTIONS, words_parts=words_parts, class_of=SAME, mix={case: 1})
    fused = fuse(part, pairs.voice, pairs.words)
    assert uar(pairs.labels, fused.argmax(axis=1)) > uar(pairs.labels, pairs.voice.argmax(axis=1)) - 0.02


@pytest.mark.parametrize(
    ("text", "emotion"), [("i am really furious", "anger"), ("i'm so scared", "fear"), ("i am so happy", "joy")]
)
def test_plain_words_move_a_flat_voice_and_confirm_a_doubtful_one(part, heard, text, emotion):
    assert EMOTIONS[fuse(part, sounding("neutral"), heard(text)).argmax()] == emotion
    assert np.exp(fuse(part, sounding(emotion, 0.4), heard(text)))[EMOTIONS.index(emotion)] > 0.8


def test_a_conflict_leaves_more_doubt_than_agreement(part, heard):
    conflict, agreement = (np.exp(fuse(part, sounding(name, 0.95), heard("wonderful"))) for name in ("anger", "joy"))
    assert conflict[0] > 0.2
    assert conflict.max() < 0.8 < agreement.max()


def test_a_class_without_voices_is_reached_by_words_alone(words_parts, heard):
    voice, labels = voices(7, absent=[6])
    part = fit_fusion(voice, labels, EMOTIONS, words_parts=words_parts, class_of=SAME)
    flat = voice[voice.argmax(axis=1) == 4]
    assert (fuse(part, flat, np.tile(heard("wow what a surprise"), (len(flat), 1))).argmax(axis=1) == 6).mean() > 0.8
    assert np.exp(fuse(part, voice, None))[:, 6].max() < 0.01


@pytest.mark.parametrize(
    "class_of",
    [{"anger": "negative", "disgust": "negative", "neutral": "idle", "joy": "idle"}, {"anger": "negative"}, {}],
)
def test_a_users_own_classes_need_no_text_corpus(words_parts, heard, class_of):
    part = fit_fusion(*voices(2), ("idle", "negative"), words_parts=words_parts, class_of=class_of)
    voice = np.log([0.6, 0.4])
    assert fuse(part, voice, heard("i am really furious")).argmax() == bool(class_of)
    assert np.allclose(np.exp(fuse(part, voice, None)), [0.6, 0.4], atol=0.01)
