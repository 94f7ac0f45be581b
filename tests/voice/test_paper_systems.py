"""Each system of the papers, from training through a saved bundle to the monitor."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from carmood.bundle import load_bundle, save_bundle
from carmood.classifiers.mlp import log_softmax
from carmood.corpora.clips import Clip, load_clips
from carmood.messages import Estimate
from carmood.monitor import Monitor
from carmood.sound import RATE
from carmood.sound.cutter import cut
from carmood.tomlfile import load_toml
from carmood.training.build import build
from carmood.training.experts import check_options, score_examples
from carmood.training.extraction import extract, features_of
from carmood.training.recipe import Recipe
from carmood.voice.experts import KINDS, expert_class

RECIPES = Path(__file__).parents[2] / "configs" / "papers"
FUSED = load_toml(RECIPES / "fused.toml", Recipe)


@pytest.fixture(scope="module")
def trained(bundle, speech, tmp_path_factory):
    """Synthetic sentences as speakers, and three speeds as emotions."""
    folder, clips = tmp_path_factory.mktemp("papers"), []
    sentences = [each.samples for _, each in cut(bundle.parts["detector"], speech) if each.seconds > 1.5][:6]
    for number, sentence in enumerate(sentences):
        for emotion, speed in {"anger": 1.2, "neutral": 1.0, "sadness": 0.85}.items():
            clips.append(Clip(folder / f"{number}-{emotion}.wav", emotion, f"speaker {number % 3}"))
            soundfile.write(clips[-1].path, np.pad(soxr.resample(sentence, speed, 1), RATE // 2), RATE, "FLOAT")
    built = build(FUSED, clips, folder / "cache")
    save_bundle(built, folder / "bundle")
    return built, clips, folder


def test_every_system_streams_with_the_scores_that_it_had_in_training(trained):
    built, clips, folder = trained
    assert set(built.manifest.experts.values()) == set(KINDS) - {"encoder"}
    loaded, estimates = load_bundle(folder / "bundle"), []
    for clip in clips:
        monitor, samples = Monitor(loaded), soundfile.read(clip.path, dtype="float32")[0]
        messages = [each for block in np.array_split(samples, 37) for each in monitor.push(block)] + monitor.finish()
        estimates += [each for each in messages if isinstance(each, Estimate)]
    finals = [each for each in estimates if each.final]
    assert len(clips) <= len(finals) < len(estimates)

    for name, kind in built.manifest.experts.items():
        extractor = expert_class(kind).extractor
        heard = extract(clips, ["clean"], features_of([extractor]), folder / "cache", built.parts["detector"])
        examples = heard.examples(extractor, built.classes)
        expected = np.exp(log_softmax(score_examples(kind, built.parts[name], examples)))
        expected = expected[np.argsort([clips.index(clip) for clip in heard.clips], kind="stable")]
        streamed = [[each.experts.get(name, {}).get(emotion, np.nan) for emotion in built.classes] for each in finals]
        np.testing.assert_allclose(streamed, expected, atol=2e-4, err_msg=name)
        assert np.nanstd(expected, axis=0).max() > 0.01, name


def test_the_car_needs_no_scikit_learn_and_goes_on_without_parselmouth(trained):
    _, clips, folder = trained
    script = """
import pathlib, sys
sys.modules["sklearn"] = sys.modules["parselmouth"] = None
import soundfile
from carmood.bundle import load_bundle
from carmood.monitor import Monitor
monitor = Monitor(load_bundle(pathlib.Path(sys.argv[1])))
final = [each for each in monitor.push(soundfile.read(sys.argv[2])[0]) if getattr(each, "final", False)][0]
print(*monitor.absent_experts, len(final.experts.keys() & monitor.bundle.manifest.experts))
"""
    command = [sys.executable, "-c", script, folder / "bundle", clips[1].path]
    assert subprocess.check_output(command, text=True).split() == ["prosody_gmm", "prosody_ubm", "10"]


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_recipe_names_real_experts_and_options(path):
    recipe = load_toml(path, Recipe)
    for expert in recipe.experts:
        check_options(expert.kind, expert.options)
    boosted = [expert.kind for expert in recipe.experts if expert.boost > 1]
    assert boosted == (["cepstral_gmm"] if path.stem in ("two-class-2", "two-class-4") else [])


TWO = {"NEG": "negative", "IDL": "idle", "touchy": "negative", "Anger": "negative", "motherese": "idle", "joy": "idle"}
FIVE = {"A": "anger", "E": "emphatic", "N": "neutral", "P": "positive", "R": "rest", "reprimanding": "anger"}


@pytest.mark.parametrize(("name", "meanings"), [*((f"two-class-{n}", TWO) for n in range(1, 5)), ("five-class", FIVE)])
def test_fau_aibos_labels_reach_the_papers_classes(name, meanings, tmp_path):
    for label in meanings:
        soundfile.write(tmp_path / f"{label}.wav", np.zeros(RATE), RATE)
    (tmp_path / "chunks.csv").write_text("path,emotion\n" + "".join(f"{label}.wav,{label}\n" for label in meanings))
    recipe = load_toml(RECIPES / f"{name}.toml", Recipe)
    clips = load_clips(tmp_path / "chunks.csv", classes=recipe.allowed_classes, labels=recipe.labels)
    assert {clip.path.stem: clip.emotion for clip in clips} == meanings
