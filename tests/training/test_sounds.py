import importlib

import numpy as np
import pytest
import soundfile

from carmood.corpora import augment, throat
from carmood.corpora.clips import Clip
from carmood.sound import RATE
from carmood.sound.cutter import cut
from carmood.sound.melody import CUES
from carmood.sound.steps import Stepper
from carmood.training.sounds.examples import Example, make_examples
from carmood.training.sounds.material import gather
from carmood.voice.sounds import KINDS, Sounds
from tests.needs import need


@pytest.fixture
def torch():
    need(importlib.util.find_spec("torch"), "fitting networks needs the `finetune` extra")


@pytest.fixture(scope="module")
def material(tmp_path_factory, bundle, speech):
    folder, rng = tmp_path_factory.mktemp("sounds"), np.random.default_rng(0)
    clips = []
    for index, (_, utterance) in enumerate(cut(bundle.parts["detector"], speech[: len(speech) // 2])):
        clips.append(Clip(folder / f"{index}.wav", "neutral"))
        soundfile.write(clips[-1].path, utterance.samples, RATE)
    rows = ["path,speaker,label,split", "never_read.wav,b,fear,test"]
    for index, (label, make) in enumerate([("fear", throat.scream), ("amusement", throat.bark)] * 3):
        soundfile.write(folder / f"burst{index}.wav", np.pad(make(rng), RATE // 5) / 20, RATE)
        rows.append(f"burst{index}.wav,a,{label},train")
    (folder / "bursts.csv").write_text("\n".join(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(augment, "SYNTHETIC_SOUNDS", 15)
        return gather(clips, folder / "bursts.csv", [], augment.Cabin(), size=30)


def test_a_fitted_detector_runs_in_numba_and_finds_the_speech(torch, material, speech):
    from carmood.training.sounds.detector import fit_detector

    part = fit_detector(material, hours=0.1, epochs=45, seed=0)
    unheard = speech[len(speech) // 2 :]
    found = np.array([step.speech for step in Stepper(part)(unheard)])
    truth = augment.speech_frames(unheard)[1::2]
    assert found[truth].mean() > found[~truth].mean() + 0.2


def test_scenes_give_examples_of_every_kind_whole_and_at_the_first_look(bundle, material):
    def trunk(utterance):
        return np.zeros((len(utterance.mel) // 4, 2))

    examples = make_examples(material, bundle.parts["detector"], trunk, scenes=120, seed=1)
    assert {example.kind for example in examples} == set(range(len(KINDS)))
    assert all(len(example.tokens) == len(example.cues) for example in examples)
    assert np.bincount([len(example.cues) for example in examples]).argmax() == 24


def test_the_fitted_head_tells_new_examples_apart_in_numpy(torch):
    from carmood.training.sounds.head import fit_head

    rng = np.random.default_rng(0)

    def example(kind):
        count = rng.integers(8, 40)
        tokens = 50 + 7 * (rng.standard_normal((count, 20)) + 2 * (np.arange(20) % len(KINDS) == kind))
        return Example(tokens.astype(np.float16), rng.standard_normal((count, CUES), np.float32), kind)

    part = fit_head([example(index % len(KINDS)) for index in range(640)], epochs=8, seed=0)
    sounds = Sounds(part)
    unseen = [example(kind) for kind in range(len(KINDS))]
    assert tuple(sounds.decide(sounds.probabilities(each.tokens, each.cues)).kind for each in unseen) == KINDS
