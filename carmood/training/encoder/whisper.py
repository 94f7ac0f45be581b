"""The first layers of Whisper's encoder in torch, for one chunk of an utterance at a time."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from carmood.errors import CarmoodError
from carmood.sound import MEL_BANDS

HEAD_WIDTH = 64
#: Positions kept of Whisper's 1500: 8 s, more than the longest utterance.
POSITIONS = 400


def find_weights(pretrained: str, revision: str) -> Path:
    """`pretrained` is a Whisper model on Hugging Face, or a folder that holds one."""
    if (weights := Path(pretrained) / "model.safetensors").exists():
        return weights
    try:
        return Path(hf_hub_download(pretrained, weights.name, revision=revision))
    except Exception as error:
        raise CarmoodError(f"cannot download {pretrained} ({error}); `pretrained` may name a folder") from error


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)

    def forward(self, x: Tensor, past: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """x (..., tokens, width), and earlier tokens' keys and values (2, heads, earlier, HEAD_WIDTH) -> both anew."""
        heads = self.query_key_value(self.attention_norm(x)).view(
            *x.shape[:-1], 3, self.width // HEAD_WIDTH, HEAD_WIDTH
        )
        heads = heads.permute((1, 2, 0, 3) if x.dim() == 2 else (2, 0, 3, 1, 4))
        past = heads[1:] if past is None else torch.cat([past, heads[1:]], 2)
        mixed = (heads[0] @ past[0].transpose(-1, -2) * HEAD_WIDTH**-0.5).softmax(-1) @ past[1]
        x = x + self.merge(mixed.transpose(-3, -2).flatten(-2))
        return x + self.shrink(functional.gelu(self.expand(self.feed_norm(x)))), past


class Whisper(nn.Module):
    """Tokens come every 20 ms, and every 40 ms after the first `full_rate_layers`, which halves the rest's cost."""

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

    def forward(self, log_mel: Tensor, places: Tensor, *pasts: Tensor) -> tuple[Tensor, ...]:
        """log_mel (2 + frames + 1, MEL_BANDS) and its places (frames / 2,) -> tokens, and each layer's new past."""
        x = functional.gelu(self.first(_stack_three(log_mel, 1)))
        x = functional.gelu(self.second(_stack_three(x, 2))) + self.positions[places]
        outputs, kept = [], []
        for index, (layer, past) in enumerate(zip(self.layers, pasts, strict=True)):
            x, past = layer(halved(x) if index == self.full_rate_layers else x, past)
            outputs.append(functional.layer_norm(halved(x) if index < self.full_rate_layers else x, (self.width,)))
            kept.append(past)
        # The layers' mean carries over to new voices better than any one of them.
        return functional.layer_norm(torch.stack(outputs).sum(0), (self.width,)), *kept


def halved(x: Tensor) -> Tensor:
    return (x[0:-1:2] + x[1::2]) / 2


def _stack_three(x: Tensor, stride: int) -> Tensor:
    return torch.cat([x[0:-2:stride], x[1:-1:stride], x[2::stride]], dim=1)
