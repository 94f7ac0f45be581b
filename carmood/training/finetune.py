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
from carmood.errors import CarmoodError
from carmood.progress import track
from carmood.sources.files import read_audio
from carmood.storage import replacing
from carmood.tomlfile import load_toml
from carmood.training.cabin import trimmed
from carmood.training.cache import code_digest, digest, remember
from carmood.training.clips import Clip
from carmood.training.export import export
from carmood.training.features import cabin_of
from carmood.training.folds import data_digest, deal, row_weights
from carmood.training.lessons import Take, batches
from carmood.training.network import Network, Outputs
from carmood.training.recipe import EncoderRecipe, FinetuneRecipe, Recipe
from carmood.training.student import Student, hear
from carmood.training.whisper import Whisper

#: The share of the steps taken before the held-out speakers join. A teacher never hears them.
HELD_OUT_SHARE = 0.6
#: Steps between checkpoints. Each stretch has its own seed, so a resumed run goes on as an unbroken one would.
STRETCH = 240

#: (seed, whether the held-out speakers are heard) -> batches of log-mel and labels.
Lessons = Callable[[tuple[int, ...], bool], Iterator[tuple[Tensor, Tensor]]]


def finetune(
    recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str], folder: Path
) -> tuple[Part, Part]:
    """The encoder before it heard the speakers `held_out`, and at the end."""
    settings = recipe.finetune or FinetuneRecipe()
    paths = _weights(recipe, clips, classes, held_out, folder)

    def exported(path: Path) -> Part:
        return export(_network(settings, len(classes), path))

    early, final = (
        remember(path.with_suffix(f".{code_digest(export)}.npz"), partial(exported, path)) for path in paths
    )
    return early, final


def _weights(
    recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str], folder: Path
) -> list[Path]:
    settings = recipe.finetune or FinetuneRecipe()
    key = digest(data_digest(recipe, clips, classes), recipe.shares, code_digest(batches, Whisper, Network, Student))
    lessons = _lessons(recipe, clips, classes, held_out)
    start = _start(settings, settings.start, held_out, folder) if settings.start else None
    teacher = None
    if settings.teacher:
        place = folder / f"teacher-{digest(key, settings.teacher)}"
        (path,) = _train(settings.teacher, len(classes), lessons, place, [1.0])
        teacher = partial(_network, settings.teacher, len(classes), path)
    place = folder / f"encoder-{digest(key, settings, start and start.parent.name)}"
    return _train(settings, len(classes), lessons, place, [HELD_OUT_SHARE, 1.0], teacher, start)


def _start(settings: EncoderRecipe, path: Path, held_out: set[str], folder: Path) -> Path:
    """Another recipe's encoder, from before its own held-out speakers joined."""
    other = load_toml(path, Recipe)
    shapes = {each and (each.pretrained, each.layers, each.full_rate_layers) for each in (settings, other.finetune)}
    if len(shapes) > 1 or not other.data or not other.finetune or other.finetune.start:
        raise CarmoodError(f"to start from {path}, it needs `data`, an encoder of the same shape, and no `start`")
    clips = other.clips(other.data)
    its_held_out = deal(clips, other.folds)[0]
    if heard := held_out & {clip.group for clip in clips} - its_held_out:
        raise CarmoodError(f"cannot start from {path}: it trains on {min(heard)}, whom this recipe holds out")
    return _weights(other, clips, other.classes_of(clips), its_held_out, folder)[0]


def _lessons(recipe: Recipe, clips: Sequence[Clip], classes: tuple[str, ...], held_out: set[str]) -> Lessons:
    @cache
    def takes() -> list[Take]:
        return [
            Take(*trimmed(read_audio(clip.path)), classes.index(clip.emotion), clip.group)
            for clip in track(clips, "encoder: reading")
        ]

    def lessons(seed: tuple[int, ...], everyone: bool) -> Iterator[tuple[Tensor, Tensor]]:
        heard = [index for index, clip in enumerate(clips) if everyone or clip.group not in held_out]
        weights = row_weights([clips[index] for index in heard], recipe.shares)
        rng = np.random.default_rng((recipe.seed, *seed))
        stream = batches(rng, [takes()[index] for index in heard], weights, cabin_of(recipe.cabin))
        return ((torch.from_numpy(log_mel), torch.from_numpy(labels)) for log_mel, labels in stream)

    return lessons


def _network(settings: EncoderRecipe, classes: int, fitted: Path | None = None) -> Network:
    name = settings.pretrained
    if not (weights := Path(name) / "model.safetensors").exists():
        try:
            weights = Path(hf_hub_download(name, weights.name))
        except Exception as error:
            raise CarmoodError(f"cannot download {name} ({error}); `pretrained` may name a folder instead") from error
    network = Network(weights, settings.layers, settings.full_rate_layers, classes)
    if fitted:
        network.load_state_dict(torch.load(fitted))
    return network.train(fitted is None)


def _train(
    settings: EncoderRecipe,
    classes: int,
    lessons: Lessons,
    folder: Path,
    shares: list[float],
    load_teacher: Callable[[], Network] | None = None,
    start: Path | None = None,
) -> list[Path]:
    """The files of the weights at each of `shares` of the run. The held-out speakers join after the first."""
    stops = {round(share * settings.steps): folder / f"{100 * share:.0f}.pt" for share in shares}
    if stops[settings.steps].exists():
        return list(stops.values())
    torch.manual_seed(0)
    network = _network(settings, classes)
    if start:
        trunk = {name: tensor for name, tensor in torch.load(start).items() if name.startswith("whisper.")}
        network.load_state_dict(trunk, strict=False)
    if teacher := load_teacher() if load_teacher else None:
        network.copy_head(teacher)
    student = Student(network, settings)
    saved: list[torch.nn.Module | torch.optim.Optimizer] = [network, student.optimiser, student.average]
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for each, state in zip(saved, states, strict=True):
            each.load_state_dict(state)
    starts = {*range(0, settings.steps, STRETCH), *stops}

    def prepare() -> Iterator[tuple[Tensor, Tensor, Outputs | None]]:
        for step in range(done, settings.steps):
            if step in starts:
                stream = lessons((len(shares), step), step >= min(stops))
            log_mel, labels = next(stream)
            with torch.no_grad():
                taught = hear(teacher, log_mel) if teacher else None
            yield log_mel, labels, taught

    # One thread makes the next batch and asks the teacher, while the other learns.
    threads, prepared = torch.get_num_threads(), prepare()
    torch.set_num_threads(max(1, threads // 2) if teacher else threads)
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, prepared, None)
        for step in track(range(done, settings.steps), f"fine-tuning {settings.pretrained}"):
            lesson, coming = coming.result(), helper.submit(next, prepared, None)
            assert lesson
            torch.manual_seed(step)
            student.learn(step, *lesson)
            if step + 1 in stops:
                with replacing(stops[step + 1]) as file:
                    torch.save(student.average.module.state_dict(), file)
            if step + 1 in starts:
                with replacing(checkpoint) as file:
                    torch.save([step + 1, *(each.state_dict() for each in saved)], file)
    torch.set_num_threads(threads)
    checkpoint.unlink()
    return list(stops.values())
