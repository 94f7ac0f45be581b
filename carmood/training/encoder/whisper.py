"""The first layers of Whisper's encoder in torch, for batches of any length."""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from carmood.sound import MEL_BANDS

HEAD_WIDTH = 64
#: Positions kept of Whisper's 1500: 8 s, more than the longest utterance.
POSITIONS = 400


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        """x (batch, tokens, width)."""
        batch, tokens, width = x.shape
        heads = self.query_key_value(self.attention_norm(x)).view(batch, tokens, 3, width // HEAD_WIDTH, HEAD_WIDTH)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        mixed = (query @ key.transpose(2, 3) * HEAD_WIDTH**-0.5).softmax(-1) @ value
        x = x + self.merge(mixed.transpose(1, 2).reshape(batch, tokens, width))
        return x + self.shrink(functional.gelu(self.expand(self.feed_norm(x))))


class Whisper(nn.Module):
    """Log-mel (batch, frames, MEL_BANDS) -> each half-rate layer's output (batch, tokens, width).

    Tokens come every 20 ms, and every 40 ms after the first `full_rate_layers`, which halves the cost of the rest.
    """

    positions: Tensor

    def __init__(self, weights: Path, layers: int, full_rate_layers: int) -> None:
        super().__init__()
        self.full_rate_layers = full_rate_layers
        with safe_open(weights, "pt") as file:

            def read(name: str) -> Tensor:
                return file.get_tensor(f"model.encoder.{name}").float()

            def load(module: nn.Module, name: str) -> None:
                module.load_state_dict({key: read(f"{name}.{key}") for key in ("weight", "bias")})

            first = read("conv1.weight")
            self.width = width = len(first)
            # The bands above ours are taken to equal our highest.
            first[:, MEL_BANDS - 1] += first[:, MEL_BANDS:].sum(1)
            # Both convolutions are matrix products over three stacked frames.
            self.first, self.second = nn.Linear(3 * MEL_BANDS, width), nn.Linear(3 * width, width)
            for linear, taps, name in (
                (self.first, first[:, :MEL_BANDS], "conv1"),
                (self.second, read("conv2.weight"), "conv2"),
            ):
                linear.load_state_dict({"weight": taps.transpose(1, 2).flatten(1), "bias": read(f"{name}.bias")})
            self.register_buffer("positions", read("embed_positions.weight")[:POSITIONS].clone())
            self.layers = nn.ModuleList(kept := [Layer(width) for _ in range(layers)])
            for index, layer in enumerate(kept):
                at = f"layers.{index}"
                load(layer.attention_norm, f"{at}.self_attn_layer_norm")
                load(layer.merge, f"{at}.self_attn.out_proj")
                load(layer.feed_norm, f"{at}.final_layer_norm")
                load(layer.expand, f"{at}.fc1")
                load(layer.shrink, f"{at}.fc2")
                weight = torch.cat([read(f"{at}.self_attn.{each}_proj.weight") for each in "qkv"])
                biases = read(f"{at}.self_attn.q_proj.bias"), torch.zeros(width), read(f"{at}.self_attn.v_proj.bias")
                layer.query_key_value.load_state_dict({"weight": weight, "bias": torch.cat(biases)})

    def forward(self, log_mel: Tensor) -> list[Tensor]:
        x = functional.gelu(self.first(_stack_three(log_mel[:, : log_mel.shape[1] // 4 * 4], 1)))
        x = functional.gelu(self.second(_stack_three(x, 2)))
        x = x + self.positions[: x.shape[1]]
        outputs = []
        for index, layer in enumerate(self.layers):
            if index == self.full_rate_layers:
                x = (x[:, 0::2] + x[:, 1::2]) / 2
            x = layer(x)
            outputs.append(x)
        return outputs[self.full_rate_layers :]


def _stack_three(x: Tensor, stride: int) -> Tensor:
    padded = functional.pad(x, (0, 0, 1, 1))
    return torch.cat([padded[:, 0:-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]], dim=2)
