"""Tunes the layers that follow the trunk, so that they hear the emotion and not the speaker, channel or corpus."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from carmood.bundle import Part
from carmood.emotions import NEUTRAL
from carmood.plumbing.progress import track
from carmood.training.encoder.export import export, quantised
from carmood.training.encoder.whisper import Layer, Whisper, find_weights, halved
from carmood.training.examples import Examples
from carmood.training.recipe import TrunkRecipe

#: The width of the tuned embedding.
EMBEDDING = 128
#: The deviation that tokens have inside Whisper. The trunk's have 1.
DEVIATION = 0.33
#: A batch has this many drives, of each so many neutral utterances and others, and of each so many random tokens.
DRIVES, CALM, MOVED, TOKENS = 5, 2, 4, 16
#: Each drive is moved by this much of the difference between two random drives' neutral speech.
SWAP = 0.8
#: The share of a speaker's neutral embedding that a second head has taken out. It makes emotions add to any voice.
ANCHOR = 0.8
#: In a corpus that lacks a class, that class's logit is lowered by this, so that the lack teaches less.
LACKING = 1.0
SMOOTHING, LEARNING_RATES = 0.1, [3e-4, 1e-3]


def pooled(tokens: Tensor) -> Tensor:
    """(..., count, width) -> (..., 2 * width): the mean and the deviation."""
    mean = tokens.mean(-2, keepdim=True)
    return torch.cat([mean.squeeze(-2), ((tokens - mean).square().mean(-2) + 1e-4).sqrt()], -1)


class Tuned(nn.Module):
    """Pairs of tokens (utterances, count, width) -> embeddings. One for every 80 ms halves the cost."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__()
        self.layers, self.embed = nn.ModuleList(layers), nn.Linear(2 * layers[0].width, EMBEDDING)

    def forward(self, x: Tensor) -> Tensor:
        x = x * DEVIATION
        for layer in self.layers:
            x = layer(x)[0]
        x = functional.layer_norm(x.float(), (self.embed.in_features // 2,))
        return self.embed(functional.dropout(pooled(x), 0.1, self.training))


class Embedder(nn.Module):
    """One utterance's tokens -> their standardised mean and deviation, then the tuned embedding."""

    def __init__(self, tuned: Tuned, sample: Tensor) -> None:
        super().__init__()
        self.tuned, self.centre, self.spread = tuned, sample.mean(0), sample.std(0) + 1e-3

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([(pooled(tokens) - self.centre) / self.spread, self.tuned(halved(tokens)[None])[0]])


class Batch(NamedTuple):
    tokens: Tensor
    #: (utterances, utterances): each row averages the other neutral utterances of its drive, if there are any.
    anchors: Tensor
    #: (utterances, classes) each, and (utterances,).
    targets: Tensor
    handicaps: Tensor
    weights: Tensor


class Batches:
    def __init__(self, examples: Examples) -> None:
        self._examples, rows = examples, examples.features
        self._calm = np.array(examples.classes)[examples.labels] == NEUTRAL
        self._drives = [np.flatnonzero(examples.drives == drive) for drive in np.unique(examples.drives)]
        odds = np.array([examples.weights[own].sum() for own in self._drives])
        self._odds = odds / odds.sum()
        calm = [own[self._calm[own]] for own in self._drives if self._calm[own].any()] or self._drives
        self._voices = np.array([np.concatenate([rows[row] for row in own]).mean(0, np.float32) for own in calm])
        corpora = np.unique(examples.corpora, return_inverse=True)[1]
        present = np.zeros((corpora.max() + 1, len(examples.classes)), bool)
        present[corpora, examples.labels] = True
        self._present: np.ndarray = present[corpora]

    def __call__(self, rng: np.random.Generator) -> Batch:
        drawn = [rng.permutation(self._drives[each]) for each in rng.choice(len(self._drives), DRIVES, p=self._odds)]
        drawn = [np.concatenate((own[self._calm[own]][:CALM], own[~self._calm[own]][:MOVED])) for own in drawn]
        rows, drives = np.concatenate(drawn, dtype=int), np.repeat(np.arange(DRIVES), [len(own) for own in drawn])
        features = (self._examples.features[row] for row in rows)
        pairs = [each[2 * np.resize(rng.permutation(len(each) // 2), TOKENS)[:, None] + [0, 1]] for each in features]
        one, other = self._voices[rng.integers(len(self._voices), size=(2, DRIVES))]
        tokens = (
            torch.from_numpy(np.array(pairs)).float().mean(2) + torch.from_numpy(SWAP * (one - other))[drives, None]
        )
        calm, present = self._calm[rows], self._present[rows]
        anchors = (drives[:, None] == drives) & calm & (rows[:, None] != rows)
        targets = (1 - SMOOTHING) * np.eye(present.shape[1])[self._examples.labels[rows]]
        arrays = (
            anchors / np.maximum(anchors.sum(axis=1, keepdims=True), 1),
            targets + SMOOTHING * present / present.sum(axis=1, keepdims=True),
            LACKING * ~present,
            # Anchors are drawn more often than their class's turn.
            np.where(calm, 0.4, 1.0),
        )
        return Batch(tokens, *(torch.tensor(each, dtype=torch.float32) for each in arrays))


def tune(tuned: Tuned, examples: Examples, epochs: float, seed: int) -> tuple[Tuned, nn.Linear]:
    """A moving average of the layers, and of the head on their embedding."""
    rng, batches = np.random.default_rng(seed), Batches(examples)
    steps = max(20, round(epochs * len(examples.labels) / (DRIVES * (CALM + MOVED))))
    plain, anchored = (nn.Linear(EMBEDDING, len(examples.classes)) for _ in range(2))
    network = nn.ModuleList([tuned, plain])
    average = AveragedModel(deepcopy(network), multi_avg_fn=get_ema_multi_avg_fn(max(0.0, 1 - 50 / steps)))
    groups = tuned.layers, nn.ModuleList([tuned.embed, plain, anchored])
    optimiser = torch.optim.AdamW([{"params": each.parameters()} for each in groups], weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATES, steps, pct_start=0.1, final_div_factor=1)
    halves = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    for step in track(range(1, steps + 1), "encoder: tuning"):
        batch = batches(rng)
        with torch.autocast("cpu", torch.bfloat16, enabled=halves):
            embeddings = tuned(batch.tokens).float()
        logits = torch.stack([plain(embeddings), anchored(embeddings - ANCHOR * batch.anchors @ embeddings)])
        losses = -(batch.targets * (logits - batch.handicaps).log_softmax(-1)).sum(-1)
        weights = torch.stack([batch.weights, batch.weights * batch.anchors.sum(1)])
        optimiser.zero_grad()
        ((losses * weights).sum() / batch.weights.sum()).backward()
        optimiser.step()
        schedule.step()
        if step % 10 == 0:
            average.update_parameters(network)
    network.load_state_dict(average.module.state_dict())
    return tuned, plain


def tune_embedder(examples: Examples, trunk: TrunkRecipe, layers: int, epochs: float, seed: int) -> Part:
    """The model that `EncoderExpert` embeds with, the `blocks` of its output, and the tuned block's `head`."""
    torch.manual_seed(seed)
    whisper = Whisper(find_weights(trunk.pretrained, trunk.revision), trunk.layers + layers, trunk.full_rate_layers)
    tuned, head = tune(Tuned(list(whisper.layers)[trunk.layers :]), examples, epochs, seed)  # type: ignore[arg-type]
    some = examples.features[:: 1 + len(examples.features) // 2000]
    embedder = Embedder(tuned, torch.stack([pooled(torch.from_numpy(each).float()) for each in some]))
    blocks = np.cumsum([0, 2 * whisper.width, EMBEDDING])
    model = export(embedder, {"tokens": (torch.zeros(51, whisper.width), 0)}, int(blocks[-1]))
    matrix = torch.vstack([head.weight.T, head.bias]).detach().numpy()
    return quantised(model, exact=["tuned/embed"]) | {"blocks": blocks, "head": matrix}
