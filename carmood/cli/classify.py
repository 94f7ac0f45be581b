"""`carmood classify`: one emotion for each file."""

import json
import logging
from argparse import ArgumentParser, Namespace

from carmood.cli.inputs import add_inputs, read_raw_format
from carmood.cli.options import add_analysis_options, read_config
from carmood.errors import CarmoodError
from carmood.plumbing.display import printable, spoken
from carmood.plumbing.progress import track

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_inputs(parser)
    add_analysis_options(parser)


def run(arguments: Namespace) -> int:
    from carmood.analyser import Analyser
    from carmood.drives.classify import classify, classify_config
    from carmood.drives.player import find_drives, read_drive
    from carmood.recording.reader import is_recording

    config, raw = classify_config(read_config(arguments)), read_raw_format(arguments)
    clips = find_drives(arguments.files)
    status = 0
    with Analyser(config) as analyser:
        for path, _ in track(clips, "Classifying"):
            row: dict[str, object] = {"file": str(path), "emotion": None, "probabilities": None}
            row |= {"reason": None, "arousal": None, "outbursts": []}
            try:
                result = classify(analyser, read_drive(path, config.audio, raw), voiceprints=is_recording(path))
            except CarmoodError as error:
                log.error("%s", printable(error if str(path) in str(error) else f"{path}: {error}"))
                row |= {"reason": "unreadable", "error": str(error)}
                verdict, status = "unreadable", 2
            else:
                row |= {"emotion": result.emotion, "probabilities": result.probabilities, "reason": result.reason}
                row |= {"arousal": result.arousal, "outbursts": result.outbursts}
                if not (odds := result.probabilities):
                    verdict = "no speech"
                elif result.emotion:
                    verdict = f"{result.emotion} {odds[result.emotion]:.0%}"
                else:
                    likeliest = max(odds, key=odds.__getitem__)
                    verdict = f"unsure ({spoken(result.reason)}; nearest is {likeliest} {odds[likeliest]:.0%})"
                verdict += "" if result.arousal is None else f", arousal {result.arousal:.2f}"
                verdict += "".join(f", {kind}" for kind in result.outbursts)
            print(json.dumps(row) if arguments.json else printable(f"{path}: {verdict}"), flush=True)
    return status
