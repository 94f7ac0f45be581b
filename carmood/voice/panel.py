"""A bundle's voice experts, consulted together."""

import logging
from weakref import WeakKeyDictionary

import numpy as np

from carmood.bundle import Bundle
from carmood.errors import CarmoodError
from carmood.sound.utterance import Utterance
from carmood.voice.expert import Expert, Scorer
from carmood.voice.experts import expert_class

logger = logging.getLogger(__name__)

Scores = dict[str, np.ndarray | None]


class Panel:
    """Holds no state of any stream, so all monitors of a bundle share one: see `panel_of`."""

    def __init__(self, bundle: Bundle) -> None:
        self.experts: dict[str, Expert] = {}
        self.absent: list[str] = []
        for name, kind in bundle.manifest.experts.items():
            try:
                self.experts[name] = expert_class(kind)(bundle.parts[name])
            except ImportError as error:
                logger.warning("running without the expert %s: %s", name, error)
                self.absent.append(name)
        if not self.experts:
            raise CarmoodError("none of this bundle's experts can run; install the libraries named above")

    def begin(self) -> dict[str, Scorer]:
        """The experts' scorers for one utterance."""
        return {name: expert.begin() for name, expert in self.experts.items()}

    def score(self, utterance: Utterance, scorers: dict[str, Scorer]) -> Scores | None:
        """Each expert's scores, or None if the sound is no speech or none of them can judge it."""
        scores: Scores = dict.fromkeys(self.absent)
        for name, expert in self.experts.items():
            scores[name] = scorers[name](utterance.features(type(expert).extractor))
            if scores[name] is None and expert.knows_speech:
                return None
        return scores if any(each is not None for each in scores.values()) else None


_PANELS: WeakKeyDictionary[Bundle, Panel] = WeakKeyDictionary()


def panel_of(bundle: Bundle) -> Panel:
    if bundle not in _PANELS:
        _PANELS[bundle] = Panel(bundle)
    return _PANELS[bundle]
