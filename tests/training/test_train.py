import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest

from carmood.analyser import Analyser
from carmood.cli import main
from carmood.config import Config, WordsSettings
from carmood.corpora import augment as cabin
from carmood.corpora.clips import Clip, deal, load_clips
from carmood.drives.classify import classify
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.sources.files import read_audio
from carmood.tomlfile import load_toml
from carmood.training.examples import Examples
from carmood.training.experts import fit_expert, score_examples
from carmood.training.extraction import row_weights, tokens_feature
from carmood.training.recipe import Recipe, TrunkRecipe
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


def train(folder, recipe):
    (path := folder.parent / "recipe.toml").write_text(recipe)
    return main(
        ["train", str(folder), "--out", f"{folder}.bundle", "--cache", f"{folder}.cache", "--recipe", str(path)]
    )


def test_a_folder_of_two_emotions_gives_a_bundle_that_tells_them_apart_in_new_speakers(folder, clips):
    assert train(folder, "") == 0
    with Analyser(Config(bundle=Path(f"{folder}.bundle"), words=WordsSettings(enabled=False))) as analyser:
        assert analyser.bundle.classes == ("anger", "sadness")
        results = [classify(analyser, [read_audio(clip.path)]).probabilities[clip.emotion] for clip in clips[24:]]
        first = analyser.bundle.identity
    assert np.mean(np.array(results) > 0.5) >= 0.75

    stamps = {path: path.stat().st_mtime_ns for path in Path(f"{folder}.cache").rglob("*.npz")}
    assert train(folder, "") == 0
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
        ("[trunk]", "give it the option `epochs`"),
        ("[detector]", "[sounds]"),
        ('[labels]\nsad = ""', "two emotions at least"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_work(folder, recipe, complaint, capsys):
    assert train(folder, recipe) == 2
    assert complaint in capsys.readouterr().err
    assert not list(folder.parent.rglob("*.npz"))


def test_the_default_recipe_fits_every_part_and_none_on_a_never_trained_corpus(bundle):
    recipe = load_toml(CONFIGS / "default_bundle.toml", Recipe)
    assert recipe.borrows_nothing and len(recipe.trunk.revision) == 40
    assert not {"ravdess", "nemo", "emovo", "commands"} & {*recipe.corpora, *recipe.voiceprint.corpora}
    assert sorted(corpus for group in recipe.held_out for corpus in group) == sorted(recipe.corpora)
    assert (recipe.notices, recipe.alerts) == (bundle.manifest.notices, bundle.manifest.alerts)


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


def test_the_shipped_trunk_reaches_a_worker_whole(bundle, speech):
    reader = pickle.loads(pickle.dumps(tokens_feature(bundle.parts["trunk"]))).reader()
    assert reader(Utterance(*Framer()(speech[:16000]))).shape == (25, 512)


def test_tuned_layers_run_without_torch_and_learn_what_the_frozen_mean_and_deviation_cannot_show(tmp_path):
    need(importlib.util.find_spec("torch"), "tuning needs the `finetune` extra")
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    sizes = {"encoder_attention_heads": 1, "decoder_attention_heads": 1, "encoder_ffn_dim": 256, "decoder_layers": 0}
    WhisperForConditionalGeneration(WhisperConfig(d_model=64, init_std=0.1, **sizes)).save_pretrained(tmp_path)
    rng = np.random.default_rng(0)
    labels, drives = np.tile([0, 1], 120), np.repeat(np.arange(20), 12)
    # The classes differ only in whether the two halves of a token move together or against each other.
    waves = [np.repeat(rng.normal(size=rng.integers(12, 30)), 2)[:, None] for _ in labels]
    tokens = [
        (wave * np.repeat([1, 1 - 2 * label], 32) + rng.normal(0, 0.3, (len(wave), 64))).astype(np.float32)
        for wave, label in zip(waves, labels, strict=True)
    ]
    examples = Examples(tokens, labels, drives, ("anger", "neutral"), (drives % 2).astype(str), drives, np.ones(240))
    part = fit_expert("encoder", examples.select(drives < 15), None, TrunkRecipe(pretrained=str(tmp_path)), epochs=30)
    unheard = examples.select(drives >= 15)
    assert (score_examples("encoder", part, unheard).argmax(axis=1) == unheard.labels).mean() > 0.85
