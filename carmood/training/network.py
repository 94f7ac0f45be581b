"""The encoder expert in torch: Whisper's first layers, attentive pooling over time, and two linear outputs."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from carmood.training.whisper import Whisper

POOLED_WIDTH = 256


class Network(nn.Module):
    def __init__(self, weights: Path, layers: int, classes: int) -> None:
        super().__init__()
        self.whisper = Whisper(weights, layers, 0)
        self.layer_votes = nn.Parameter(torch.zeros(layers))
        # A few of Whisper's channels are far larger than the rest and would drown them.
        self.balance = nn.BatchNorm1d(self.whisper.width, momentum=0.05)
        self.project = nn.Linear(self.whisper.width, POOLED_WIDTH)
        self.attend = nn.Linear(POOLED_WIDTH, 1)
        self.emotions = nn.Linear(2 * POOLED_WIDTH, classes)
        self.speech = nn.Linear(2 * POOLED_WIDTH, 1)

    def embed(self, log_mel: Tensor) -> Tensor:
        """(batch, frames, bands) -> (batch, 2 * POOLED_WIDTH): the weighted mean and deviation over time."""
        outputs = self.whisper(log_mel, 0.1 if self.training else 0.0)
        votes = self.layer_votes.softmax(0)
        mixed = torch.stack(
            [votes[i] * functional.layer_norm(x, (self.whisper.width,)) for i, x in enumerate(outputs)]
        ).sum(0)
        tokens = functional.gelu(self.project(self.balance(mixed.flatten(0, 1)).view(mixed.shape))).float()
        attention = self.attend(tokens).float().softmax(1)
        mean = (attention * tokens).sum(1)
        variance = (attention * tokens * tokens).sum(1) - mean * mean
        return torch.cat([mean, variance.clamp_min(1e-4).sqrt()], 1)

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the classes (batch, classes), and of speech (batch,)."""
        embedding = functional.dropout(self.embed(log_mel), 0.1, self.training)
        return self.emotions(embedding).float(), self.speech(embedding)[:, 0].float()
