from collections import Counter

import numpy as np
import parselmouth

from carmood.corpora.clips import load_clips
from carmood.corpora.intonation import construct_surprise
from carmood.sound import RATE
from carmood.sources.files import read_audio


def late_rise(clip):
    """Semitones from the first half's median pitch to the top of the second half."""
    pitch = parselmouth.Sound(read_audio(clip.path), RATE).to_pitch().selected_array["frequency"]
    early, late = np.array_split(12 * np.log2(pitch[pitch > 0]), 2)
    return np.quantile(late, 0.85) - np.median(early)


def test_constructed_surprise_rises_late_and_its_controls_keep_label_and_melody(data, tmp_path):
    clips = load_clips(data / "speech" / "manifest.csv", classes=["neutral"], corpora=["cremad"], splits=["dev"])
    speakers = sorted({clip.speaker for clip in clips})[:3]
    made = construct_surprise([clip for clip in clips if clip.speaker in speakers], tmp_path, 0)
    assert Counter((clip.corpus, clip.emotion) for clip in made) == {
        ("cremad_intoned", "surprise"): 12,
        ("cremad_intoned", "neutral"): 12,
    }
    surprised, calm = ([late_rise(clip) for clip in made if clip.emotion == each] for each in ("surprise", "neutral"))
    assert np.median(surprised) > np.median(calm) + 3
