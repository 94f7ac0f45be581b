"""A bundle's voice experts, consulted together."""

import logging
from collections.abc import Callable
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from carmood.bundle import Bundle
from carmood.errors import CarmoodError
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.speakers.voices import LogRatio
from carmood.voice.expert import Expert, NoSpeech, Vote, Votes
from carmood.voice.experts import expert_class

logger = logging.getLogger(__name__)


class Impression(NamedTuple):
    kind: Literal["speech", "song", "scream", "laughter", "other"]
    probability: float
    #: Works out the voiceprint, which not every caller needs. None for a bundle without voiceprints.
    voiceprint: Callable[[], np.ndarray] | None


class Panel:
    """Holds no state of any stream, so all monitors of a bundle share one: see `panel_of`."""

    def __init__(self, bundle: Bundle) -> None:
        self.experts: dict[str, Expert] = {}
        self.absent: list[str] = []
        #: Whether an impression may be of a scream or laughter.
        self.knows_outbursts = False
        #: Compares voiceprints, if the bundle has them.
        self.log_ratio: LogRatio | None = None
        for name, kind in bundle.manifest.experts.items():
            try:
                self.experts[name] = expert_class(kind)(bundle.parts[name])
            except ImportError as error:
                logger.warning("running without the expert %s: %s", name, error)
                self.absent.append(name)
        if not self.experts:
            raise CarmoodError("none of this bundle's experts can run; install the libraries named above")

    def begin(self) -> "Consultation":
        return Consultation(self)

    def warm_up(self, samples: np.ndarray) -> None:
        """Load or compile all that an utterance may need."""
        utterance = Utterance(*Framer()(samples))
        for expert in self.experts.values():
            expert.begin()(utterance.features(type(expert).extractor))


class Consultation:
    """The panel on one growing utterance. Each call may reuse the work of those before."""

    def __init__(self, panel: Panel) -> None:
        self._experts = panel.experts
        self._scorers = {name: expert.begin() for name, expert in panel.experts.items()}

    def impression(self, utterance: Utterance) -> Impression:
        """What can be said without judging its emotion."""
        return Impression("speech", 1.0, None)

    def votes(self, utterance: Utterance) -> Votes | NoSpeech:
        """It is no speech if an expert says so, or if all abstain."""
        votes = {}
        for name, expert in self._experts.items():
            opinion = self._scorers[name](utterance.features(type(expert).extractor))
            if isinstance(opinion, NoSpeech):
                return opinion
            if isinstance(opinion, Vote):
                votes[name] = opinion
        return votes or NoSpeech()


_PANELS: WeakKeyDictionary[Bundle, Panel] = WeakKeyDictionary()


def panel_of(bundle: Bundle) -> Panel:
    if bundle not in _PANELS:
        _PANELS[bundle] = Panel(bundle)
    return _PANELS[bundle]
