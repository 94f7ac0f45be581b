import importlib.util
from pathlib import Path

import numpy as np
import pytest

from carmood.analyser import Analyser
from carmood.cli import main
from carmood.config import Config, WordsSettings
from carmood.corpora import augment as cabin
from carmood.corpora.clips import Clip, load_clips
from carmood.drives.classify import classify
from carmood.sound.cutter import Stepper
from carmood.sources.files import read_audio
from carmood.tomlfile import load_toml
from carmood.training.folds import deal, row_weights
from carmood.training.recipe import Recipe
from tests.needs import need

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture(scope="module", autouse=True)
def small_cabin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cabin, "SYNTHETIC_SOUNDS", 16)
        yield


@pytest.fixture(scope="module")
def clips(data):
    """Two angry and two sad clips of each of eight speakers."""
    listed = load_clips(
        data / "speech" / "manifest.csv", classes=("anger", "sadness"), corpora=["cremad"], splits=["dev"]
    )
    speakers = sorted({clip.speaker for clip in listed})[:8]
    return [clip for clip in listed if clip.speaker in speakers and clip.path.stem.split("_")[1] in ("DFA", "IOM")]


@pytest.fixture
def folder(clips, tmp_path):
    for clip in clips[:24]:
        link = tmp_path / "clips" / {"anger": "Angry", "sadness": "sad"}[clip.emotion] / clip.path.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(clip.path)
    return tmp_path / "clips"


def train(folder, *options):
    return main(["train", str(folder), "--out", f"{folder}.bundle", "--cache", f"{folder}.cache", *map(str, options)])


def test_a_folder_of_two_emotions_gives_a_bundle_that_tells_them_apart_in_new_speakers(folder, clips):
    assert train(folder) == 0
    with Analyser(Config(bundle=Path(f"{folder}.bundle"), words=WordsSettings(enabled=False))) as analyser:
        assert analyser.bundle.classes == ("anger", "sadness")
        results = [classify(analyser, [read_audio(clip.path)]).probabilities[clip.emotion] for clip in clips[24:]]
        first = analyser.bundle.identity
    assert np.mean(np.array(results) > 0.5) >= 0.75

    stamps = {path: path.stat().st_mtime_ns for path in Path(f"{folder}.cache").rglob("*.npz")}
    assert train(folder) == 0
    assert stamps == {path: path.stat().st_mtime_ns for path in Path(f"{folder}.cache").rglob("*.npz")}
    with Analyser(Config(bundle=Path(f"{folder}.bundle"), words=WordsSettings(enabled=False))) as analyser:
        assert analyser.bundle.identity == first


@pytest.mark.parametrize(
    ("recipe", "complaint"),
    [
        ("fold = 3", "did you mean `folds`"),
        ('[[experts]]\nkind = "gmm"', "no expert of kind 'gmm'"),
        ('[[experts]]\nkind = "cepstral_gmm"\nname = "voice"', "'voice' is taken"),
        ('[cabin]\nsteady = ["noise/*.wav"]', "no such file"),
        ('[labels]\nsad = ""', "two emotions at least"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_work(folder, recipe, complaint, capsys):
    (folder.parent / "recipe.toml").write_text(recipe)
    assert train(folder, "--recipe", folder.parent / "recipe.toml") == 2
    assert complaint in capsys.readouterr().err
    assert not list(folder.parent.rglob("*.npz"))


def test_the_commercial_recipe_names_no_corpus_that_forbids_it():
    recipe = load_toml(CONFIGS / "commercial_bundle.toml", Recipe)
    assert set(recipe.corpora) == {"cremad", "emodb", "librispeech"}
    assert recipe.detector and recipe.finetune and recipe.text, "it would borrow from the shipped bundle"
    assert not {"emovo", "commands"} & set(load_toml(CONFIGS / "default_bundle.toml", Recipe).corpora)


@pytest.mark.parametrize("seed", range(5))
def test_folds_part_the_speakers_and_weights_balance_the_classes(seed):
    rng = np.random.default_rng(seed)
    clips = [
        Clip(Path(), "ab"[int(rng.random() < 0.2)], f"s{who}", "xy"[who % 2]) for who in rng.integers(11, size=200)
    ]
    assert sorted(speaker for fold in deal(clips, 4) for speaker in fold) == sorted({clip.speaker for clip in clips})
    weights = row_weights(clips, {"x": 3, "y": 1})
    for corpus, emotion, share in ("x", "a", 3 / 8), ("x", "b", 3 / 8), ("y", "b", 1 / 8):
        assert weights[[(clip.corpus, clip.emotion) == (corpus, emotion) for clip in clips]].sum() == pytest.approx(
            share
        )


@pytest.fixture
def torch():
    need(importlib.util.find_spec("torch"), "fine-tuning needs the `finetune` extra")
    return importlib.import_module("torch")


def test_a_fitted_detector_runs_in_numba_and_finds_the_speech(torch, clips):
    from carmood.training.sounds.detector import fit_detector

    sounds = [read_audio(clip.path) for clip in clips]
    part = fit_detector(sounds[:24], cabin.Cabin(), hours=0.2, epochs=25, seed=0)
    found = np.concatenate([[step.speech for step in Stepper(part)(sound)] for sound in sounds[24:]])
    truth = np.concatenate([cabin.speech_frames(sound)[1::2] for sound in sounds[24:]])
    assert found[truth].mean() > found[~truth].mean() + 0.3
