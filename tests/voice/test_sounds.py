import numpy as np
import pytest

from carmood.corpora import noise, throat
from carmood.corpora.augment import trimmed
from carmood.corpora.clips import load_clips
from carmood.corpora.songs import sung
from carmood.drives.outcome import Outcome
from carmood.monitor import Monitor
from carmood.sound import RATE
from carmood.sources.files import read_audio
from carmood.voice.sounds import KINDS, Sounds


def heard(bundle, sound, behind=None, seed=0):
    """The sound begins after one second of road noise, 15 dB under it."""
    sound = np.pad(sound / noise.rms(sound), RATE)
    sound = sound + 0.18 * noise.road(np.random.default_rng(seed), len(sound))
    if behind is not None:
        sound += np.resize(behind, len(sound))
    monitor = Monitor(bundle)
    return Outcome.of(monitor.push((0.05 * sound).astype(np.float32)) + monitor.finish())


@pytest.fixture(scope="module")
def sentences(data):
    """People's, since the demo's synthetic voice is so level that it may pass for singing."""
    clips = load_clips(data / "speech" / "manifest.csv", corpora=["bangla"], splits=["dev"])
    return [trimmed(read_audio(clip.path), 0.1)[0] for clip in clips[:: len(clips) // 6][:6]]


@pytest.mark.parametrize(
    ("probabilities", "kind"),
    [
        ([0.9, 0.1, 0, 0, 0], "speech"),
        ([0.55, 0.45, 0, 0, 0], "song"),
        ([0.55, 0, 0, 0, 0.45], "other"),
        ([0.3, 0, 0.55, 0, 0.15], "scream"),
        ([0.2, 0.2, 0.45, 0, 0.15], "other"),
        ([0, 0, 0, 0.7, 0.3], "other"),
        ([0, 0, 0, 0.8, 0.2], "laughter"),
    ],
)
def test_the_likeliest_kind_is_not_enough_for_speech_or_an_outburst(probabilities, kind):
    sound = Sounds({"thresholds": np.array([0.5, 0.75, 0.6])}).decide(np.array(probabilities))
    assert sound == (kind, probabilities[KINDS.index(kind)])


def test_synthetic_screams_are_announced_within_a_second_and_get_no_estimate(bundle):
    outcomes = [heard(bundle, throat.scream(np.random.default_rng(seed)), seed=seed) for seed in range(900, 910)]
    assert sum(any(each.kind == "scream" and each.t <= 2 for each in outcome.outbursts) for outcome in outcomes) >= 8
    assert not any(outcome.estimates for outcome in outcomes)


def test_at_most_one_in_twenty_other_sounds_of_throats_is_a_scream_and_none_is_speech(bundle):
    makers = [throat.cough, throat.cleared_throat, throat.sneeze, throat.yawn, throat.bark] * 8
    outcomes = [heard(bundle, make(np.random.default_rng(seed)), seed=seed) for seed, make in enumerate(makers, 900)]
    assert sum(each.kind == "scream" for outcome in outcomes for each in outcome.outbursts) <= len(makers) / 20
    assert not any(outcome.estimates for outcome in outcomes)


def test_a_song_is_no_evidence_but_talk_over_it_is(bundle, data, sentences):
    song = read_audio(data / "songs" / "dev_yuanan_miedo.opus")[40 * RATE : 70 * RATE]
    alone = heard(bundle, song)
    assert alone.speech_seconds < 1.5
    assert not alone.outbursts
    stretches = np.array_split(0.3 * song / noise.rms(song), len(sentences))
    assert sum(bool(heard(bundle, *pair).estimates) for pair in zip(sentences, stretches, strict=True)) >= 5


def test_singing_alone_is_set_aside_as_song(bundle, sentences):
    rng = np.random.default_rng(900)
    outcomes = [heard(bundle, sung(rng, sentence)) for sentence in sentences]
    assert sum(bool(outcome.estimates) for outcome in outcomes) <= 1
    assert {other.why for outcome in outcomes for other in outcome.others} == {"song"}
