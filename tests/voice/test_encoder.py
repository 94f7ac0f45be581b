"""The shipped trunk, and the encoder expert on it."""

import numpy as np
import pytest

from carmood.sound import HOP
from carmood.sound.cutter import cut
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.voice.encoder import EncoderExpert, corrected
from carmood.voice.expert import Abstention
from carmood.voice.trunk import CHUNK, TOKEN, Trunk


@pytest.fixture(scope="module")
def trunk(bundle):
    return Trunk(bundle.parts["trunk"])


@pytest.fixture(scope="module")
def sentence(bundle, speech):
    return next(each for each in cut(bundle.parts["detector"], speech) if each.seconds > 2).samples


def heard(samples):
    return Utterance(*Framer()(samples))


@pytest.mark.parametrize("seed", range(3))
def test_tokens_do_not_depend_on_how_often_a_growing_utterance_was_asked_about(trunk, sentence, seed):
    growing = heard(sentence[:HOP])
    for length in *np.sort(np.random.default_rng(seed).integers(HOP, len(sentence), 4)), len(sentence):
        trunk(growing)
        growing.grow(*Framer()(sentence[:length]))
    np.testing.assert_array_equal(trunk(growing), trunk(heard(sentence)))
    assert trunk(growing).shape == (len(sentence) // HOP // TOKEN, 512)


def test_a_whole_chunks_tokens_are_final(trunk, sentence):
    np.testing.assert_array_equal(trunk(heard(sentence[: CHUNK * HOP])), trunk(heard(sentence))[: CHUNK // TOKEN])


def test_the_vote_knows_no_gain(bundle, trunk, sentence):
    expert = EncoderExpert(bundle.parts["encoder"])
    loud, soft = (expert.score(trunk(heard(sentence * np.float32(gain)))) for gain in (1, 0.03))
    np.testing.assert_allclose(soft.scores, loud.scores, atol=0.15)
    assert soft.arousal == pytest.approx(loud.arousal, abs=0.01)
    assert expert.score(trunk(heard(sentence[: TOKEN * HOP]))) == Abstention()


def test_a_correction_moves_both_heads_alike(bundle, trunk, sentence):
    part, tokens, rng = bundle.parts["encoder"], trunk(heard(sentence)), np.random.default_rng(0)
    weights, bias = rng.normal(0, 0.1, part["weights"].shape), rng.normal(size=7)
    before, after = (EncoderExpert(each).score(tokens) for each in (part, corrected(part, weights, bias)))
    for moved in after.scores - before.scores, after.contrast - before.contrast:
        np.testing.assert_allclose(moved, before.embedding @ weights + bias, atol=1e-3)
