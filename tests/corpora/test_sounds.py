import numpy as np
import pytest

from carmood.corpora import throat
from carmood.corpora.bursts import kind_of, load_bursts
from carmood.corpora.noise import harmonics, rms
from carmood.corpora.songs import Voice, band, sung
from carmood.errors import CarmoodError
from carmood.sound import RATE


def vowel(hertz, seconds, strengths=(0.3, 1, 1, 0.5)):
    return np.pad(harmonics(np.full(int(seconds * RATE), hertz), np.array(strengths)) / 10, RATE // 5)


@pytest.mark.parametrize(
    ("label", "sound", "kind"),
    [
        ("fear", vowel(600, 0.8), "scream"),
        ("pain", vowel(400, 0.4), "scream"),
        ("fear", vowel(600, 0.1), "other"),
        ("pain", vowel(130, 0.8), "other"),
        ("fear", vowel(400, 0.8, (1, 0.1)), "other"),
        ("fear", np.random.default_rng(0).standard_normal(RATE, np.float32) / 10, "other"),
        ("pain", vowel(260, 0.8), None),
        ("anger", vowel(600, 0.8), None),
        ("relief", vowel(600, 0.8), "other"),
        ("amusement", vowel(200, 0.3), "laughter"),
    ],
)
def test_a_scream_is_fear_or_pain_that_is_long_voiced_high_and_bright(label, sound, kind):
    assert kind_of(label, sound) == kind


def test_a_manifest_without_the_split_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.csv").write_text("path,speaker,label,split\na.wav,a,fear,test\n")
    with pytest.raises(CarmoodError, match="no burst whose split is train"):
        load_bursts(tmp_path / "manifest.csv", ["train"])


def test_most_synthetic_screams_meet_the_rule_and_coughs_do_not():
    rng = np.random.default_rng(0)
    assert sum(kind_of("fear", throat.scream(rng)) == "scream" for _ in range(20)) >= 16
    assert sum(kind_of("fear", throat.cough(rng)) == "scream" for _ in range(20)) <= 1


@pytest.mark.parametrize("make", [*dict.fromkeys(throat.NO_SCREAMS), throat.scream, lambda rng: band(rng, RATE)])
def test_a_synthetic_sound_is_audible_finite_and_fixed_by_its_seed(make):
    for seed in range(3):
        sound = make(np.random.default_rng(seed))
        assert sound.dtype == np.float32
        assert 0.05 < rms(sound) < 2
        assert np.array_equal(sound, make(np.random.default_rng(seed)))


def test_singing_holds_notes_where_speech_glides(speech):
    def held(samples):
        hertz = Voice(samples, ceiling_hz=900).hertz
        both = (hertz[8:] > 0) & (hertz[:-8] > 0)
        return np.count_nonzero(abs(np.log2(hertz[8:][both] / hertz[:-8][both])) < 1 / 24)

    spoken = speech[: 6 * RATE]
    song = sung(np.random.default_rng(0), spoken)
    assert held(song) > 1.5 * held(spoken)
    assert np.array_equal(song, sung(np.random.default_rng(0), spoken))
    assert sung(np.random.default_rng(0), np.zeros(RATE, np.float32)) is None
