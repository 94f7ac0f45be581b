"""The tuned branches in torch: small networks over the frozen trunk's tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

#: The width of a branch's own embedding.
EMBEDDING = 64


def paired(tokens: Tensor) -> Tensor:
    """(count, width) -> (count // 2, width): one for every 80 ms, which halves the cost and loses little."""
    even = tokens[: tokens.shape[0] // 2 * 2]
    return (even[0::2] + even[1::2]) / 2


class Branch(nn.Module):
    """A layer for each token, `depth` convolutions over time, and the attended mean and deviation."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth))
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(depth))
        self.attend = nn.Linear(width, 1)
        self.embed = nn.Linear(2 * width, EMBEDDING)

    def forward(self, tokens: Tensor, members: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Utterances lie end to end in `tokens`, so none is padded. `members` (utterances, tokens) marks each one's.

        `first` and `last` are the ends of each token's utterance.
        """
        x = functional.gelu(self.project(tokens))
        places = torch.arange(tokens.shape[0])
        for level, (norm, convolution) in enumerate(zip(self.norms, self.convolutions, strict=True)):
            here = norm(x)
            before = here.index_select(0, torch.maximum(places - 2**level, first))
            after = here.index_select(0, torch.minimum(places + 2**level, last))
            x = x + functional.gelu(convolution(torch.cat([before, here, after], 1)))
        attention = members * torch.sigmoid(self.attend(x)).T
        attention = attention / attention.sum(1, keepdim=True)
        mean = attention @ x
        deviation = (attention @ (x * x) - mean * mean).clamp_min(1e-4).sqrt()
        return self.embed(functional.dropout(torch.cat([mean, deviation], 1), 0.1, self.training))


class Embedder(nn.Module):
    """One utterance's tokens -> their standardised mean, then each branch's embedding."""

    def __init__(self, centre: Tensor, spread: Tensor, branches: Sequence[Branch]) -> None:
        super().__init__()
        self.centre, self.spread, self.branches = centre, spread, nn.ModuleList(branches)

    def forward(self, tokens: Tensor) -> Tensor:
        x = (paired(tokens) - self.centre) / self.spread
        members = torch.ones_like(x[:, :1]).T
        first = torch.zeros(1, dtype=torch.long)
        return torch.cat(
            [x.mean(0), *(branch(x, members, first, first + x.shape[0] - 1)[0] for branch in self.branches)]
        )
