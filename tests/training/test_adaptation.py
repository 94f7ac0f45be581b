import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.bundle import load_bundle
from carmood.cli import main
from carmood.config import AudioSettings, Config, RecordSettings, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.drives.spans import cut_out
from carmood.errors import CarmoodError
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.scores import score
from carmood.events import Gap
from carmood.sources.files import read_audio
from carmood.training.adaptation.adapt import Adapted, adapt, hear_clips, moved
from carmood.training.adaptation.correction import Correction, Corrector
from carmood.training.adaptation.trial import clip_results

VOICE = Config(words=WordsSettings(enabled=False))


@pytest.fixture(scope="module")
def heard(data):
    """Two speakers of a corpus that the bundle was not trained on."""
    clips = load_clips(data / "speech" / "manifest.csv", corpora=["emovo"], splits=["dev"])
    with Evaluator(VOICE, jobs=1) as evaluator:
        return hear_clips(evaluator, clips[::2])


def recalls(bundle, heard, correction):
    corrected = {clip: [moved(bundle, correction, each) for each in own] for clip, own in heard.items()}
    return score(list(heard), clip_results(bundle, corrected), bundle.classes)


def test_the_adapted_bundle_hears_what_the_comparison_took_it_to_and_fits_the_labels_better(bundle, heard, tmp_path):
    adapted = adapt(bundle, heard, "adapted")
    assert adapted.by_speaker and adapted.bundle.classes == bundle.classes
    assert recalls(bundle, heard, adapted.correction).uar > adapted.old.scores.uar
    clip = next(iter(heard))
    with Evaluator(VOICE, jobs=1) as evaluator:
        evaluator.analyser.bundle = adapted.bundle
        real = hear_clips(evaluator, [clip])[clip][0].votes["encoder"]
    assumed = moved(bundle, adapted.correction, heard[clip][0]).votes["encoder"]
    np.testing.assert_allclose([real.scores, real.contrast], [assumed.scores, assumed.contrast], atol=2e-3)


def test_one_speaker_s_calm_talk_does_not_teach_that_everything_is_calm(bundle, heard):
    speaker = next(iter(heard)).speaker
    calm = {clip: own * 2 for clip, own in heard.items() if (clip.speaker, clip.emotion) == (speaker, "neutral")}
    adapted = adapt(bundle, calm, "adapted")
    before = score(list(heard), clip_results(bundle, heard), bundle.classes)
    after = recalls(bundle, heard, adapted.correction)
    assert not adapted.by_speaker and adapted.new.scores.uar >= adapted.old.scores.uar
    assert after.uar >= before.uar and after.recall["anger"] > 0.6
    assert after.confusion["anger"]["neutral"] <= before.confusion["anger"]["neutral"] + 1


@pytest.fixture
def drives(tmp_path, speech):
    """A recording of the synthetic drive on two channels, with a gap, and its labels beside it."""
    config = Config(words=VOICE.words, audio=AudioSettings(roles=("ignore", "driver")))
    both = np.column_stack([speech[::-1], speech])
    with Analyser(
        Config(words=config.words, audio=config.audio, record=RecordSettings(folder=tmp_path / "drives"))
    ) as each:
        finals = [m for m in each.analyse([both[:80000], Gap(3.0), both[80000:]]) if getattr(m, "final", False)]
    (drive,) = (tmp_path / "drives").iterdir()
    rows = "".join(f"{m.start},{m.end},{'Angry' if 15 < m.start < 29 else 'calm'}\n" for m in finals)
    drive.with_suffix(".csv").write_text(f"start,end,emotion\n{rows}0,0.5,not the driver\n")
    return drive.parent


def test_a_label_is_cut_from_the_driver_s_channel_on_the_drive_s_clock(drives, speech, tmp_path):
    clips = load_clips(drives, labels={"calm": "neutral"})
    late = clips[-1]
    samples = read_audio(cut_out(clips, AudioSettings(), tmp_path / "cut")[-1].path)
    np.testing.assert_allclose(samples, speech[round((late.span[0] - 3) * 16000) :][: len(samples)], atol=1e-4)
    assert len(samples) == round((late.span[1] - late.span[0]) * 16000)


def test_a_manifest_may_name_stretches_and_one_beyond_its_file_is_refused(speech, tmp_path, capsys):
    soundfile.write(tmp_path / "a.wav", speech[:160000], 16000)
    (tmp_path / "m.csv").write_text("path;start;end;emotion\na.wav;1,2;4,5;neutral\na.wav;0:05;0:08;neutral\n")
    assert main(["evaluate", str(tmp_path / "m.csv"), "--no-words", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["clips"] == 2
    (tmp_path / "m.csv").write_text("path,start,end,emotion\na.wav,60,62,neutral\n")
    with pytest.raises(CarmoodError, match="a label begins at 60 s"):
        cut_out(load_clips(tmp_path / "m.csv"), AudioSettings(), tmp_path)


def test_train_adapts_to_a_labelled_drive_without_torch_or_scikit_learn(drives, bundle, tmp_path):
    program = "import sys; sys.modules.update(torch=None, sklearn=None); from carmood.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "train", drives, "--out", tmp_path / "new", "--force"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "| old" in done.stdout and "angry drives, alerted" in done.stdout, done.stderr
    new = load_bundle(tmp_path / "new")
    assert new.classes == bundle.classes and "anger" in new.manifest.alerts and new.identity != bundle.identity
    assert new.manifest.notices == bundle.manifest.notices


def test_a_worse_bundle_is_not_written(drives, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Adapted, "faults", ["its recall is lower"])
    assert main(["train", str(drives), "--out", str(tmp_path / "new")]) == 1
    assert "Nothing was written, as its recall is lower" in capsys.readouterr().out and not (tmp_path / "new").exists()


def test_each_way_of_being_worse_is_a_fault(bundle, heard):
    adapted = adapt(bundle, dict(list(heard.items())[::4]), "adapted")
    same = adapted._replace(new=adapted.old, swapped=[])
    assert not same.faults and same._replace(forgotten=0.2).faults
    chance = same.old._replace(scores=replace(same.old.scores, uar=0.15))
    assert same._replace(old=chance, new=chance).faults == ["its recall is near chance"]
    for change in {"angry_alerted": -1}, {"calm_alerted": 99}:
        assert len(same._replace(new=same.old._replace(**change)).faults) == 1


def test_swapped_labels_are_named_and_right_ones_are_not(bundle, heard):
    other = {"anger": "neutral", "neutral": "anger"}
    both = {clip: own for clip, own in heard.items() if clip.emotion in other}
    swapped = {dataclasses.replace(clip, emotion=other[clip.emotion]): own for clip, own in both.items()}
    assert "the labels anger and neutral look swapped" in adapt(bundle, swapped, "adapted").faults
    assert not adapt(bundle, both, "adapted").swapped


def test_a_correction_that_undoes_the_old_head_forgets_what_that_knew(bundle):
    encoder = bundle.parts["encoder"]
    corrector = Corrector(encoder, 1.0)
    assert corrector.forgotten(Correction(0 * encoder["weights"], np.zeros(7))) == 0
    assert corrector.forgotten(Correction(-2 * encoder["weights"], np.zeros(7))) > 0.5
