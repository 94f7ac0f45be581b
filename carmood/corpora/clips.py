"""Labelled clips, from a CSV manifest, a folder, or drives with their label files."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from carmood.corpora.labels import (
    LABEL_SUFFIXES,
    NOT_THE_DRIVER,
    OTHERS,
    TIME_COLUMNS,
    Label,
    decimal_mark,
    label_file,
    label_files,
    read_labels,
    read_span,
    untangle,
)
from carmood.corpora.names import COLUMNS, SEXES, SPLITS, read_file_name
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.plumbing.display import counted
from carmood.plumbing.tables import LABELS, fold, read_table
from carmood.recording.layout import SUFFIX
from carmood.sources.files import AUDIO_SUFFIXES, stated_seconds

_UNNAMED = re.compile(r"(.*[-_ ])?unknown|n/a|\?|-", re.IGNORECASE)
#: Where a folder's name could be an emotion or a driver, a file that is longer than this is a drive.
MAX_CLIP_S = 60
log = logging.getLogger(__name__)

#: Where a clip is listed, for messages, and its cells by column name.
Row = tuple[str, dict[str, str]]


@dataclass(frozen=True)
class Clip:
    """One labelled recording. What is not known is ""."""

    path: Path
    emotion: str
    speaker: str = ""
    corpus: str = ""
    sex: str = ""
    language: str = ""
    split: str = ""
    #: The seconds at which it starts and ends, where it is only a stretch of its file.
    span: tuple[float, float] | None = None

    @property
    def group(self) -> str:
        """What must stay on one side of a fold: the speaker or, where that is unknown, just the clip."""
        return self.speaker or str(self.path)


def load_clips(
    source: Path,
    *,
    classes: Sequence[str] = EMOTIONS,
    labels: Mapping[str, str] = {},
    corpora: Collection[str] = (),
    splits: Collection[str] = (),
) -> list[Clip]:
    """The clips of `source` in the given corpora and splits (all by default), or an error that lists every fault.

    `labels` maps a label of the source to a class, or to "" to leave it out. A known emotion that is neither mapped
    nor among `classes` is left out too.
    """
    meanings = _meanings(classes, labels)
    own = [*classes, *labels]
    if source.is_dir():
        rows = list(_folder_rows(source, meanings, own))
    else:
        rows = list(_drive_rows(source, label_file(source), {}, own) if _is_audio(source) else _manifest_rows(source))
    faults = _settle_speakers(rows)
    wanted_corpora = {fold(corpus) for corpus in corpora}
    wanted_splits = {_split(split) for split in splits}
    clips: dict[object, Clip] = {}
    # By file and speaker. What is not the driver has no speaker, and is cut out of everyone's.
    stretches: dict[tuple[Path, str | None], dict[Label, str]] = defaultdict(dict)
    left_out: Counter[str] = Counter()
    mark = decimal_mark(cells.get(column, "") for _, cells in rows for column in ("start", "end"))
    for place, cells in rows:
        split, corpus = _split(cells.get("split", "")), cells.get("corpus", "")
        if split and split not in SPLITS:
            faults.append(f"{place}: the split {split!r} is none of train, dev, test")
        if (corpora and fold(corpus) not in wanted_corpora) or (splits and split not in wanted_splits):
            continue
        label, name = cells.get("emotion", ""), cells.get("path", "")
        emotion, path = meanings.get(fold(label), "" if fold(label) in OTHERS else None), _find(name)
        try:
            span = read_span(cells, mark) if cells.get("start") or cells.get("end") else None
        except ValueError as error:
            faults.append(f"{place}: {error}")
            continue
        if path and span:
            speaker = None if fold(label) in OTHERS else cells["speaker"]
            stretches[path, speaker][Label(*span, emotion or fold(label))] = place
        if emotion == "":
            left_out[LABELS.get(fold(label), label)] += 1
            continue
        if emotion is None:
            faults.append(f"{place}: unknown label {label!r}" if label else f"{place}: no label")
        if not path:
            faults.append(f"{place}: missing file {name}" if name else f"{place}: no file name")
        elif emotion:
            sex, language = fold(cells.get("sex", "")), fold(cells.get("language", ""))
            clip = Clip(path, emotion, cells["speaker"], corpus, SEXES.get(sex, sex), language, split, span)
            if clips.setdefault((path, span), clip) != clip:
                faults.append(f"{place}: {path} is listed before, with other values")
    for (path, speaker), places in stretches.items():
        places = places | stretches.get((path, None), {}) if speaker is not None else {}
        whole = {each: clips.pop((path, each[:2]), None) for each in places}
        for piece, each in untangle(path, places, faults).items():
            if listed := whole[each]:
                clips[path, piece[:2]] = replace(listed, span=piece[:2])
    if faults:
        hint = f"\nLabels must be {', '.join(classes)}, or be mapped to one of them."
        hint = hint if any("label" in fault for fault in faults) else ""
        raise CarmoodError(f"{source} cannot be used:\n  " + "\n  ".join(faults) + hint)
    if not clips:
        raise CarmoodError(_why_empty(source, rows, classes))
    if left_out:
        log.info("left out by label: %s", ", ".join(f"{count} {label}" for label, count in sorted(left_out.items())))
    if unnamed := sum(not clip.speaker for clip in clips.values()):
        log.warning(
            "%d of %d clips have no known speaker, so speakers cannot be kept apart and scores may flatter; "
            "name them in a `speaker` column, or in folders EMOTION/SPEAKER/",
            unnamed,
            len(clips),
        )
    return list(clips.values())


def deal(clips: Sequence[Clip], folds: int) -> list[set[str]]:
    """The speakers of each fold, dealt in turn so that each corpus and sex is spread evenly."""
    speakers = list(dict.fromkeys(group for *_, group in sorted((c.corpus, c.sex, c.group) for c in clips)))
    return [set(speakers[fold::folds]) for fold in range(min(folds, len(speakers)))]


def _find(name: str) -> Path | None:
    """macOS stores the accents of a file name apart from their letters, and a spreadsheet does not."""
    forms = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next((Path(form) for form in forms if os.path.isfile(form)), None)  # noqa: PTH113 - it never raises


def _split(text: str) -> str:
    return SPLITS.get(fold(text), fold(text))


def _meanings(classes: Sequence[str], labels: Mapping[str, str]) -> dict[str, str]:
    """Each spelling of a label -> its class, or "" to leave it out."""
    own = {fold(name): name for name in classes}
    if strays := sorted({target for target in labels.values() if target and fold(target) not in own}):
        raise CarmoodError(f"labels are mapped to {', '.join(strays)}, but the classes are {', '.join(classes)}")
    given = own | {fold(label): own.get(fold(target), "") for label, target in labels.items()}
    by_emotion = {LABELS[label]: target for label, target in given.items() if label in LABELS}
    known = {spelling: by_emotion.get(emotion, "") for spelling, emotion in LABELS.items()}
    return known | {NOT_THE_DRIVER: ""} | given


def _settle_speakers(rows: list[Row]) -> list[str]:
    """Give each speaker one spelling, and list those who are in two splits."""
    spellings: dict[str, str] = {}
    places: dict[str, dict[str, str]] = {}
    for place, cells in rows:
        name = cells.get("speaker", "")
        name = cells["speaker"] = "" if _UNNAMED.fullmatch(name) else spellings.setdefault(fold(name), name)
        if name and (split := _split(cells.get("split", ""))):
            places.setdefault(name, {}).setdefault(split, place)
    return [
        f"speaker {name} is in " + " and ".join(f"{split} ({place})" for split, place in found.items())
        for name, found in places.items()
        if len(found) > 1
    ]


def _why_empty(source: Path, rows: list[Row], classes: Sequence[str]) -> str:
    if not rows:
        return f"{source} holds no clips"
    found = {key: sorted({cells.get(key) or "none" for _, cells in rows}) for key in ("corpus", "split", "emotion")}
    has = "; ".join(f"{key}: {', '.join(values)}" for key, values in found.items())
    return f"{source} has no clip of the chosen corpora and splits that is {', '.join(classes)}. It has {has}"


def _manifest_rows(manifest: Path) -> Iterator[Row]:
    folder = manifest.absolute().parent
    for number, cells in read_table(manifest, COLUMNS | TIME_COLUMNS, required=("path", "emotion")):
        if name := cells.get("path", "").replace("\\", "/"):
            cells["path"] = str(folder / name)
        yield f"row {number}", read_file_name(Path(name).stem) | cells


def _drive_rows(drive: Path, labels: Path | None, cells: dict[str, str], classes: Collection[str]) -> Iterator[Row]:
    """One for each label beside the drive. Where no folder names the driver, each drive is taken for another's."""
    if not labels:
        raise CarmoodError(f"{drive} has no label file, such as {drive.stem}.csv with the columns start, end, emotion")
    shared = cells | {"path": str(drive.absolute()), "speaker": cells.get("speaker") or drive.stem}
    for start, end, emotion in read_labels(labels, classes):
        if end > start:
            yield (
                f"{labels} at {start:g} s",
                shared | {"start": f"{start:.4f}", "end": f"{end:.4f}", "emotion": emotion},
            )


def _folder_rows(folder: Path, meanings: Mapping[str, str], classes: Collection[str]) -> Iterator[Row]:
    """Of the folders above a file, one may name its split, one its emotion, and the others its speaker.

    A file with labels beside it is a drive. The folders above a drive name no emotion, as a driver may be called Joy.
    """
    listings = _listings(folder)
    files = [parent / name for parent, names in listings.items() for name in names]
    order = {SUFFIX: 0, ".wav": 1}
    audio = sorted(filter(_is_audio, files), key=lambda file: (order.get(file.suffix.lower(), 2), file))
    tables = {file.parent for file in files if file.suffix.lower() in LABEL_SUFFIXES}
    beside = {
        file: found for file in audio if file.parent in tables and (found := label_files(file, listings[file.parent]))
    }

    def named(file: Path, emotions: Collection[str]) -> dict[str, str]:
        cells, others = read_file_name(file.stem) if emotions else {}, []
        for part in file.parent.relative_to(folder).parts:
            if fold(part) in emotions:
                cells["emotion"] = part
            elif fold(part) in SPLITS:
                cells["split"] = part
            else:
                others.append(part)
        return {"speaker": "/".join(others), "path": str(file.absolute())} | cells

    drives = {
        file for file in beside if "emotion" not in named(file, meanings) or _is_drive(file, beside[file][0], classes)
    }
    drivers = {file.parent for file in drives}
    seen: set[object] = set()
    unlabelled: list[Row] = []
    for file in audio:
        # CREMA-D holds each clip as WAV and as MP3, RAVDESS is often packed twice, and a recording may be exported.
        same = beside[file][0] if file in drives else file.stem if read_file_name(file.stem) else file
        if same in seen:
            continue
        seen.add(same)
        place, cells = str(file.relative_to(folder)), named(file, meanings)
        if file in drives:
            yield from _drive_rows(file, label_file(file, listings[file.parent]), named(file, ()), classes)
        elif "emotion" in cells and not (drives and (file.parent in drivers or _is_long(file))):
            yield place, cells
        else:
            unlabelled.append((place, cells | {"emotion": cells["speaker"]}))
    claimed = {each for found in beside.values() for each in found}
    for file in files if drives or unlabelled else ():
        if file.suffix.lower() in LABEL_SUFFIXES and file not in claimed:
            log.warning("%s is not used, as no drive beside it has its name", file)
    if drives and unlabelled:
        log.info("left out %s without labels, such as %s", counted(len(unlabelled), "drive"), unlabelled[0][0])
    elif recordings := [name for name, _ in unlabelled if name.lower().endswith(SUFFIX)]:
        raise CarmoodError(f"{folder / recordings[0]} has no label file beside it; save one from its report")
    else:
        yield from unlabelled


def _is_drive(file: Path, beside: Path, classes: Collection[str]) -> bool:
    """Beside a clip may lie its transcript or its features."""
    try:
        return _is_long(file) or bool(read_labels(beside, classes))
    except CarmoodError:
        return False


def _is_long(file: Path) -> bool:
    return file.suffix.lower() == SUFFIX or (stated_seconds(file) or 0) > MAX_CLIP_S


def _is_audio(file: Path) -> bool:
    return file.suffix.lower() in AUDIO_SUFFIXES or file.suffix.lower() == SUFFIX


def _listings(folder: Path) -> dict[Path, list[str]]:
    """The names of the files in each folder. Hidden ones are passed over, such as macOS adds to an archive."""
    listings = {}
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [name for name in folders if name[0] != "." and Path(parent, name).resolve() not in visited]
        listings[Path(parent)] = sorted(name for name in names if name[0] != ".")
    return listings
