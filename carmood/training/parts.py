"""The parts that the voice experts stand on or beside. Each is fitted if the recipe has its table, or else borrowed."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from carmood.bundle import Bundle, Part
from carmood.corpora.clips import Clip
from carmood.plumbing.progress import track
from carmood.training.cache import code_digest, digest, files_digest, part_digest, remember
from carmood.training.extraction import cabin_digest, in_memory
from carmood.training.recipe import Recipe, SoundsRecipe, TrunkRecipe, VoiceprintRecipe, matching
from carmood.training.takes import cabin_of
from carmood.voice.trunk import Trunk

LANGUAGES = ("en", "de")
BORROWED = ("detector", "trunk", "sounds", "voiceprint", *(f"words_{language}" for language in LANGUAGES))


def fit_parts(recipe: Recipe, clips: Sequence[Clip], folder: Path, shipped: Bundle) -> dict[str, Part]:
    """`folder` is the cache."""
    parts = {name: part for name, part in shipped.parts.items() if name in BORROWED}
    if recipe.trunk:
        parts["trunk"] = _trunk(recipe.trunk, folder)
    if recipe.sounds:
        parts |= _sounds(recipe, recipe.sounds, clips, parts["trunk"], folder)
    if recipe.voiceprint and recipe.data:
        parts["voiceprint"] = _voiceprint(recipe, recipe.voiceprint, recipe.data, shipped, folder)
    if recipe.text:
        parts |= _words(recipe.text, folder)
    return parts


def _trunk(settings: TrunkRecipe, folder: Path) -> Part:
    from carmood.training.encoder.export import export_trunk

    weights = files_digest(Path(settings.pretrained).glob("*.safetensors"))
    path = folder / f"trunk-{digest(settings, weights, code_digest(export_trunk))}.npz"
    return remember(path, partial(export_trunk, settings.pretrained, settings.layers, settings.full_rate_layers))


def _sounds(
    recipe: Recipe, settings: SoundsRecipe, clips: Sequence[Clip], trunk: Part, folder: Path
) -> dict[str, Part]:
    from carmood.training.sounds.detector import fit_detector
    from carmood.training.sounds.head import fit_sounds
    from carmood.training.sounds.material import Material, gather

    songs, seed = matching(settings.songs), recipe.seed

    @cache
    def material() -> Material:
        cabin, events = cabin_of(recipe.cabin), matching(recipe.cabin.passing)
        return gather(clips, settings.bursts, songs, cabin, events, size=settings.size, seed=seed)

    bursts = sorted(path for path in settings.bursts.parent.rglob("*") if path.is_file())
    files = files_digest((*(clip.path for clip in clips), *bursts, *songs))
    sources = digest(files, [clip.emotion for clip in clips], cabin_digest(recipe.cabin), settings.size, seed)
    parts = {
        "sounds": remember(
            folder / f"sounds-{digest(sources, settings, part_digest(trunk), code_digest(fit_sounds))}.npz",
            lambda: fit_sounds(material(), Trunk(trunk), scenes=settings.scenes, epochs=settings.epochs, seed=seed),
        )
    }
    if detector := recipe.detector:
        parts["detector"] = remember(
            folder / f"detector-{digest(sources, detector, code_digest(fit_detector))}.npz",
            lambda: fit_detector(material(), hours=detector.hours, epochs=detector.epochs, seed=seed),
        )
    return parts


def _voiceprint(recipe: Recipe, settings: VoiceprintRecipe, data: Path, shipped: Bundle, folder: Path) -> Part:
    from carmood.training.speakers.voiceprints import fit_voiceprint

    if settings.resemblyzer:
        from carmood.training.speakers.resemblyzer import export_resemblyzer

        network = export_resemblyzer(settings.resemblyzer)
    else:
        network = in_memory(shipped.parts["voiceprint"])
    own = replace(recipe, corpora=settings.corpora or recipe.corpora, labels=recipe.labels | settings.labels)
    return fit_voiceprint(network, own.clips(data), recipe.cabin, folder, recipe.seed)


def _words(text: Path, folder: Path) -> dict[str, Part]:
    from carmood.training.words.network import fit_words, words_digest

    key = digest(words_digest(text), code_digest(fit_words))
    return {
        f"words_{language}": remember(
            folder / f"words-{language}-{key}.npz", partial(fit_words, text, language, folder)
        )
        for language in track(LANGUAGES, "words")
    }
