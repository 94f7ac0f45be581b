"""The voice path, from samples to a final label, beside openSMILE and wav2vec2."""

from collections.abc import Iterator

import opensmile
import torch
from transformers import Wav2Vec2Config, Wav2Vec2Model

from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.drives.classify import classify, classify_config
from carmood.sound import RATE
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, against, side_by_side


def rows(material: Material) -> Iterator[Row]:
    yield from _compare("CREMA-D clips", material.clips("cremad", 24), "5x")
    yield from _compare("LibriSpeech clips", material.clips("librispeech", 8), "4x")


def _compare(name: str, clips: list, goal: str) -> Iterator[Row]:
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    # The default configuration is wav2vec2-base. Its speed does not depend on the weights' values.
    wav2vec = torch.inference_mode()(Wav2Vec2Model(Wav2Vec2Config()).eval().forward)
    with Analyser(classify_config(Config(words=WordsSettings(enabled=False)))) as analyser:
        ours, features = side_by_side(
            lambda: [classify(analyser, [clip]) for clip in clips],
            lambda: [smile.process_signal(clip, RATE) for clip in clips],
        )
    (network,) = side_by_side(lambda: [wav2vec(torch.from_numpy(clip)[None]) for clip in clips[:4]], rounds=1)
    network *= sum(map(len, clips)) / sum(map(len, clips[:4]))
    seconds = sum(map(len, clips)) / RATE
    measure = f"voice path, {name} of {seconds / len(clips):.1f} s"
    yield against(measure, ours, "openSMILE ComParE", features, seconds, goal)
    yield against(measure, ours, "wav2vec2-base", network, seconds, "20x")
