"""Replaying a recording with the words, decisions and starting state of the run that made it."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from carmood import __version__
from carmood.analyser import Analyser
from carmood.config import DriverSettings
from carmood.errors import CarmoodError
from carmood.events import Event, Hold, Voice, Words
from carmood.messages import Estimate
from carmood.monitor import MonitorState
from carmood.recording import layout
from carmood.recording.reader import Recording, is_recording
from carmood.recording.snapshot import read_snapshot
from carmood.sound import RATE
from carmood.timeline import STATE_PERIOD, Timeline

log = logging.getLogger(__name__)

#: Another version may cut utterances otherwise. One that ends this near to a recorded one gets its words.
SAME_END_S = 1.0


def reproduce(analyser: Analyser, path: Path, *, recorded_settings: bool) -> Iterator[np.ndarray | Event]:
    """Put the analyser where it stood when the recording began, and give what it took from there on."""
    if not is_recording(path):
        raise CarmoodError(f"{path}: only a recording ({layout.SUFFIX}) has recorded events")
    recording, config = Recording(path), analyser.config
    header = recording.header
    exact = (header.format, header.carmood) == (layout.FORMAT, __version__)
    if exact and header.bundle != analyser.bundle.identity:
        raise CarmoodError(
            f"{path}: it was recorded with the bundle {header.bundle}, not {analyser.bundle.identity}; "
            "name that one with --bundle, or analyse it afresh without --recorded-events"
        )
    try:
        if recorded_settings:
            driver = msgspec.convert(
                header.config.get("driver", {}) | {"profile": None, "profiles": None}, DriverSettings
            )
            config = replace(config, driver=replace(driver, baseline=driver.baseline and config.driver.baseline))
        if exact:
            analyser.restart(config, state=read_snapshot(recording.snapshot, analyser.bundle))
            return recording.inputs()
        analyser.restart(config, listener=_WordsByTime(recording, analyser), state=_fresh(header))
    except (msgspec.ValidationError, CarmoodError) as error:
        raise CarmoodError(f"{path}: {error}; analyse it afresh without --recorded-events") from error
    log.warning(
        "%s was recorded by carmood %s, so its words and events are used from a fresh state, and results may differ",
        path,
        header.carmood,
    )
    holds = [Hold(seconds, name) for name, seconds in header.holds.items()]
    return chain(holds, (item for item in recording.inputs() if not isinstance(item, Words | Voice)))


def _fresh(header: layout.Header) -> MonitorState:
    """Nothing learnt, on the recording's own clock."""
    states = (now := round(header.start * RATE)) // STATE_PERIOD
    timeline = Timeline(now, (states + 1) * STATE_PERIOD)
    return MonitorState(header.roles, timeline=timeline, counts={"emotion.state": states})


class _WordsByTime:
    """A listener that answers as the recogniser did for the utterance that ended at the same time."""

    def __init__(self, recording: Recording, analyser: Analyser) -> None:
        ends = {each.utterance: each.t for each in recording.messages() if isinstance(each, Estimate) and each.final}
        answers = (item for item in recording.inputs(quiet=True) if isinstance(item, Words))
        self._answers = {ends[each.utterance]: each for each in answers if each.utterance in ends}
        self._analyser = analyser

    def hear(self, utterance: int, samples: np.ndarray) -> None:
        pass

    def end(self, utterance: int) -> None:
        pass

    def words(self, utterance: int) -> Words:
        t = self._analyser.monitor.t
        nearest = min(self._answers, key=lambda end: abs(end - t), default=None)
        if nearest is None or abs(nearest - t) > SAME_END_S:
            return Words(utterance, "off")
        return replace(self._answers.pop(nearest), utterance=utterance)
