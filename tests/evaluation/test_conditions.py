import numpy as np
import pytest
import soundfile

from carmood.corpora.clips import Clip
from carmood.corpora.noise import rms
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import Condition
from carmood.evaluation.scripts import LEVEL, Script, perform, talks, turns

TONE = (0.2 * np.sin(2 * np.pi * 6000 * np.arange(16000) / 16000)).astype(np.float32)


@pytest.fixture
def hiss(tmp_path):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 9000), 16000)
    return (tmp_path / "hiss.wav",)


def test_noise_is_added_at_the_stated_snr_and_repeatably(hiss):
    noisy = Condition(noise=hiss, snr_db=20).apply(TONE, 1)
    assert rms(noisy - TONE) == pytest.approx(rms(TONE) / 10, rel=1e-3)
    assert np.array_equal(noisy, Condition(noise=hiss, snr_db=20).apply(TONE, 1))


def test_gain_silence_and_a_narrow_band_do_what_they_say():
    assert np.allclose(Condition(gain_db=20, silence_s=0.5).apply(TONE, 0), np.r_[np.zeros(8000), 10 * TONE])
    assert rms(Condition(rate=8000).apply(TONE, 0)) < 0.02 * rms(TONE)
    assert rms(Condition(rate=44100).apply(TONE, 0)) == pytest.approx(rms(TONE), rel=0.01)


@pytest.mark.parametrize("values", [{"gain_db": float("nan")}, {"rate": 8}, {"silence_s": -1}, {"snr_db": 1e9}])
def test_a_senseless_condition_is_refused(values):
    with pytest.raises(CarmoodError):
        Condition(**values)


def test_a_drive_has_each_clip_under_its_label_at_the_stated_snr(tmp_path, hiss):
    clips = []
    for name, gain in ("neutral", 0.1), ("anger", 4):
        soundfile.write(tmp_path / f"{name}.wav", TONE * gain, 16000)
        clips.append(Clip(tmp_path / f"{name}.wav", name))
    labels = []
    quiet = np.concatenate(list(perform(Script("ada", tuple(clips)), Condition(), labels)))
    noisy = np.concatenate(list(perform(Script("ada", tuple(clips)), Condition(noise=hiss, snr_db=20), [])))
    assert labels == [(1.5, 2.5, "neutral"), (4.0, 5.0, "anger")]
    for start, end, _ in labels:
        assert rms(quiet[int(start * 16000) : int(end * 16000)]) == pytest.approx(LEVEL, rel=1e-3)
    assert rms(noisy - quiet) == pytest.approx(LEVEL / 10, rel=0.01)


def test_scripts_keep_to_one_speaker_and_use_no_clip_twice(tmp_path):
    counts = {("ada", "neutral"): 10, ("ada", "anger"): 6, ("bob", "neutral"): 6, ("bob", "anger"): 6}
    clips = [Clip(tmp_path / f"{who}{how}{n}", how, who) for (who, how), count in counts.items() for n in range(count)]
    [turn] = turns(clips, "anger")
    assert [(clip.speaker, clip.emotion) for clip in turn.clips] == [("ada", "neutral")] * 8 + [("ada", "anger")] * 4
    scripts = talks(clips, opening=5)
    assert sorted(clip.path for script in scripts for clip in script.clips) == sorted(clip.path for clip in clips)
    for script in scripts:
        assert {(clip.speaker, clip.emotion) for clip in script.clips[:5]} == {(script.name, "neutral")}
