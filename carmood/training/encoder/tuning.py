"""Tunes the branches on cached tokens, so that they hear the emotion and not the speaker, the channel or the corpus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from carmood.bundle import Part
from carmood.emotions import NEUTRAL
from carmood.plumbing.progress import track
from carmood.training.encoder.branch import EMBEDDING, Branch, Embedder, paired
from carmood.training.encoder.export import export
from carmood.training.examples import Examples
from carmood.training.heads import ANCHOR_SHARE
from carmood.training.recipe import BranchRecipe

#: A batch has this many drives, and of each so many neutral utterances and others.
DRIVES, CALM, MOVED = 8, 3, 6
#: In a corpus that lacks a class, that class's logit is lowered by this, so that the lack teaches little.
LACKING = 2.0
#: Of the utterances, those of which only a part is heard; of the channels, those that an utterance loses.
CROPPED_SHARE, DROPPED_SHARE = 0.3, 0.1
SMOOTHING, LEARNING_RATE = 0.1, 2e-3
#: Tokens in the shortest crop: those of the first early estimate.
SHORTEST = 24


class Batch(NamedTuple):
    #: The arguments of `Branch`.
    inputs: tuple[Tensor, ...]
    #: (utterances, utterances): each row averages the other neutral utterances of its drive, if there are any.
    anchors: Tensor
    #: (utterances, classes) each, and (utterances,).
    targets: Tensor
    handicaps: Tensor
    weights: Tensor


class Batches:
    def __init__(self, examples: Examples) -> None:
        self._examples, rows = examples, examples.features
        sample = np.concatenate(rows[:: 1 + len(rows) // 2000], dtype=np.float32)
        self.centre, self.spread = torch.from_numpy(sample.mean(axis=0)), torch.from_numpy(sample.std(axis=0) + 1e-3)
        self._calm = np.array(examples.classes)[examples.labels] == NEUTRAL
        self._drives = [np.flatnonzero(examples.drives == drive) for drive in np.unique(examples.drives)]
        odds = np.array([examples.weights[own].sum() for own in self._drives])
        self._odds = odds / odds.sum()
        calm = [own[self._calm[own]] for own in self._drives if self._calm[own].any()] or self._drives
        means = [np.concatenate([rows[row] for row in own]).mean(axis=0, dtype=np.float32) for own in calm]
        self._voices = torch.from_numpy(np.array(means)) / self.spread
        corpora = np.unique(examples.corpora, return_inverse=True)[1]
        present = np.zeros((corpora.max() + 1, len(examples.classes)), bool)
        present[corpora, examples.labels] = True
        self._present = present[corpora]

    def __call__(self, rng: np.random.Generator, swap: float) -> Batch:
        drawn = [rng.permutation(self._drives[each]) for each in rng.choice(len(self._drives), DRIVES, p=self._odds)]
        drawn = [np.concatenate((own[self._calm[own]][:CALM], own[~self._calm[own]][:MOVED])) for own in drawn]
        rows, drives = np.concatenate(drawn), np.repeat(np.arange(DRIVES), [len(own) for own in drawn])
        crops = [_cropped(rng, self._examples.features[row]) for row in rows]
        lengths = torch.tensor([len(crop) // 2 for crop in crops])
        owners, ends = torch.repeat_interleave(lengths), lengths.cumsum(0)
        one, other = self._voices[rng.integers(len(self._voices), size=(2, DRIVES))]
        shifts = swap * (one - other) - self.centre / self.spread
        tokens = paired(torch.from_numpy(np.concatenate(crops)).float()).div_(self.spread).add_(shifts[drives][owners])
        tokens *= ((torch.rand(len(rows), len(self.centre)) > DROPPED_SHARE) / (1 - DROPPED_SHARE))[owners]
        members = (owners == torch.arange(len(rows))[:, None]).float()

        calm, present = self._calm[rows], self._present[rows]
        anchors = (drives[:, None] == drives) & calm & ~np.eye(len(rows), dtype=bool)
        # A corpus of one class, such as everyday talk, must be told from all others, or it would teach nothing.
        lone = present.sum(axis=1) == 1
        present[lone] = True
        targets = (1 - SMOOTHING) * np.eye(present.shape[1])[self._examples.labels[rows]]
        arrays = (
            anchors / np.maximum(anchors.sum(axis=1, keepdims=True), 1),
            targets + SMOOTHING * present / present.sum(axis=1, keepdims=True),
            LACKING * ~present,
            # Anchors are drawn more often than their class's turn.
            np.where(calm & ~lone, 0.4, 1.0),
        )
        inputs = tokens, members, (ends - lengths)[owners], (ends - 1)[owners]
        return Batch(inputs, *(torch.tensor(each, dtype=torch.float32) for each in arrays))


def _cropped(rng: np.random.Generator, tokens: np.ndarray) -> np.ndarray:
    """An even number of them: nearly all, or sometimes only the beginning or another part."""
    if rng.random() < CROPPED_SHARE and len(tokens) > SHORTEST:
        length = rng.integers(max(SHORTEST, len(tokens) // 2), len(tokens) + 1)
        tokens = tokens[rng.choice(np.array([0, rng.integers(len(tokens) - length + 1)])) :][:length]
    tokens = tokens[rng.integers(2) :]
    return tokens[: len(tokens) // 2 * 2]


def tune_branch(batches: Batches, classes: int, recipe: BranchRecipe, seed: int) -> Branch:
    """Under two heads, one of them on anchored embeddings. The result is a moving average of the weights."""
    torch.manual_seed(seed)
    rng, steps = np.random.default_rng(seed), recipe.steps
    branch = Branch(len(batches.centre), recipe.width, recipe.depth)
    plain, anchored = nn.Linear(EMBEDDING, classes), nn.Linear(EMBEDDING, classes)
    average = AveragedModel(branch, multi_avg_fn=get_ema_multi_avg_fn(max(0.0, 1 - 5 / steps)))
    parameters = nn.ModuleList([branch, plain, anchored]).parameters()
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, steps + 20, pct_start=0.1, final_div_factor=1
    )
    for _ in track(range(steps), "encoder: tuning a branch"):
        batch = batches(rng, recipe.swap)
        embeddings = branch(*batch.inputs)
        logits = torch.stack([plain(embeddings), anchored(embeddings - ANCHOR_SHARE * batch.anchors @ embeddings)])
        losses = -(batch.targets * (logits - batch.handicaps).log_softmax(-1)).sum(-1)
        weights = torch.stack([batch.weights, batch.weights * batch.anchors.sum(1)])
        optimiser.zero_grad()
        ((losses * weights).sum() / batch.weights.sum()).backward()
        optimiser.step()
        schedule.step()
        average.update_parameters(branch)
    assert isinstance(average.module, Branch)
    return average.module


def tune_embedder(examples: Examples, recipes: Sequence[BranchRecipe], seed: int) -> Part:
    """The model that `EncoderExpert` embeds with, and the `blocks` of its output: where each begins, and the end."""
    batches = Batches(examples)
    branches = [
        tune_branch(batches, len(examples.classes), recipe, 100 * seed + number)
        for number, recipe in enumerate(recipes)
    ]
    width = len(batches.centre)
    blocks = np.cumsum([0, width, *[EMBEDDING] * len(branches)])
    embedder = Embedder(batches.centre, batches.spread, branches)
    return export(embedder, {"tokens": (torch.zeros(50, width), 0)}, int(blocks[-1])) | {"blocks": blocks}
