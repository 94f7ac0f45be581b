"""Fit the map by which a voice that was enrolled with an earlier default bundle is known to the shipped one.

    python -m tools.generate.voiceprint_map data OLD_BUNDLE...

Both bundles hear the same training speakers in the same synthetic cars, and a ridge regression takes each earlier
voiceprint to the present one. Run it for every earlier release's bundle whenever the shipped voiceprints change.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

from carmood.bundle import load_bundle
from carmood.corpora.augment import Cabin
from carmood.corpora.clips import load_clips
from carmood.driver.profile import VOICEPRINT_MAPS, voiceprint_model
from carmood.speakers.voiceprint import Voiceprints
from carmood.training.speakers.cars import plan_cars, utterances

CORPORA = ("cremad", "emodb", "bangla", "ocean", "librispeech")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("earlier", type=Path, nargs="+")
    arguments = parser.parse_args()
    shipped, *earlier = bundles = [load_bundle(each) for each in (None, *arguments.earlier)]
    models, cabin = [Voiceprints(each.parts["voiceprint"]) for each in bundles], Cabin()
    clips = load_clips(
        arguments.data / "speech/manifest.csv", labels={"boredom": ""}, corpora=CORPORA, splits=["train"]
    )
    heard = (
        each
        for car in plan_cars(clips, 0, harsh=False)
        for _, each in utterances(car, cabin, shipped.parts["detector"])
    )
    present, *others = np.array([[model(each) for model in models] for each in heard]).swapaxes(0, 1)
    maps = {}
    for bundle, vectors in zip(earlier, others, strict=True):
        ridge = Ridge(1.0).fit(vectors, present)
        maps[f"{voiceprint_model(bundle)}-{voiceprint_model(shipped)}"] = np.vstack((ridge.coef_.T, ridge.intercept_))
    np.savez_compressed(VOICEPRINT_MAPS, **{name: each.astype(np.float16) for name, each in maps.items()})


if __name__ == "__main__":
    main()
