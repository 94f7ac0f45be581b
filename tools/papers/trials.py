"""The papers' experiments on public corpora, with the stages of `carmood train` and the recipes in configs/papers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from carmood.bundle import Bundle, Part
from carmood.classifiers.mlp import log_softmax
from carmood.corpora.clips import Clip
from carmood.emotions import EMOTIONS
from carmood.evaluation.metrics import NO_SPEECH, weighted_recall
from carmood.fusion.pooling import pool_logs
from carmood.fusion.voice import fuse_rows
from carmood.fusion.words import fuse
from carmood.plumbing.progress import track
from carmood.sound.statics import NAMES, Statics
from carmood.tomlfile import load_toml
from carmood.training.experts import fit_expert, score_examples
from carmood.training.extraction import Extracted, Kind, extract, features_of, row_weights
from carmood.training.folds import HeldOut, fit_experts
from carmood.training.fusion.logistic import fit_voice_fusion
from carmood.training.fusion.pairs import construct_pairs, fit_fusion
from carmood.training.papers.static import lda_recall
from carmood.training.recipe import Recipe
from carmood.voice.experts import expert_class

RECIPES = Path(__file__).parents[2] / "configs" / "papers"
FOLDS = 3

#: Expert -> its boost.
Team = dict[str, float]
#: System -> its decision for each clip.
Decisions = dict[str, np.ndarray]


def recipe(name: str) -> Recipe:
    return replace(load_toml(RECIPES / f"{name}.toml", Recipe), folds=FOLDS)


def team(name: str) -> Team:
    return {expert.title: expert.boost for expert in recipe(name).experts}


def labels_of(clips: Sequence[Clip], classes: tuple[str, ...]) -> np.ndarray:
    return np.array([classes.index(clip.emotion) for clip in clips])


def decide(clips: Sequence[Clip], heard: Extracted, scores: np.ndarray) -> np.ndarray:
    """As `classify` does: a clip's utterances are pooled by duration, and one with none scored is wrong."""
    scored = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(scores).any(axis=1)):
        scored[heard.clips[row]].append(row)
    logs = log_softmax(scores)
    found = {clip: pool_logs(logs[rows], heard.seconds[rows]).argmax() for clip, rows in scored.items()}
    return np.array([found.get(clip, NO_SPEECH) for clip in clips])


@dataclass(frozen=True)
class Trial:
    """Experts fitted on some speakers, and their scores for the utterances of others."""

    classes: tuple[str, ...]
    clips: Sequence[Clip]
    heard: Extracted
    scores: dict[str, np.ndarray]
    held_out: HeldOut

    def fusion(self, members: Team) -> Part:
        held = self.held_out
        scores, weights = (
            {name: held.scores[name] for name in members},
            row_weights(held.heard.clips, {}) * held.heard.seconds,
        )
        return fit_voice_fusion(scores, labels_of(held.heard.clips, self.classes), weights=weights, boost=members)

    def decisions(self, teams: dict[str, Team]) -> Decisions:
        """Of each expert alone, and of each team fused."""
        scores = self.scores | {name: fuse_rows(self.fusion(members), self.scores) for name, members in teams.items()}
        return {name: decide(self.clips, self.heard, rows) for name, rows in scores.items()}


@dataclass(frozen=True)
class Laboratory:
    """`bundle` lends its speech detector and its word scores."""

    bundle: Bundle
    cache: Path

    def _heard(self, clips: Sequence[Clip], kinds: Sequence[Kind]) -> Extracted:
        return extract(clips, ["clean"], features_of(kinds), self.cache, self.bundle.parts["detector"])

    def trial(self, plan: Recipe, classes: tuple[str, ...], train: Sequence[Clip], test: Sequence[Clip]) -> Trial:
        parts, held_out = fit_experts(plan, train, train, classes, self.bundle.parts, self.cache)
        extractors = [expert_class(expert.kind).extractor for expert in plan.experts]
        heard = self._heard(test, extractors)
        scores = {
            expert.title: score_examples(expert.kind, parts[expert.title], heard.examples(extractor, classes))
            for expert, extractor in zip(plan.experts, extractors, strict=True)
        }
        return Trial(classes, test, heard, scores, held_out)

    def leave_one_speaker_out(
        self, plan: Recipe, classes: tuple[str, ...], clips: Sequence[Clip], teams: dict[str, Team]
    ) -> Decisions:
        """The fusion too is fitted afresh for each speaker, on folds of the others."""
        speakers = np.array([clip.speaker for clip in clips])
        decisions: Decisions = {}
        for speaker in track(np.unique(speakers), "leaving one speaker out"):
            train, test = ([clip for clip in clips if (clip.speaker == speaker) == own] for own in (False, True))
            for name, found in self.trial(plan, classes, train, test).decisions(teams).items():
                decisions.setdefault(name, np.zeros(len(clips), int))[speakers == speaker] = found
        return decisions

    def speaker_dependent(self, plan: Recipe, classes: tuple[str, ...], clips: Sequence[Clip]) -> Decisions:
        """Schuller's section 4.5: fitted on two thirds of one speaker's clips and tested on the rest, three times."""
        heard = self._heard(clips, [Statics])
        examples = heard.examples(Statics, classes)
        shuffled = [clips[index] for index in np.random.default_rng(plan.seed).permutation(len(clips))]
        dealt = sorted(shuffled, key=lambda clip: (clip.speaker, clip.emotion))
        third_of = {clip: turn % 3 for turn, clip in enumerate(dealt)}
        thirds = np.array([third_of[clip] for clip in heard.clips])
        decisions = {}
        for expert in track(plan.experts, "speaker-dependent"):
            scores = np.full((len(thirds), len(classes)), np.nan)
            for speaker, third in set(zip(examples.speakers, thirds, strict=True)):
                own = examples.speakers == speaker
                part = fit_expert(expert.kind, examples.select(own & (thirds != third)), **expert.options)
                held = own & (thirds == third)
                scores[held] = score_examples(expert.kind, part, examples.select(held))
            decisions[expert.title] = decide(clips, heard, scores)
        return decisions

    def ranking(self, classes: tuple[str, ...], clips: Sequence[Clip]) -> dict[str, float]:
        """The LDA recall of each static feature alone, and of all those of pitch and of energy."""
        examples = self._heard(clips, [Statics]).examples(Statics, classes)
        examples = examples.select(np.array([len(rows) > 0 for rows in examples.features]))
        groups = {name: [column] for column, name in enumerate(NAMES)}
        groups |= {kind: [i for i, name in enumerate(NAMES) if name.startswith(kind)] for kind in ("pitch", "energy")}
        return {name: lda_recall(examples, columns) for name, columns in groups.items()}

    def with_words(self, trial: Trial, voice: Team, mix: dict[str, float]) -> list[float]:
        """Error rates of voice, words, their mean and the MLP. Fitting and testing share no speaker and no text."""
        classes, part = trial.classes, trial.fusion(voice)
        words = {name: each for name, each in self.bundle.parts.items() if name.startswith("words_")}
        shared: dict[str, Any] = {
            "words_parts": words,
            "class_of": dict(zip(classes, classes, strict=True)),
            "mix": mix,
        }
        known = fuse_rows(part, trial.held_out.scores), labels_of(trial.held_out.heard.clips, classes)
        mlp = fit_fusion(*known, classes, half=0, **shared)
        pairs = construct_pairs(fuse_rows(part, trial.scores), trial.heard.labels(classes), classes, half=1, **shared)
        said = pairs.words[:, [EMOTIONS.index(name) for name in classes]]
        systems = pairs.voice, said, np.exp(pairs.voice) + said, fuse(mlp, pairs.voice, pairs.words)
        right = partial(weighted_recall, pairs.labels)
        return [1 - right(scores.argmax(axis=1)) for scores in systems]
