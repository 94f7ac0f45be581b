"""Learning the driver's voice and usual tone into their profile."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import AudioSettings, Config, RecordSettings
from carmood.driver.roster import claim
from carmood.drives.player import read_drive
from carmood.errors import CarmoodError
from carmood.events import MAX_SECONDS, EarlyEstimates, Enrol, Event, Finish, Gap, Hold, Release, Roles
from carmood.monitor import Monitor
from carmood.sound import RATE
from carmood.sources.files import RawFormat
from carmood.speakers.voices import ENROLMENT_S, ENROLMENT_WAIT_S

#: More adds nothing, and it is all held in memory.
MAX_MINUTES = 10


@contextmanager
def enrolment_analyser(config: Config) -> Iterator[Analyser]:
    """An analyser that alone may write the config's profile, and needs no words and records nothing."""
    if not config.driver.profile:
        raise CarmoodError("name the file that is to keep the driver's voice: --profile FILE")
    if not (lock := claim(config.driver.profile)):
        raise CarmoodError(f"a running monitor has {config.driver.profile}; use `carmood ctl enrol`, or stop it first")
    quiet = replace(config, words=replace(config.words, enabled=False), record=RecordSettings())
    with lock, Analyser(quiet, save_profile=False) as analyser:
        if analyser.profile and analyser.profile.problem:
            raise CarmoodError(analyser.profile.problem)
        yield analyser


def read_talk(paths: Iterable[Path], audio: AudioSettings, raw: RawFormat | None) -> Iterator[np.ndarray | Event]:
    """The files one after another. A mono one needs no roles, whatever the car's microphones have."""
    for path in paths:
        roles, wired = audio.roles, False
        for item in read_drive(path, audio, raw):
            if isinstance(item, Roles):
                roles, wired = item.roles, False
            elif isinstance(item, np.ndarray):
                if not wired:
                    yield Roles(roles if item.shape[1] > 1 else ())
                    wired = True
                yield item
            elif isinstance(item, Gap | Hold | Release):
                yield item
        yield Gap(1.0)


def enrol(config: Config, talk: Iterable[np.ndarray | Event]) -> float:
    """Learn from all of this calm talk, save the profile, and give the seconds of speech that it held."""
    with enrolment_analyser(config) as analyser:
        items, samples = [], 0
        for item in talk:
            items.append(item)
            if (samples := samples + (len(item) if isinstance(item, np.ndarray) else 0)) > MAX_MINUTES * 60 * RATE:
                raise CarmoodError(f"enrolment takes at most {MAX_MINUTES} minutes of audio; half a minute is enough")
        # The first pass finds how much speech there is, so that the second can end with it.
        seconds = _heard_s(_listen(analyser.monitor, Enrol(MAX_SECONDS), items))
        if seconds < ENROLMENT_S:
            raise CarmoodError(
                f"only {seconds:.1f} s of one person's speech was found; give {Enrol().seconds:g} s of calm talk"
            )
        analyser.restart()
        _listen(analyser.monitor, Enrol(seconds), items)
        _save(analyser)
    return seconds


def enrol_live(config: Config, microphone: Iterable[np.ndarray | Event]) -> Iterator[float]:
    """Listen until there has been enough speech, giving its seconds as they grow, and save the profile."""
    with enrolment_analyser(config) as analyser:
        monitor, heard_s, heard_t = _listen(analyser.monitor, Enrol(), [], finish=False), 0.0, 0.0
        for item in microphone:
            if isinstance(item, Gap) and item.cause == "no_microphone":
                raise CarmoodError("no sound comes from the microphone; if a monitor has it, use `carmood ctl enrol`")
            analyser.take(item)
            if monitor.enrolments:
                break
            if _heard_s(monitor) > heard_s:
                yield (heard_s := _heard_s(monitor))
                heard_t = monitor.t
            elif monitor.t - heard_t > ENROLMENT_WAIT_S:
                raise CarmoodError(f"nobody spoke for {ENROLMENT_WAIT_S:g} s; check the microphone: `carmood doctor`")
        _save(analyser)


def _listen(monitor: Monitor, start: Enrol, items: list[np.ndarray | Event], *, finish: bool = True) -> Monitor:
    stream: list[np.ndarray | Event] = [EarlyEstimates(False), start, *items, *[Finish()] * finish]
    for item in stream:
        monitor.take(item)
    return monitor


def _heard_s(monitor: Monitor) -> float:
    return monitor.enrolment.heard_s if monitor.enrolment else 0.0


def _save(analyser: Analyser) -> None:
    assert analyser.profile
    if not analyser.monitor.enrolments:
        raise CarmoodError("the talk ended before the voice was learnt")
    analyser.profile.save(analyser.monitor.known, enrolled=True)
    if analyser.profile.problem:
        raise CarmoodError(analyser.profile.problem)
