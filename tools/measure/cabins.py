"""Measure the tables of docs/cabin.md: scenes in simulated cabins, through the analyser, without words.

    python -m tools.measure.cabins data --split test --cache build/cabins

`dev` has the speakers, cabins and noise that settings are chosen with, and `test` has others. Each driver's results
are kept in the cache as they come, so a stopped run goes on; empty it after a change to the code.
"""

import argparse
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from carmood.analyser import Analyser
from carmood.bundle import Bundle
from carmood.config import Config, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.corpora.scenes import CHOOSING_CABINS, REPORTING_CABINS, Cast, casts
from carmood.evaluation.cabins import SCENES, SETUPS, WIRINGS, Result, cabins_table, run_cast
from carmood.evaluation.evaluator import Evaluator
from carmood.plumbing.storage import write_whole
from tools.measure.shared import NEVER_TRAINED, car_noises

GROUPS = {"cremad": ["cremad"], "never-trained": list(NEVER_TRAINED)}


def kept(cache: Path, chosen: dict[str, Any], analyser: Analyser, cast: Cast) -> list[Result]:
    """One driver's results, from the cache if they are there."""
    options = zlib.crc32(repr(chosen).encode())
    path = cache / f"{analyser.bundle.identity}.{cast.driver.name}.{cast.cabin}.{options}.json"
    if not path.exists():
        write_whole(path, msgspec.json.encode(run_cast(analyser, cast, **chosen)))
    return msgspec.json.decode(path.read_bytes(), type=list[Result])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--cache", type=Path, default=Path("build/cabins"))
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--scenes", nargs="*", choices=SCENES, default=list(SCENES))
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--wirings", nargs="*", choices=WIRINGS, default=list(WIRINGS))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    data, split, cache = arguments.data, arguments.split, arguments.cache
    (cache / "bare").mkdir(parents=True, exist_ok=True)
    chosen = {name: vars(arguments)[name] for name in ("scenes", "setups", "wirings")}
    noises = car_noises(data, split)
    config = Config(bundle=arguments.bundle, words=WordsSettings(enabled=False))
    with Evaluator(config, jobs=arguments.jobs) as evaluator:
        bundle = evaluator.analyser.bundle
        parts = {name: part for name, part in bundle.parts.items() if name not in ("voiceprint", "sounds")}
        for group in arguments.groups:
            manifest = data / "speech" / "manifest.csv"
            clips = load_clips(manifest, labels={"calm": "neutral"}, corpora=GROUPS[group], splits=[split])
            troupe = casts(clips, noises, first_cabin=REPORTING_CABINS if split == "test" else CHOOSING_CABINS)
            results = evaluator.map(partial(kept, cache, chosen), troupe, group)
            print(f"{group}, {split}, bundle {bundle.identity}\n")
            print(cabins_table([each for own in results for each in own]), end="\n\n")
            if "alone" in arguments.scenes:
                with Analyser(config, bundle=Bundle(bundle.manifest, parts)) as bare:
                    alone = {"scenes": ["alone"], "setups": ["unenrolled"], "wirings": []}
                    lone = [kept(cache / "bare", alone, bare, cast)[0] for cast in troupe]
                print(f"Alone, with nothing to set speech aside: {sum(each.alerted for each in lone)} alerted\n")


if __name__ == "__main__":
    main()
