import numpy as np
import pytest

from carmood.recogniser.confidences import word_slots


def test_a_word_that_all_hypotheses_share_is_trusted_more_but_not_fully():
    shared, disputed = word_slots([("so mad", 100.0), ("so sad", 99.8)], "en")
    assert [words for words, _ in disputed[:2]] == [("mad",), ("sad",)]
    assert 1 > shared[0][1] > disputed[0][1] > disputed[1][1]


def test_only_differences_of_score_count():
    low, high = (word_slots([("mad", base + 1), ("sad", base)], "en") for base in (5.0, 5000.0))
    assert dict(low[0]) == pytest.approx(dict(high[0]))


def test_a_negation_that_only_a_rival_heard_is_kept():
    slots = word_slots([("i am happy", 10.0), ("i'm not happy", 9.9)], "en")
    assert [slot[0][0] for slot in slots] == [("i",), ("am",), (), ("happy",)]
    assert 0.2 < dict(slots[2])[("not",)] < 0.5


def test_any_list_gives_distributions_whose_first_readings_are_the_best_hypothesis():
    rng = np.random.default_rng(0)
    for _ in range(300):
        scores = np.sort(rng.uniform(0, 2, rng.integers(1, 11)))[::-1]
        hypotheses = [(" ".join(rng.choice(list("abcd"), rng.integers(0, 6))), score) for score in scores]
        slots = word_slots(hypotheses, "en")
        assert [word for slot in slots for word in slot[0][0]] == hypotheses[0][0].split()
        for slot in slots:
            assert sum(share for _, share in slot) == pytest.approx(1)
            assert min(share for _, share in slot) > 0
