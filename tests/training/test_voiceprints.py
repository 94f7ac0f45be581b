from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from carmood.corpora.clips import Clip, load_clips
from carmood.errors import CarmoodError
from carmood.sources.files import read_audio
from carmood.speakers.voiceprint import Voiceprints
from carmood.training.recipe import CabinRecipe
from carmood.training.speakers.cars import PEOPLE, plan_cars
from carmood.training.speakers.projection import discriminants
from carmood.training.speakers.resemblyzer import export_resemblyzer
from carmood.training.speakers.trials import Labels, draw_trials
from carmood.training.speakers.voiceprints import fit_voiceprint
from tests.sound.signals import utterance_of


def test_a_car_holds_a_few_speakers_of_one_corpus_and_mostly_calm_and_angry_clips():
    emotions = ["neutral", "anger", "joy", "fear", "sadness"] * 12
    clips = [
        Clip(Path(f"{speaker}-{index}"), emotion, f"speaker {speaker}", f"corpus {speaker % 2}")
        for speaker in range(30)
        for index, emotion in enumerate(emotions)
    ]
    cars = plan_cars(clips, 0, harsh=False)
    for car in cars:
        assert len({clip.corpus for clip in car.clips}) == 1
        assert 2 <= len({clip.speaker for clip in car.clips}) <= PEOPLE
    aboard = [clip for car in cars for clip in car.clips]
    assert len(set(aboard)) == len(aboard)
    assert {clip.speaker for clip in aboard} == {clip.speaker for clip in clips}
    assert [emotion for emotion, _ in Counter(clip.emotion for clip in aboard).most_common(2)] == ["neutral", "anger"]


def test_trials_stay_in_one_car_and_never_share_an_utterance():
    row = np.arange(120)
    emotions = np.array(["neutral", "anger", "joy"])[row % 3]
    labels = Labels(row * 0, row // 40, (row // 10).astype(str), emotions, np.full(120, 2.5))
    trials = draw_trials(np.eye(120), labels, 200, np.random.default_rng(0))
    assert trials.same.sum() == (~trials.same).sum() > 150
    for a, a_weight, b, _, same in zip(*trials, strict=True):
        (one,), (other,) = (set(np.flatnonzero(side) // 10) for side in (a, b))
        assert (one == other, one // 4, a @ b, a_weight) == (same, other // 4, 0, np.count_nonzero(a))


def test_discriminants_follow_the_person_and_neither_mood_nor_car():
    rng = np.random.default_rng(0)
    people = np.arange(2000) // 10
    rows = rng.normal(0, 0.3, (2000, 3))
    rows += np.c_[rng.normal(size=200)[people], rng.normal(size=2000), rng.normal(size=40)[people // 5]]
    person, mood, car = np.abs(discriminants(rows, people, people // 5, 1, shrinkage=0.1)[:3, 0])
    assert person > 10 * max(mood, car)


@pytest.fixture(scope="module")
def few(data):
    """Three speakers of each of two corpora."""
    clips = load_clips(data / "speech" / "manifest.csv", corpora=["cremad", "emodb"], splits=["train"])
    speakers = [sorted({clip.speaker for clip in clips if clip.corpus == name})[:3] for name in ("cremad", "emodb")]
    return [[clip for clip in clips if clip.speaker == speaker][::3][:6] for speaker in np.ravel(speakers)]


def test_a_fitted_part_runs_and_knows_its_speakers(bundle, few, tmp_path):
    part = fit_voiceprint(
        bundle.parts["voiceprint"],
        bundle.parts["detector"],
        [clip for own in few for clip in own],
        CabinRecipe(),
        tmp_path,
    )
    assert part.keys() == bundle.parts["voiceprint"].keys()
    voiceprints = Voiceprints(part)
    vectors = np.array([[voiceprints(utterance_of(read_audio(clip.path))) for clip in own] for own in few])
    first, second = vectors[:, :3].mean(axis=1), vectors[:, 3:].mean(axis=1)
    ratios = np.array([[voiceprints.log_ratio(one, 3, other, 3) for other in second] for one in first])
    assert (ratios.argmax(axis=1) == np.arange(6)).all()


def test_one_corpus_is_refused_before_any_work(bundle, few, tmp_path):
    clips = [replace(clip, corpus="own") for own in few for clip in own]
    with pytest.raises(CarmoodError, match="two corpora"):
        fit_voiceprint(bundle.parts["voiceprint"], bundle.parts["detector"], clips, CabinRecipe(), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"PK", "is not Resemblyzer's wheel")])
def test_a_missing_or_other_wheel_is_refused_with_the_command_that_gets_it(tmp_path, content, cause):
    if content:
        (tmp_path / "some.whl").write_bytes(content)
    with pytest.raises(CarmoodError, match=f"{cause}.*pip download"):
        export_resemblyzer(tmp_path / "some.whl")
