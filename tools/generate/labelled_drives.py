"""Build labelled drives from clips and noise, for `carmood evaluate --drives` and `carmood replay --against`."""

import argparse
import logging
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from carmood.corpora.clips import load_clips
from carmood.corpora.labels import Label
from carmood.errors import CarmoodError
from carmood.evaluation.conditions import MAX_SILENCE_S, Condition
from carmood.evaluation.scripts import GAP_S, Script, perform, talks, turns
from carmood.plumbing.progress import track
from carmood.plumbing.tables import LABELS, fold
from carmood.sound import RATE

MAX_REPEATS = 1000


def write_drive(script: Script, cabin: Condition, gap_s: float, audio: Path) -> None:
    labels: list[Label] = []
    with soundfile.SoundFile(audio, "x", RATE, 1, "PCM_16") as file:
        for block in perform(script, cabin, labels, gap_s=gap_s):
            file.write(np.clip(block, -1, 1))
    rows = "".join(f"{label.start:.3f},{label.end:.3f},{label.emotion}\n" for label in labels)
    audio.with_suffix(".csv").write_text(f"start,end,emotion\n{rows}")


def build(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CarmoodError(f"{out} exists; name a new or empty folder")
    if not (0 <= arguments.gap <= MAX_SILENCE_S and 1 <= arguments.repeat <= MAX_REPEATS):
        raise CarmoodError(f"--gap must be 0 to {MAX_SILENCE_S}, and --repeat 1 to {MAX_REPEATS}")
    if min(arguments.opening, arguments.seed) < 0:
        raise CarmoodError("--opening and --seed must be 0 or more")
    cabin = Condition(noise=tuple(arguments.noise), snr_db=arguments.snr)
    clips = load_clips(arguments.source, corpora=arguments.corpus, splits=arguments.split)
    scripts: dict[str, Script] = {}
    for seed in range(arguments.seed, arguments.seed + arguments.repeat):
        if arguments.turn:
            parts = turns(clips, LABELS.get(fold(arguments.turn), ""), seed=seed)
        else:
            parts = talks(clips, opening=arguments.opening, seed=seed)
        for part in parts:
            before = scripts.get(part.name)
            scripts[part.name] = replace(part, clips=before.clips + part.clips) if before else part
    if not scripts:
        raise CarmoodError("no speaker has enough clips of the emotions that such a drive needs")
    out.mkdir(parents=True, exist_ok=True)
    for number, script in enumerate(track(scripts.values(), "drives"), 1):
        name = re.sub(r"[^\w-]", "_", script.name)[:50]
        write_drive(script, cabin, arguments.gap, out / f"{number:03}-{name}.flac")
    print(f"Wrote {len(scripts)} constructed drives to {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a CSV manifest or a folder of clips")
    parser.add_argument("out", type=Path, help="a new folder, which gets a drive and its labels for each speaker")
    parser.add_argument("--corpus", action="append", default=[], metavar="NAME", help="only this corpus")
    parser.add_argument("--split", action="append", default=[], metavar="NAME", help="only this split")
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--turn", metavar="EMOTION", help="eight neutral clips, then four of this (default: all clips)")
    shape.add_argument("--opening", type=int, default=0, metavar="N", help="begin with this many neutral clips")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="go through the script N times, drawn anew")
    parser.add_argument("--gap", type=float, default=GAP_S, metavar="S", help="between clips (default: %(default)s)")
    parser.add_argument("--noise", type=Path, nargs="+", default=[], metavar="FILE", help="recordings to loop beneath")
    parser.add_argument("--snr", type=float, default=10.0, metavar="DB", help="of each clip (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    logging.basicConfig(format="%(message)s")
    try:
        build(parser.parse_args())
    except (CarmoodError, OSError, soundfile.LibsndfileError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
