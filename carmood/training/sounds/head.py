"""Fits the head that says what an utterance is."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from carmood.bundle import Part
from carmood.plumbing.progress import track
from carmood.sound.melody import CUES
from carmood.training.sounds.examples import Example, make_examples
from carmood.training.sounds.material import Material
from carmood.voice.sounds import CONTEXT, GUARDED, KINDS, Kind
from carmood.voice.trunk import Trunk

FIRST, SECOND = 96, 64
BATCH = 64
#: An outburst needs odds of three to one, and speech must be likelier than not.
THRESHOLDS: dict[Kind, float] = {"scream": 0.75, "laughter": 0.75, "speech": 0.5}
#: The share of an utterance's token features that is dropped, and of utterances that keep their cues alone.
#: Both keep the head from knowing its few songs and screamers by heart.
DROPPED, DEAF = 0.3, 0.1
#: Deviations by which each feature is shifted for a whole utterance, as by another voice or microphone.
NOISE = 1.0
DECAY = 0.3
#: What an example of each kind counts. A false outburst is worse than a missed one.
COSTS = [{"scream": 0.5, "laughter": 0.35}.get(kind, 1.0) for kind in KINDS]


class _Network(nn.Module):
    """`Sounds.probabilities`, for padded batches."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width + CUES, FIRST)
        self.second = nn.Linear(len(CONTEXT) * FIRST, SECOND)
        self.output = nn.Linear(FIRST + 2 * SECOND, len(KINDS))

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        batch, count, _ = inputs.shape
        places = torch.arange(count)
        real = (places < lengths[:, None])[..., None]
        first = self.first(inputs).relu() * real
        around = torch.minimum((places[:, None] + torch.from_numpy(CONTEXT)).clamp(0), lengths[:, None, None] - 1)
        rows = (around + count * torch.arange(batch)[:, None, None]).flatten()
        second = self.second(first.flatten(0, 1).index_select(0, rows).view(batch, count, -1)).relu() * real
        pooled = torch.cat((first.sum(1) / lengths[:, None], second.sum(1) / lengths[:, None], second.amax(1)), 1)
        return self.output(functional.dropout(pooled, 0.1))


def fit_sounds(material: Material, detector: Part, trunk: Trunk, *, scenes: int, epochs: int, seed: int) -> Part:
    return fit_head(make_examples(material, detector, trunk, scenes=scenes, seed=seed), epochs=epochs, seed=seed)


def fit_head(examples: Sequence[Example], *, epochs: int, seed: int) -> Part:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sample = np.concatenate([example.tokens for example in examples[:2000]], dtype=np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    centre, scale = torch.from_numpy(mean), torch.from_numpy(1 / spread)
    lengths = np.array([len(example.cues) for example in examples])
    # Examples of about one length share a batch, so that little of it is padding.
    orders = (np.argsort(lengths * rng.uniform(1, 1.25, len(lengths))) for _ in range(epochs))
    epoch_batches = (np.array_split(order, max(1, len(order) // BATCH)) for order in orders)
    batches = [each[index] for each in epoch_batches for index in rng.permutation(len(each))]

    network = _Network(len(mean))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=len(batches) + 1, pct_start=0.15)
    for batch in track(batches, "sounds: fitting"):
        tokens, cues, kinds = zip(*(examples[index] for index in batch), strict=True)
        heard = (_padded(tokens) - centre) * scale + NOISE * torch.randn(len(batch), 1, len(mean))
        heard *= functional.dropout(torch.ones(len(batch), 1, len(mean)), DROPPED) * (
            torch.rand(len(batch), 1, 1) > DEAF
        )
        logits = network(torch.cat((heard, _padded(cues)), 2), torch.from_numpy(lengths[batch]))
        optimiser.zero_grad()
        functional.cross_entropy(logits, torch.tensor(kinds), torch.tensor(COSTS), label_smoothing=0.02).backward()
        optimiser.step()
        schedule.step()

    fitted = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    part = {
        name: np.vstack((fitted[f"{name}.weight"].T, fitted[f"{name}.bias"])) for name, _ in network.named_children()
    }
    # The tokens' scaling moves into the first layer.
    part["first"][: len(mean)] /= spread[:, None]
    part["first"][-1] -= mean @ part["first"][: len(mean)]
    part["thresholds"] = np.array([THRESHOLDS[kind] for kind in GUARDED])
    return {name: np.ascontiguousarray(array) for name, array in part.items()}


def _padded(rows: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.from_numpy(each) for each in rows], batch_first=True).float()
