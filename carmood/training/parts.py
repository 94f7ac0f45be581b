"""The parts that the voice experts stand on or beside. Each is fitted if the recipe has its table, or else borrowed."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import call
from pathlib import Path

from msgspec.structs import replace

from carmood.bundle import Part, load_bundle
from carmood.corpora.clips import Clip
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.training.cache import code_digest, digest, files_digest, part_digest, remember
from carmood.training.extraction import cabin_digest, in_memory
from carmood.training.recipe import Recipe, SoundsRecipe, TrunkRecipe, VoiceprintRecipe, matching
from carmood.training.scenes import cabin_of
from carmood.voice.trunk import Trunk

LANGUAGES = ("en", "de")
#: The cabins that one worker simulates at a time.
CABINS = 250


def borrowed(name: str) -> Part:
    return in_memory(load_bundle().parts[name])


def fit_parts(recipe: Recipe, clips: Sequence[Clip], folder: Path) -> dict[str, Part]:
    """`folder` is the cache."""
    parts = {"trunk": _trunk(recipe.trunk, folder) if recipe.trunk else borrowed("trunk")}
    # The longest job begins first, and the others fill the remaining cores.
    jobs: list[Callable[[], dict[str, Part]]] = []
    if recipe.sounds:
        jobs.append(partial(_sounds, recipe, recipe.sounds, clips, parts["trunk"], folder))
    if recipe.text:
        jobs += [partial(_words, recipe.text, language, folder) for language in LANGUAGES]
    cabins = range(recipe.seats.cabins if recipe.seats else 0)
    jobs += [partial(_seat_examples, cabins[first : first + CABINS], folder) for first in cabins[::CABINS]]
    with Workers() as workers:
        for fitted in track(workers.map(call, jobs), "sounds, words and seats", len(jobs)):
            parts |= fitted
    if cabins:
        from carmood.training.seats import fit_seats

        batches = [parts.pop(f"cabins {first}") for first in cabins[::CABINS]]
        parts["seats"] = remember(
            folder / f"seats-{digest(cabins, code_digest(fit_seats))}.npz", lambda: fit_seats(batches)
        )
    needed = ("detector", "sounds", "seats", *(f"words_{language}" for language in LANGUAGES))
    parts |= {name: borrowed(name) for name in needed if name not in parts}
    if recipe.voiceprint and recipe.data:
        return parts | {"voiceprint": _voiceprint(recipe, recipe.voiceprint, recipe.data, parts["detector"], folder)}
    return parts | {"voiceprint": borrowed("voiceprint")}


def _trunk(settings: TrunkRecipe, folder: Path) -> Part:
    from carmood.training.encoder.export import export_trunk
    from carmood.training.encoder.whisper import find_weights

    weights = find_weights(settings.pretrained, settings.revision)
    path = folder / f"trunk-{digest(settings, files_digest([weights]), code_digest(export_trunk))}.npz"
    return remember(path, partial(export_trunk, weights, settings.layers, settings.full_rate_layers))


def _sounds(
    recipe: Recipe, settings: SoundsRecipe, clips: Sequence[Clip], trunk: Part, folder: Path
) -> dict[str, Part]:
    from carmood.training.sounds.detector import fit_detector
    from carmood.training.sounds.head import fit_sounds
    from carmood.training.sounds.material import Material, gather

    songs, events, seed = matching(settings.songs), matching(recipe.cabin.passing + settings.others), recipe.seed

    @cache
    def material() -> Material:
        return gather(clips, settings.bursts, songs, cabin_of(recipe.cabin), events, size=settings.size, seed=seed)

    bursts = sorted(path for path in settings.bursts.parent.rglob("*") if path.is_file())
    files = files_digest((*(clip.path for clip in clips), *bursts, *songs, *events))
    sources = digest(files, [clip.emotion for clip in clips], cabin_digest(recipe.cabin), settings.size, seed)
    if size := recipe.detector:
        detector = remember(
            folder / f"detector-{digest(sources, size, code_digest(fit_detector))}.npz",
            lambda: fit_detector(material(), hours=size.hours, epochs=size.epochs, seed=seed),
        )
    else:
        detector = borrowed("detector")
    key = digest(sources, settings, part_digest(detector), part_digest(trunk), code_digest(fit_sounds))
    head = remember(
        folder / f"sounds-{key}.npz",
        lambda: fit_sounds(
            material(), detector, Trunk(trunk), scenes=settings.scenes, epochs=settings.epochs, seed=seed
        ),
    )
    return {"detector": detector, "sounds": head}


def _voiceprint(recipe: Recipe, settings: VoiceprintRecipe, data: Path, detector: Part, folder: Path) -> Part:
    from carmood.training.speakers.resemblyzer import export_resemblyzer
    from carmood.training.speakers.voiceprints import fit_voiceprint

    network = export_resemblyzer(settings.resemblyzer) if settings.resemblyzer else borrowed("voiceprint")
    own = replace(recipe, corpora=settings.corpora or recipe.corpora, labels=recipe.labels | settings.labels)
    return fit_voiceprint(network, detector, own.clips(data), recipe.cabin, folder, recipe.seed)


def _words(text: Path, language: str, folder: Path) -> dict[str, Part]:
    from carmood.training.words.network import fit_words, words_digest

    path = folder / f"words-{language}-{digest(words_digest(text), code_digest(fit_words))}.npz"
    return {f"words_{language}": remember(path, partial(fit_words, text, language, folder))}


def _seat_examples(cabins: range, folder: Path) -> dict[str, Part]:
    from carmood.training.seats import seat_examples

    path = folder / "seats" / f"{digest(cabins, code_digest(seat_examples))}.npz"
    return {f"cabins {cabins.start}": remember(path, partial(seat_examples, cabins))}
