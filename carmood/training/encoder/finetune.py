"""Fine-tunes the encoder. It first learns without one fold of speakers, who are then scored, and ends with all."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor

from carmood.bundle import Part
from carmood.corpora.augment import trimmed
from carmood.corpora.clips import Clip
from carmood.errors import CarmoodError
from carmood.plumbing.progress import track
from carmood.plumbing.storage import replacing
from carmood.sources.files import read_audio
from carmood.training.cache import code_digest, digest, remember
from carmood.training.encoder.batches import Take, batches
from carmood.training.encoder.export import export
from carmood.training.encoder.learner import Learner
from carmood.training.encoder.network import Network
from carmood.training.encoder.whisper import Whisper
from carmood.training.features import cabin_of
from carmood.training.folds import data_digest, row_weights
from carmood.training.recipe import FinetuneRecipe, Recipe

#: The share of the steps taken before the held-out speakers join.
HELD_OUT_SHARE = 0.6
#: Steps between checkpoints. Each stretch has its own seed, so a resumed run goes on as an unbroken one would.
STRETCH = 240
#: Keeps the lessons' draws apart from others that are made from the recipe's seed.
STREAM = 2

#: (first step, whether the held-out speakers are heard) -> batches of log-mel and labels.
Lessons = Callable[[int, bool], Iterator[tuple[Tensor, Tensor]]]


def finetune(
    recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str], folder: Path
) -> tuple[Part, Part]:
    """The encoder before it heard the speakers `held_out`, and at the end."""
    settings = recipe.finetune or FinetuneRecipe()
    code = code_digest(batches, Whisper, Network, Learner)
    place = folder / f"encoder-{digest(data_digest(recipe, clips, classes), recipe.shares, settings, code)}"
    paths = _train(settings, len(classes), _lessons(recipe, clips, classes, held_out), place)

    def exported(fitted: list[Path]) -> Part:
        return export(_network(settings, len(classes), fitted))

    # The mean of both carries over to other corpora better than the last alone, and is nearer to what is calibrated.
    early, final = (
        remember(place / f"{count}.{code_digest(export)}.npz", partial(exported, paths[:count])) for count in (1, 2)
    )
    return early, final


def _lessons(recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str]) -> Lessons:
    @cache
    def takes() -> list[Take]:
        return [
            Take(*trimmed(read_audio(clip.path)), classes.index(clip.emotion), clip.group)
            for clip in track(clips, "encoder: reading")
        ]

    def lessons(step: int, everyone: bool) -> Iterator[tuple[Tensor, Tensor]]:
        heard = [index for index, clip in enumerate(clips) if everyone or clip.group not in held_out]
        weights = row_weights([clips[index] for index in heard], recipe.shares)
        rng = np.random.default_rng((recipe.seed, STREAM, step))
        stream = batches(rng, [takes()[index] for index in heard], weights, cabin_of(recipe.cabin))
        return ((torch.from_numpy(log_mel), torch.from_numpy(labels)) for log_mel, labels in stream)

    return lessons


def _network(settings: FinetuneRecipe, classes: int, fitted: Sequence[Path] = ()) -> Network:
    """Pretrained, or with the mean of the weights in the files `fitted`."""
    name = settings.pretrained
    if not (weights := Path(name) / "model.safetensors").exists():
        try:
            weights = Path(hf_hub_download(name, weights.name))
        except Exception as error:
            raise CarmoodError(f"cannot download {name} ({error}); `pretrained` may name a folder instead") from error
    network = Network(weights, settings.layers, settings.full_rate_layers, classes)
    if states := [torch.load(path) for path in fitted]:
        network.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
    return network.train(not fitted)


def _train(settings: FinetuneRecipe, classes: int, lessons: Lessons, folder: Path) -> list[Path]:
    """The files of the weights when the held-out speakers join, and at the end."""
    stops = {round(share * settings.steps): folder / f"{100 * share:.0f}.pt" for share in (HELD_OUT_SHARE, 1.0)}
    if stops[settings.steps].exists():
        return list(stops.values())
    torch.manual_seed(0)
    learner = Learner(_network(settings, classes), settings)
    saved: list[torch.nn.Module | torch.optim.Optimizer] = [learner.network, learner.optimiser, learner.average]
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for each, state in zip(saved, states, strict=True):
            each.load_state_dict(state)
    starts = {*range(0, settings.steps, STRETCH), *stops}

    def prepare() -> Iterator[tuple[Tensor, Tensor]]:
        for step in range(done, settings.steps):
            if step in starts:
                stream = lessons(step, step >= min(stops))
            yield next(stream)

    # One thread makes the next batch while the other learns.
    prepared = prepare()
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, prepared, None)
        for step in track(range(done, settings.steps), f"fine-tuning {settings.pretrained}"):
            lesson, coming = coming.result(), helper.submit(next, prepared, None)
            assert lesson
            torch.manual_seed(step)
            learner.learn(step, *lesson)
            if step + 1 in stops:
                with replacing(stops[step + 1]) as file:
                    torch.save(learner.average.module.state_dict(), file)
            if step + 1 in starts:
                with replacing(checkpoint) as file:
                    torch.save([step + 1, *(each.state_dict() for each in saved)], file)
    checkpoint.unlink()
    return list(stops.values())
