"""The encoder expert in torch: Whisper's first layers, attentive pooling over time, and two linear outputs."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from carmood.training.encoder.whisper import Whisper

TOKEN_WIDTH = 256


class Outputs(NamedTuple):
    #: (batch, 2 * TOKEN_WIDTH): the tokens' weighted mean and deviation over time.
    embedding: Tensor
    #: Logits, (batch, classes) and (batch,).
    emotions: Tensor
    speech: Tensor


class Network(nn.Module):
    def __init__(self, weights: Path, layers: int, full_rate_layers: int, classes: int) -> None:
        super().__init__()
        self.whisper = Whisper(weights, layers, full_rate_layers)
        self.layer_votes = nn.Parameter(torch.zeros(layers - full_rate_layers))
        # A few of Whisper's channels are far larger than the rest and would drown them.
        self.balance = nn.BatchNorm1d(self.whisper.width, momentum=0.05)
        self.project = nn.Linear(self.whisper.width, TOKEN_WIDTH)
        self.attend = nn.Linear(TOKEN_WIDTH, 1)
        self.emotions = nn.Linear(2 * TOKEN_WIDTH, classes)
        self.speech = nn.Linear(2 * TOKEN_WIDTH, 1)

    def forward(self, log_mel: Tensor) -> Outputs:
        """log_mel (batch, frames, bands)."""
        votes = self.layer_votes.softmax(0)
        first, *later = (
            votes[index] * functional.layer_norm(output, (self.whisper.width,))
            for index, output in enumerate(self.whisper(log_mel))
        )
        mixed = sum(later, first)
        tokens = functional.gelu(self.project(self.balance(mixed.flatten(0, 1)).view(mixed.shape))).float()
        attention = self.attend(tokens).float().softmax(1)
        mean = (attention * tokens).sum(1)
        variance = (attention * tokens * tokens).sum(1) - mean * mean
        embedding = torch.cat([mean, variance.clamp_min(1e-4).sqrt()], 1)
        thinned = functional.dropout(embedding, 0.1, self.training)
        return Outputs(embedding, self.emotions(thinned).float(), self.speech(thinned)[:, 0].float())
