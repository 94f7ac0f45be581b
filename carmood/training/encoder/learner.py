"""One step of fine-tuning."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from carmood.training.encoder.network import Network, Outputs
from carmood.training.recipe import FinetuneRecipe

#: The new layers learn alone at first: their random gradients would wreck the pretrained ones.
HEAD_STEPS, WARM_STEPS = 40, 60
HEAD_RATE = 1.5e-3
SMOOTHING = 0.1
#: Other processors would emulate bfloat16, which is slower than float32.
BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Learner:
    """A network, its optimiser, and the running average of its weights, which is the result."""

    def __init__(self, network: Network, settings: FinetuneRecipe) -> None:
        self.network, self.settings = network, settings
        head = [each for name, each in network.named_parameters() if not name.startswith("whisper.")]
        groups = [{"params": list(network.whisper.parameters())}, {"params": head}]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        # It is updated every fourth step, and remembers about a twelfth of the run.
        decay = max(0.0, 1 - 48 / settings.steps)
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)

    def learn(self, step: int, log_mel: Tensor, labels: Tensor) -> None:
        """A negative label marks a sound that is no speech."""
        left = 1 - step / self.settings.steps
        warmth = min(max((step - HEAD_STEPS) / WARM_STEPS, 0), 1)
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * warmth * min(1, 2 * left)
        self.optimiser.param_groups[1]["lr"] = HEAD_RATE * min(1, (step + 1) / 10) * left
        self.network.whisper.requires_grad_(warmth > 0)
        # A batch holds one length, and length goes with emotion, so batch statistics only set the first scales.
        self.network.balance.train(warmth == 0)
        self.optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            outputs = self.network(log_mel)
        _loss(outputs, labels).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.optimiser.step()
        if step % 4 == 3:
            self.average.update_parameters(self.network)


def _loss(outputs: Outputs, labels: Tensor) -> Tensor:
    spoken = labels >= 0
    emotions = outputs.emotions[spoken]
    loss = functional.cross_entropy(emotions, labels[spoken], label_smoothing=SMOOTHING, reduction="sum") / len(labels)
    return loss + 0.5 * functional.binary_cross_entropy_with_logits(outputs.speech, spoken.float())
