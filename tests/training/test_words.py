import csv

import numpy as np
import pytest

from carmood.corpora.texts import Text
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.training.words.network import CORPORA, fit_network, fit_words
from carmood.training.words.vocabulary import Vocabulary, stem_hints
from carmood.words.network import BeliefNetwork, certain
from carmood.words.phrase_file import read_lexicon

CUES = ("grrk", "blerg", "yikz", "zippa", "humdrum", "sniv", "zoink")


def test_fitting_learns_made_up_words_and_their_denial_from_the_training_split_alone(tmp_path):
    rng = np.random.default_rng(0)
    filler = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(1500)]
    rows = [
        (f"{' '.join(rng.choice(filler, 2))} {cue}", emotion, "train")
        for cue, emotion in 60 * list(zip(CUES, EMOTIONS, strict=True))
    ]
    rows += [(f"{rng.choice(filler)} not zippa", "sadness", "train") for _ in range(60)]
    rows += [("leaked", "anger", split) for split in 60 * ["dev", "test"]]
    for corpus in CORPORA["en"]:
        with (tmp_path / f"{corpus}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "emotion", "split"), *rows])

    part = fit_words(tmp_path, "en", tmp_path)
    network = BeliefNetwork(part, read_lexicon("en"))
    assert [network.infer(certain([cue])).argmax() for cue in CUES] == list(range(7))
    assert EMOTIONS[network.infer(certain(["not", "zippa"])).argmax()] == "sadness"
    assert np.allclose(network.infer(certain(["leaked"])), network.prior)
    assert set(part["held_out_labels"]) == set(range(7))
    assert set(part["held_out_labels"][part["held_out_misheard"]]) == {EMOTIONS.index("neutral")}


def test_a_word_that_no_text_holds_is_known_by_its_meaning_or_its_stem():
    rng = np.random.default_rng(0)
    filler = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(300)]
    texts = [Text([str(rng.choice(filler)), cue], label, "xed_de") for label, cue in 60 * list(enumerate(CUES))]
    texts += [Text([filler[0]], EMOTIONS.index("neutral"), corpus) for corpus in ("xed_de", "commands_de")]
    likes = [f"{letter}xx" for letter in "jklmnop"]
    words = [*CUES, *likes, "tunnelangst"]
    vocabulary = Vocabulary(words, stem_hints(words, "de"), np.vstack([np.eye(7), np.eye(7), np.zeros(7)]))
    lexicon = read_lexicon("de")
    network = BeliefNetwork(fit_network(texts, lexicon, vocabulary, "de"), lexicon)
    assert [network.infer(certain([word])).argmax() for word in likes] == list(range(7))
    assert EMOTIONS[network.infer(certain(["tunnelangst"])).argmax()] == "fear"


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(CarmoodError, match=r"xed_de\.csv"):
        fit_words(tmp_path, "de", tmp_path)
