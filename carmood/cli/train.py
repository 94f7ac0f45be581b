"""`carmood train`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_cache_path

from carmood.errors import CarmoodError
from carmood.tomlfile import load_toml


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA", help="a CSV manifest or a folder of recordings")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write the bundle")
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="a TOML recipe (default: the shipped experts)")
    parser.add_argument(
        "--cache",
        type=Path,
        default=user_cache_path("carmood") / "training",
        metavar="DIR",
        help="where finished steps are kept, so that training resumes (default: %(default)s)",
    )


def run(arguments: Namespace) -> None:
    from carmood.bundle import check_destination, save_bundle
    from carmood.training.recipe import Recipe

    recipe = load_toml(arguments.recipe, Recipe) if arguments.recipe else Recipe()
    if (data := arguments.data or recipe.data) is None:
        raise CarmoodError("name the recordings to train on: `carmood train DATA`, or `data` in the recipe")
    check_destination(arguments.out)
    clips = recipe.clips(data)
    try:
        from carmood.training.build import build

        with suppress(OSError):  # Training works without a cache, and says so.
            arguments.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        bundle = build(replace(recipe, data=data), clips, arguments.cache)
    except ModuleNotFoundError as error:
        extra = "finetune" if error.name in ("torch", "onnx", "safetensors", "huggingface_hub") else "train"
        extra = "prosody" if error.name == "parselmouth" else extra
        raise CarmoodError(f"training needs {error.name}: in the checkout, `pip install '.[{extra}]'`") from error
    except OSError as error:
        raise CarmoodError(f"training stopped: {error}; the finished steps are kept in {arguments.cache}") from error
    save_bundle(bundle, arguments.out)
    print(f"Wrote {arguments.out}: {', '.join(bundle.classes)}, from {len(clips)} clips.")
