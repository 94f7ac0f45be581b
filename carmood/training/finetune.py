"""Fine-tunes the encoder. It first learns without one fold of speakers, who are then scored, and ends with all."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from carmood.bundle import Part
from carmood.errors import CarmoodError
from carmood.progress import track
from carmood.sources.files import read_audio
from carmood.training.cabin import trimmed
from carmood.training.cache import code_digest, digest, remember, write_whole
from carmood.training.clips import Clip
from carmood.training.export import export
from carmood.training.features import cabin_of
from carmood.training.folds import row_weights
from carmood.training.lessons import NO_SPEECH, Batch, Take, batches
from carmood.training.network import Network
from carmood.training.recipe import FinetuneRecipe, Recipe

#: The share of the steps taken before the held-out speakers join.
HELD_OUT_SHARE = 0.6
#: The new layers learn alone at first: their random gradients would wreck the pretrained ones.
HEAD_STEPS, WARM_STEPS = 40, 100
HEAD_RATE = 2e-3
SMOOTHING = 0.1
#: Steps between checkpoints. Each stretch has its own seed, so a resumed run goes on as an unbroken one would.
STRETCH = 240
#: Other processors would emulate bfloat16, which is slower than float32.
BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def finetune(
    recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str], cache: Path, key: str
) -> tuple[Part, Part]:
    """The encoder before it heard the speakers `held_out`, and at the end. `key` stands for the data."""
    settings = recipe.finetune or FinetuneRecipe()
    folder = cache / f"finetune-{digest(key, settings, recipe.shares, code_digest(finetune, batches, Network))}"
    paths = folder / "early.pt", folder / "final.pt"
    if not paths[1].exists():
        takes = [
            Take(*trimmed(read_audio(clip.path)), classes.index(clip.emotion), clip.group)
            for clip in track(clips, "encoder: reading")
        ]
        heard = np.array([clip.group not in held_out for clip in clips])
        early = np.zeros(len(clips))
        early[heard] = row_weights([clip for clip in clips if clip.group not in held_out], recipe.shares)
        _train(recipe, settings, takes, (early, row_weights(clips, recipe.shares)), len(classes), paths)

    def exported(path: Path) -> Part:
        network = _network(settings, len(classes))
        network.load_state_dict(torch.load(path))
        return export(network)

    early_part, final_part = (
        remember(path.with_suffix(f".{code_digest(export)}.npz"), partial(exported, path)) for path in paths
    )
    return early_part, final_part


def _network(settings: FinetuneRecipe, classes: int) -> Network:
    name = settings.pretrained
    if not (weights := Path(name) / "model.safetensors").exists():
        try:
            weights = Path(hf_hub_download(name, weights.name))
        except Exception as error:
            raise CarmoodError(f"cannot download {name} ({error}); `pretrained` may name a folder instead") from error
    return Network(weights, settings.layers, classes)


class _Student:
    """The network, its optimiser, and the running average of its weights, which is what ships."""

    def __init__(self, settings: FinetuneRecipe, classes: int) -> None:
        self.settings = settings
        self.network = _network(settings, classes)
        head = [each for name, each in self.network.named_parameters() if not name.startswith("whisper.")]
        groups = [{"params": list(self.network.whisper.parameters())}, {"params": head}]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        # It is updated every fourth step, and remembers about a twelfth of the run.
        decay = max(0.0, 1 - 48 / settings.steps)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)

    def learn(self, step: int, batch: Batch, labels: torch.Tensor) -> None:
        left = 1 - step / self.settings.steps
        warmth = min(max((step - HEAD_STEPS) / WARM_STEPS, 0), 1)
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * warmth * min(1, 2 * left)
        self.optimiser.param_groups[1]["lr"] = HEAD_RATE * min(1, (step + 1) / 10) * left
        self.network.whisper.requires_grad_(warmth > 0)
        takes = torch.from_numpy(batch.takes)
        spoken = takes != NO_SPEECH
        with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            emotions, speech = self.network(torch.from_numpy(batch.log_mel))
        loss = functional.cross_entropy(
            emotions[spoken], labels[takes[spoken]], label_smoothing=SMOOTHING, reduction="sum"
        )
        loss = loss / len(takes) + 0.5 * functional.binary_cross_entropy_with_logits(speech, spoken.float())
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.optimiser.step()
        if step % 4 == 3:
            self.average.update_parameters(self.network)


def _train(
    recipe: Recipe,
    settings: FinetuneRecipe,
    takes: list[Take],
    weights: tuple[np.ndarray, np.ndarray],
    classes: int,
    paths: tuple[Path, Path],
) -> None:
    steps = settings.steps
    joining = round(HELD_OUT_SHARE * steps)
    torch.manual_seed(recipe.seed)
    student = _Student(settings, classes)
    saved = student.network, student.optimiser, student.average
    checkpoint, done = paths[0].with_name("checkpoint.pt"), 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for each, state in zip(saved, states, strict=True):
            each.load_state_dict(state)
    labels = torch.tensor([take.label for take in takes])
    starts = {*range(0, steps, STRETCH), joining, steps}
    for step in track(range(done, steps), "encoder: fine-tuning"):
        if step in starts:
            rng = np.random.default_rng((recipe.seed, step))
            torch.manual_seed(int(rng.integers(1 << 62)))
            stream = batches(rng, takes, weights[step >= joining], cabin_of(recipe.cabin))
        student.learn(step, next(stream), labels)
        if step + 1 in (joining, steps):
            write_whole(paths[step + 1 == steps], partial(torch.save, student.average.module.state_dict()))
        if step + 1 in starts:
            write_whole(checkpoint, partial(torch.save, [step + 1, *(each.state_dict() for each in saved)]))
    checkpoint.unlink()
