"""The shipped trunk, and the encoder expert on it."""

from functools import partial

import numpy as np
import pytest

from carmood.corpora import front_ends
from carmood.corpora.clips import load_clips
from carmood.corpora.noise import rms, road
from carmood.sound import HOP, RATE
from carmood.sound.cutter import cut
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio
from carmood.voice.encoder import EncoderExpert, corrected
from carmood.voice.expert import Abstention
from carmood.voice.trunk import CHUNK, TOKEN, Trunk


@pytest.fixture(scope="module")
def trunk(bundle):
    return Trunk(bundle.parts["trunk"])


@pytest.fixture(scope="module")
def sentence(bundle, speech):
    return next(each for _, each in cut(bundle.parts["detector"], speech) if each.seconds > 2).samples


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


@pytest.mark.parametrize(
    "front_end",
    [front_ends.wiener, front_ends.webrtc_suppressed, front_ends.compressed, partial(front_ends.amplified, gain_db=20)],
)
def test_behind_a_cars_front_end_anger_is_still_told_from_calm_and_is_more_aroused(bundle, trunk, data, front_end):
    clips = load_clips(data / "speech" / "manifest.csv", corpora=["cremad"], splits=["dev"])
    expert, rng, votes = EncoderExpert(bundle.parts["encoder"]), np.random.default_rng(0), {"ANG": [], "NEU": []}
    for clip in clips:
        _, words, emotion, _ = clip.path.stem.split("_")
        if words == "DFA" and emotion in votes:
            sound = np.pad((clean := read_audio(clip.path)) * (0.05 / rms(clean)), (2 * RATE, 0))
            noisy = (sound + 0.016 * road(rng, len(sound))).astype(np.float32)
            votes[emotion].append(expert.score(trunk(heard(front_end(noisy)[2 * RATE :]))))
    angry, calm = (np.mean([vote.scores.argmax() == 0 for vote in each]) for each in votes.values())
    assert angry > 0.6 > 0.15 > calm
    roused, flat = (np.mean([vote.arousal for vote in each]) for each in votes.values())
    assert roused > flat + 0.2
