"""A recipe: the TOML file that says what a bundle is trained on and which experts it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from carmood.corpora.clips import Clip, load_clips
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.tomlfile import Settings

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Copies = Annotated[int, Meta(ge=0, le=20)]
RESERVED = (
    *("detector", "trunk", "sounds", "voiceprint", "seats", "voice", "contrast", "mood", "fusion"),
    *("manifest", "words", "words_en", "words_de"),
)


class ExpertRecipe(Settings, frozen=True):
    kind: str
    #: How estimates name it; the kind by default.
    name: Annotated[str, Meta(pattern=r"^[a-z0-9_]*\Z")] = ""
    options: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    #: Multiplies its fitted fusion weight, as in Dumouchel's experiments II and IV.
    boost: Positive = 1.0
    #: Its own number of copies in a cabin.
    copies: Copies | None = None
    #: The corpora that it learns from, if not all.
    corpora: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.name or self.kind


class CabinRecipe(Settings, frozen=True):
    #: Copies of each clip in a synthetic cabin, besides the clean one.
    copies: Copies = 1
    #: Recordings that join the synthesised sounds; file names may hold wildcards.
    steady: tuple[Path, ...] = ()
    passing: tuple[Path, ...] = ()


class DetectorRecipe(Settings, frozen=True):
    #: Hours of synthetic scenes.
    hours: Annotated[float, Meta(gt=0, le=100)] = 10.0
    epochs: Count = 8


class SoundsRecipe(Settings, frozen=True):
    #: The manifest of the vocal bursts, and recorded songs.
    bursts: Path
    songs: tuple[Path, ...]
    #: Recordings of what is neither speech nor an outburst, such as babies.
    others: tuple[Path, ...] = ()
    #: The clips of speech that scenes are made from, and the scenes.
    size: Count = 3000
    scenes: Count = 7000
    epochs: Count = 6


class SeatsRecipe(Settings, frozen=True):
    #: Simulated cabins.
    cabins: Count = 8000


class VoiceprintRecipe(Settings, frozen=True):
    #: These take the place of the recipe's own.
    corpora: tuple[str, ...] = ()
    labels: dict[str, str] = {}  # noqa: RUF012
    #: Resemblyzer's wheel. By default the shipped copy of its network serves.
    resemblyzer: Path | None = None


class TrunkRecipe(Settings, frozen=True):
    #: A Whisper model on Hugging Face, or a folder with its model.safetensors.
    pretrained: str = "openai/whisper-base"
    #: Its commit there.
    revision: str = "main"
    #: The layers kept, and how many of them see a token every 20 ms instead of every 40.
    layers: Annotated[int, Meta(ge=1, le=32)] = 2
    full_rate_layers: Annotated[int, Meta(ge=0)] = 1

    def __post_init__(self) -> None:
        if self.full_rate_layers >= self.layers:
            raise ValueError("`full_rate_layers` must be fewer than `layers`")


class Recipe(Settings, frozen=True):
    """The defaults suit a user's own recordings, and need no torch."""

    name: str = "custom"
    licence: str = "That of the training data, and for the parts taken from the shipped bundle those in NOTICES.txt"
    credits: tuple[str, ...] = ()
    #: Some parts' names -> their licence and notices.
    notices: dict[str, str] = {}  # noqa: RUF012
    #: Kind of alert -> the keys of its rule that were tuned for this bundle.
    alerts: dict[str, dict[str, float]] = {}  # noqa: RUF012
    #: A manifest or a folder. `carmood train DATA` overrides it.
    data: Path | None = None
    corpora: tuple[str, ...] = ()
    #: By default, those of the seven emotions that the clips have, or the targets of `labels` if these are others.
    classes: tuple[str, ...] = ()
    #: A label in the data -> a class, or "" to leave its clips out.
    labels: dict[str, str] = {}  # noqa: RUF012
    #: A corpus's share of what the encoder and the fusion hear; by size where not given.
    shares: dict[str, Positive] = {}  # noqa: RUF012
    #: Speakers are dealt into this many folds, whose out-of-fold scores fit the fusion.
    folds: Annotated[int, Meta(ge=2, le=100)] = 4
    #: Instead of those folds: the clips of the split `dev`, or each of these groups of corpora in turn.
    held_out: Literal["folds", "dev"] | tuple[tuple[str, ...], ...] = "folds"
    #: Corpora whose clips are also resynthesised with the melody of surprise, as the corpus CORPUS_intoned.
    intoned: tuple[str, ...] = ()
    seed: Annotated[int, Meta(ge=0)] = 0
    experts: Annotated[tuple[ExpertRecipe, ...], Meta(min_length=1)] = (
        ExpertRecipe(kind="encoder"),
        ExpertRecipe(kind="cepstral_gmm"),
        ExpertRecipe(kind="prosody_ubm"),
    )
    cabin: CabinRecipe = CabinRecipe()
    #: Where one of these is absent, that part is taken from the shipped bundle.
    text: Path | None = None
    detector: DetectorRecipe | None = None
    sounds: SoundsRecipe | None = None
    voiceprint: VoiceprintRecipe | None = None
    seats: SeatsRecipe | None = None
    trunk: TrunkRecipe | None = None

    def __post_init__(self) -> None:
        titles = [expert.title for expert in self.experts]
        if clashes := [title for title in titles if title in RESERVED or titles.count(title) > 1]:
            raise ValueError(f"the name '{clashes[0]}' is taken; give that expert another `name`")
        if len(set(self.classes)) != len(self.classes) or len(self.classes) == 1:
            raise ValueError("`classes` needs two or more different names")
        if self.detector and not self.sounds:
            raise ValueError("[detector] learns from the recordings that [sounds] names, so add that table")

    @property
    def borrows_nothing(self) -> bool:
        """Whether it takes no part from the shipped bundle."""
        return all((self.text, self.detector, self.seats, self.trunk, self.voiceprint and self.voiceprint.resemblyzer))

    @property
    def allowed_classes(self) -> tuple[str, ...]:
        targets = tuple(dict.fromkeys(filter(None, self.labels.values())))
        return self.classes or (EMOTIONS if set(targets) <= set(EMOTIONS) else targets)

    def clips(self, data: Path, splits: Sequence[str] = ("train", "")) -> list[Clip]:
        """By default, what may be trained on: never `dev` or `test`."""
        return load_clips(data, classes=self.allowed_classes, labels=self.labels, corpora=self.corpora, splits=splits)

    def classes_of(self, clips: Sequence[Clip]) -> tuple[str, ...]:
        present = {clip.emotion for clip in clips}
        if len(present) < 2:
            raise CarmoodError(f"training needs clips of two emotions at least, and all of these are {present.pop()}")
        return self.classes or tuple(name for name in self.allowed_classes if name in present)


def matching(patterns: tuple[Path, ...]) -> list[Path]:
    """The files that the patterns name."""
    files = []
    for pattern in patterns:
        if not (found := sorted(pattern.parent.glob(pattern.name))):
            raise CarmoodError(f"the recipe names {pattern}, and there is no such file")
        files += found
    return files
