"""`carmood evaluate`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from carmood.cli.options import add_analysis_options, read_config
from carmood.config import AudioSettings
from carmood.errors import CarmoodError
from carmood.sound import RATE

if TYPE_CHECKING:
    from carmood.corpora.clips import Clip
    from carmood.evaluation.conditions import Condition
    from carmood.evaluation.evaluator import Evaluator
    from carmood.evaluation.scores import Scores

#: What is printed as JSON, the same as text, and what the picture shows.
Report = tuple[dict[str, object], str, "Scores | None"]
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
MAX_JOBS = 256
CLIP_OPTIONS = ("corpus", "split", "label", "noise", "snr", "gain", "rate", "silence")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a CSV manifest, a folder of clips, or drives with label files")
    parser.add_argument("--drives", action="store_true", help="score drives that each have a label file beside them")
    parser.add_argument("--cabins", action="store_true", help="stage the clips with passengers, a radio and bad wiring")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="draw the confusion matrix, as PNG, SVG or PDF")
    parser.add_argument("--without", action="append", default=[], metavar="EXPERT", help="leave an expert out")
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: one for each core)")
    add_analysis_options(parser, baseline=True)
    chosen = parser.add_argument_group("choice of clips; each option may be repeated")
    chosen.add_argument("--corpus", action="append", metavar="NAME", help="only this corpus")
    chosen.add_argument("--split", action="append", metavar="NAME", help="only this split, such as dev or test")
    chosen.add_argument("--label", action="append", metavar="FROM=TO", help="map a label to a class; FROM= drops it")
    changed = parser.add_argument_group("conditions for clips, which are then compared with the unchanged ones")
    changed.add_argument("--noise", type=Path, nargs="+", metavar="FILE", help="add these recordings")
    changed.add_argument("--snr", type=float, metavar="DB", help="the clip's RMS over the noise's (default: 10)")
    changed.add_argument("--gain", type=float, metavar="DB", help="make each clip louder or quieter")
    changed.add_argument("--rate", type=int, metavar="HZ", help="resample to this rate and back, such as 8000")
    changed.add_argument("--silence", type=float, metavar="S", help="put this much silence before each clip")


def run(arguments: Namespace) -> None:
    from carmood.drives.spans import cut_out
    from carmood.evaluation.evaluator import Evaluator
    from carmood.evaluation.tables import draw_confusion

    _check(arguments)
    config = read_config(arguments)
    # Clips come to the monitor in mono, so the channels' roles are for whoever reads them.
    heard = config if arguments.drives else replace(config, audio=AudioSettings())
    with TemporaryDirectory() as folder, Evaluator(heard, without=arguments.without, jobs=arguments.jobs) as evaluator:
        if arguments.drives:
            figures, text, scores = _drives(arguments, evaluator)
        else:
            clips = cut_out(_load_clips(arguments, evaluator), config.audio, Path(folder))
            figures, text, scores = (_cabins if arguments.cabins else _clips)(arguments, evaluator, clips)
        bundle, words = evaluator.analyser.bundle.identity, evaluator.analyser.recogniser is not None
    if arguments.json:
        setting = {"bundle": bundle, "words": words, "without": arguments.without}
        print(msgspec.json.encode(setting | figures).decode())
    else:
        left_out = "".join(f", without {expert}" for expert in arguments.without)
        print(f"Bundle {bundle}, {'voice and words' if words else 'voice alone'}{left_out}\n\n{text}")
    if arguments.picture:
        if scores is None:
            raise CarmoodError("there is no picture to draw: no label is one of the bundle's classes")
        draw_confusion(scores, f"{bundle}, {figures.get('condition', 'drives')}", arguments.picture)


def _check(arguments: Namespace) -> None:
    """Refuse now what would fail only after the long work."""
    if arguments.jobs is not None and not 1 <= arguments.jobs <= MAX_JOBS:
        raise CarmoodError(f"--jobs must be 1 to {MAX_JOBS}")
    if arguments.drives and (given := [name for name in CLIP_OPTIONS if vars(arguments)[name] is not None]):
        raise CarmoodError(f"--{given[0]} applies to clips, not to --drives")
    if arguments.cabins:
        if given := [
            name for name in ("drives", "picture", "gain", "rate", "silence", "roles") if vars(arguments)[name]
        ]:
            raise CarmoodError(f"--{given[0]} does not go with --cabins")
        if not find_spec("pyroomacoustics"):
            raise CarmoodError("--cabins needs an extra: pip install '.[train]'")
    if arguments.profile and not arguments.drives:
        raise CarmoodError("clips are scored without a baseline, so --profile needs --drives")
    if arguments.snr is not None and not (arguments.noise or arguments.cabins):
        raise CarmoodError("--snr needs --noise")
    if picture := arguments.picture:
        if picture.suffix.lower() not in PICTURE_SUFFIXES or not picture.parent.is_dir():
            raise CarmoodError(f"--picture needs a {', '.join(PICTURE_SUFFIXES)} file in a folder that exists")
        if not find_spec("matplotlib"):
            raise CarmoodError("--picture needs an extra: pip install '.[train]'")


def _condition(arguments: Namespace) -> "Condition":
    from carmood.evaluation.conditions import Condition

    return Condition(
        silence_s=arguments.silence or 0.0,
        noise=tuple(arguments.noise or ()),
        snr_db=Condition.snr_db if arguments.snr is None else arguments.snr,
        rate=RATE if arguments.rate is None else arguments.rate,
        gain_db=arguments.gain or 0.0,
    )


def _load_clips(arguments: Namespace, evaluator: "Evaluator") -> "list[Clip]":
    from carmood.corpora.clips import load_clips

    if bad := [pair for pair in arguments.label or () if "=" not in pair]:
        raise CarmoodError(f"--label {bad[0]} needs the form FROM=TO, such as calm=neutral")
    labels = dict(pair.split("=", 1) for pair in arguments.label or ())
    corpora, splits, classes = arguments.corpus or (), arguments.split or (), evaluator.analyser.bundle.classes
    return load_clips(arguments.source, classes=classes, labels=labels, corpora=corpora, splits=splits)


def _cabins(arguments: Namespace, evaluator: "Evaluator", clips: "list[Clip]") -> Report:
    from carmood.corpora.scenes import REPORTING_CABINS, casts
    from carmood.evaluation.cabins import cabins_table, count, count_wirings, run_cast

    troupe = casts(clips, arguments.noise or (), first_cabin=REPORTING_CABINS)
    run = partial(run_cast, snr_db=_condition(arguments).snr_db)
    results = [result for own in evaluator.map(run, troupe, "cabins") for result in own]
    figures = {"drivers": len(troupe), "counts": count(results), "faults": count_wirings(results)}
    return figures, cabins_table(results), None


def _clips(arguments: Namespace, evaluator: "Evaluator", clips: "list[Clip]") -> Report:
    from carmood.evaluation.conditions import UNCHANGED
    from carmood.evaluation.scores import agreement, score
    from carmood.evaluation.tables import percent, scores_tables

    condition, classes = _condition(arguments), evaluator.analyser.bundle.classes
    heard = evaluator.clips(clips, list({UNCHANGED, condition}))
    scores = score(clips, heard[condition], classes)
    figures, text = {"condition": str(condition), **msgspec.structs.asdict(scores)}, scores_tables(scores)
    if trained_on := sum(clip.split == "train" for clip in clips):
        text = f"{trained_on} of these clips are in the split `train`; choose others with --split.\n\n{text}"
    if condition != UNCHANGED:
        same, before = agreement(heard[UNCHANGED], heard[condition]), score(clips, heard[UNCHANGED], classes).uar
        figures |= {"same_label": same, "unchanged_uar": before}
        text = f"With {condition}: {percent(same)} keep their label. Unchanged, the UAR is {percent(before)}.\n\n{text}"
    return figures, text, scores


def _drives(arguments: Namespace, evaluator: "Evaluator") -> Report:
    from carmood.evaluation.drives import labelled_drives, run_file, score_drives
    from carmood.evaluation.tables import drives_tables

    classes = evaluator.analyser.bundle.classes
    scores = score_drives(evaluator.map(run_file, labelled_drives(arguments.source, classes), "drives"), classes)
    return msgspec.structs.asdict(scores), drives_tables(scores), scores.labels
