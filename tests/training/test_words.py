import csv

import numpy as np
import pytest

from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.training.words.network import CORPORA, fit_words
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

    part = fit_words(tmp_path, "en")
    network = BeliefNetwork(part, read_lexicon("en"))
    assert [network.infer(certain([cue])).argmax() for cue in CUES] == list(range(7))
    assert EMOTIONS[network.infer(certain(["not", "zippa"])).argmax()] == "sadness"
    assert np.allclose(network.infer(certain(["leaked"])), network.prior)
    assert set(part["held_out_labels"]) == set(range(7))
    assert set(part["held_out_labels"][part["held_out_misheard"]]) == {EMOTIONS.index("neutral")}


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(CarmoodError, match=r"brighter_de\.csv"):
        fit_words(tmp_path, "de")
