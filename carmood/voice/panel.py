"""A bundle's voice experts, consulted together."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from carmood.bundle import Bundle
from carmood.errors import CarmoodError
from carmood.sound.frames import Framer
from carmood.sound.utterance import Extractor, Utterance
from carmood.speakers.voiceprint import Voiceprints
from carmood.speakers.voices import LogRatio, Thresholds
from carmood.voice.expert import Expert, NoSpeech, Vote, Votes
from carmood.voice.experts import expert_class
from carmood.voice.sounds import Kind, Sound, Sounds
from carmood.voice.trunk import Tokens, Trunk

logger = logging.getLogger(__name__)


class Impression(NamedTuple):
    kind: Kind
    probability: float
    #: Works out the voiceprint, which not every caller needs. None for a bundle without voiceprints.
    voiceprint: Callable[[], np.ndarray] | None


class Panel:
    """Holds no state of any stream, so all monitors of a bundle share one: see `panel_of`."""

    def __init__(self, bundle: Bundle) -> None:
        self.experts: dict[str, Expert] = {}
        self.absent: list[str] = []
        parts = bundle.parts
        self.trunk = Trunk(parts["trunk"]) if "trunk" in parts else None
        self.sounds = Sounds(parts["sounds"]) if "sounds" in parts else None
        self.voiceprints = Voiceprints(parts["voiceprint"]) if "voiceprint" in parts else None
        #: Whether an impression may be of a scream or laughter.
        self.knows_outbursts = self.sounds is not None
        #: Compares voiceprints, if the bundle has them.
        self.log_ratio: LogRatio | None = self.voiceprints.log_ratio if self.voiceprints else None
        self.thresholds = Thresholds(*parts.get("voiceprint", {}).get("thresholds", ()))
        for name, kind in bundle.manifest.experts.items():
            try:
                self.experts[name] = expert_class(kind, bundle.manifest.format)(parts[name])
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
        if voiceprint := self.begin().impression(utterance).voiceprint:
            voiceprint()
        for expert in self.experts.values():
            expert.begin()(self.features(utterance, type(expert).extractor))

    def features(self, utterance: Utterance, kind: Callable[..., Extractor]) -> np.ndarray:
        return self.trunk(utterance) if self.trunk and kind is Tokens else utterance.features(kind)


class Consultation:
    """The panel on one growing utterance. Each call may reuse the work of those before."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._scorers = {name: expert.begin() for name, expert in panel.experts.items()}

    def impression(self, utterance: Utterance) -> Impression:
        """What can be said without judging its emotion."""
        panel = self._panel
        sound = panel.sounds(panel.features(utterance, Tokens), utterance) if panel.sounds else Sound("speech", 1.0)
        return Impression(*sound, partial(panel.voiceprints, utterance) if panel.voiceprints else None)

    def votes(self, utterance: Utterance) -> Votes | NoSpeech:
        """It is no speech if an expert says so, or if all abstain."""
        votes = {}
        for name, expert in self._panel.experts.items():
            opinion = self._scorers[name](self._panel.features(utterance, type(expert).extractor))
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
