"""`carmood train`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from msgspec.structs import replace
from platformdirs import user_cache_path

from carmood.cli.options import add_audio_options, read_config
from carmood.config import Config, WordsSettings
from carmood.emotions import NEUTRAL
from carmood.errors import CarmoodError
from carmood.tomlfile import load_toml

if TYPE_CHECKING:
    from carmood.training.adaptation.adapt import Adapted

#: A calm or bored driver is neutral.
CALM_LABELS = {"calm": NEUTRAL, "boredom": NEUTRAL}
NEED_TORCH = ("torch", "onnx", "safetensors", "huggingface_hub", "transformers", "tokenizers", "wordfreq")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        type=Path,
        metavar="DATA",
        help="drives with label files, a CSV manifest, or a folder of clips",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="where to write the bundle")
    add("--bundle", type=Path, metavar="DIR", help="the bundle to adapt (default: the shipped one)")
    add("--force", action="store_true", help="write the adapted bundle even if it is worse")
    add("--recipe", type=Path, metavar="FILE", help="train a new bundle by this TOML recipe, and adapt none")
    add(
        "--cache",
        type=Path,
        default=user_cache_path("carmood") / "training",
        metavar="DIR",
        help="where a recipe's finished steps are kept, so that it resumes (default: %(default)s)",
    )
    add_audio_options(parser)


def run(arguments: Namespace) -> int:
    from carmood.bundle import check_destination

    check_destination(arguments.out)
    if not arguments.recipe:
        return _adapt(arguments, read_config(arguments))
    if arguments.bundle or arguments.force:
        raise CarmoodError("--bundle and --force are for adapting, which takes no --recipe")
    _build(arguments, read_config(arguments))
    return 0


def _adapt(arguments: Namespace, config: Config) -> int:
    from carmood.bundle import SHIPPED, save_bundle
    from carmood.corpora.clips import load_clips
    from carmood.drives.spans import cut_out
    from carmood.evaluation.evaluator import Evaluator
    from carmood.training.adaptation.adapt import adapt, hear_clips

    if arguments.data is None:
        raise CarmoodError("name the labelled drives or clips to adapt to: `carmood train DATA`")
    if arguments.out.resolve() == (config.bundle or SHIPPED).resolve():
        raise CarmoodError(f"{arguments.out} is the bundle that is adapted; name another folder, to keep a way back")
    with (
        TemporaryDirectory() as folder,
        Evaluator(Config(bundle=config.bundle, words=WordsSettings(enabled=False))) as evaluator,
    ):
        classes = evaluator.analyser.bundle.classes
        labels = CALM_LABELS if NEUTRAL in classes else {}
        clips = load_clips(arguments.data, classes=classes, labels=labels, splits=("train", ""))
        try:
            heard = hear_clips(evaluator, cut_out(clips, config.audio, Path(folder)))
        except OSError as error:
            raise CarmoodError(f"adapting stopped: {error}") from error
        adapted = adapt(evaluator.analyser.bundle, heard, "adapted")
        print(_comparison(adapted), end="\n\n")
        if adapted.faults and not arguments.force:
            print(f"Nothing was written, as {' and '.join(adapted.faults)}. Mend or add labels, or give --force.")
            return 1
        save_bundle(adapted.bundle, arguments.out)
    print(f"Wrote {arguments.out}: {', '.join(classes)}, adapted to {len(clips)} clips.")
    return 0


def _comparison(adapted: "Adapted") -> str:
    from carmood.evaluation.tables import percent, table

    both = adapted.old, adapted.new
    shares = {
        "unweighted recall": "uar",
        "unsure or no speech": "unsure",
        "right when sure": "right_when_sure",
        "neutral clips given an emotion": "neutral_given_emotion",
    }
    rows: list[tuple[object, ...]] = [
        *((title, *(percent(getattr(each.scores, name)) for each in both)) for title, name in shares.items()),
        *(
            (f"recall of {name}", *(percent(each.scores.recall[name]) for each in both))
            for name in both[0].scores.recall
        ),
        (f"of {adapted.angry_drives} angry drives, alerted", *(each.angry_alerted for each in both)),
        (f"of {adapted.calm_drives} calm drives, alerted", *(each.calm_alerted for each in both)),
    ]
    held_out = "speakers" if adapted.by_speaker else "stretches of the same talk"
    notes = [f"Each of the {both[0].scores.clips} clips was scored without learning from it, on held-out {held_out}."]
    notes += ["The drives are constructed from the clips."]
    notes += ["No anger is labelled, so it was not checked that anger is still found."] * (not adapted.angry_drives)
    return f"{table(('held out', 'old', 'new'), rows)}\n\n{' '.join(notes)}"


def _build(arguments: Namespace, config: Config) -> None:
    from carmood.bundle import save_bundle
    from carmood.drives.spans import cut_out
    from carmood.training.recipe import Recipe

    recipe = load_toml(arguments.recipe, Recipe)
    if (data := arguments.data or recipe.data) is None:
        raise CarmoodError("name the recordings to train on: `carmood train DATA`, or `data` in the recipe")
    clips = recipe.clips(data)
    try:
        from carmood.training.build import build

        with suppress(OSError):  # Training works without a cache, and says so.
            arguments.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        bundle = build(
            replace(recipe, data=data), cut_out(clips, config.audio, arguments.cache / "clips"), arguments.cache
        )
    except ModuleNotFoundError as error:
        extra = "prosody" if error.name == "parselmouth" else "finetune" if error.name in NEED_TORCH else "train"
        raise CarmoodError(f"training needs {error.name}: in the checkout, `pip install '.[{extra}]'`") from error
    except OSError as error:
        raise CarmoodError(f"training stopped: {error}; the finished steps are kept in {arguments.cache}") from error
    save_bundle(bundle, arguments.out)
    print(f"Wrote {arguments.out}: {', '.join(bundle.classes)}, from {len(clips)} clips.")
