"""The usual baseline, openSMILE's ComParE features under a linear SVM, on the clips that the papers' systems get."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import opensmile
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from carmood.bundle import Part
from carmood.corpora.clips import Clip
from carmood.evaluation.metrics import uar
from carmood.plumbing.progress import track
from carmood.plumbing.workers import Workers
from carmood.sound import RATE
from carmood.sources.files import read_audio
from carmood.training.cache import digest, files_digest, remember
from tools.papers.trials import labels_of

#: The SVM's costs to choose from.
COSTS = 1e-4, 1e-3, 1e-2
_CHUNK = 100


class Peer:
    """Its cost is the one that does best on `dev` when fitted on `train`. `folder` is the cache."""

    def __init__(self, classes: tuple[str, ...], train: Sequence[Clip], dev: Sequence[Clip], folder: Path) -> None:
        self._folder = folder / "opensmile"
        found = _decide(self._features(train), labels_of(train, classes), self._features(dev), COSTS)
        self.cost = COSTS[np.argmax([uar(labels_of(dev, classes), each) for each in found])]

    def decisions(self, classes: tuple[str, ...], train: Sequence[Clip], test: Sequence[Clip]) -> np.ndarray:
        return _decide(self._features(train), labels_of(train, classes), self._features(test), [self.cost])[0]

    def leave_one_speaker_out(self, classes: tuple[str, ...], clips: Sequence[Clip]) -> np.ndarray:
        rows, labels, decisions = self._features(clips), labels_of(clips, classes), np.zeros(len(clips), int)
        for train, test in LeaveOneGroupOut().split(rows, groups=[clip.speaker for clip in clips]):
            decisions[test] = _decide(rows[train], labels[train], rows[test], [self.cost])[0]
        return decisions

    def _features(self, clips: Sequence[Clip]) -> np.ndarray:
        chunks = [[clip.path for clip in clips[start : start + _CHUNK]] for start in range(0, len(clips), _CHUNK)]
        with Workers() as workers:
            done = workers.map(partial(_remembered, self._folder), chunks)
            return np.concatenate(list(track(done, "openSMILE", len(chunks))))


def _decide(train: np.ndarray, labels: np.ndarray, test: np.ndarray, costs: Sequence[float]) -> list[np.ndarray]:
    """The decisions for `test` at each cost. With 6373 features, one table of dot products saves most of the time."""
    scaler = StandardScaler().fit(train)
    train, test = scaler.transform(train), scaler.transform(test)
    among, against = train @ train.T, test @ train.T
    machines = (SVC(C=cost, kernel="precomputed", class_weight="balanced") for cost in costs)
    return [machine.fit(among, labels).predict(against) for machine in machines]


def _remembered(folder: Path, paths: list[Path]) -> np.ndarray:
    def make() -> Part:
        return {"rows": np.concatenate([_smile().process_signal(read_audio(path), RATE).to_numpy() for path in paths])}

    return remember(folder / f"{digest(opensmile.__version__, files_digest(paths))}.npz", make)["rows"]


@cache
def _smile() -> opensmile.Smile:
    return opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
