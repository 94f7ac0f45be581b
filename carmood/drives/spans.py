"""The labelled stretches of drives, as mono clips of their own."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from carmood.channels.ears import roles_for
from carmood.channels.microphones import Microphones
from carmood.config import AudioSettings
from carmood.corpora.clips import Clip
from carmood.drives.player import read_drive
from carmood.errors import CarmoodError
from carmood.events import Event, Gap, Roles
from carmood.plumbing.progress import track
from carmood.plumbing.storage import replacing
from carmood.recording.reader import is_recording
from carmood.sound import RATE
from carmood.sound.detector import STEP


def cut_out(clips: Sequence[Clip], audio: AudioSettings, folder: Path) -> list[Clip]:
    """The same clips, each a whole mono file. What has to be cut out, or freed of echo, is written into `folder`."""
    places: dict[Path, dict[Clip, Path]] = defaultdict(dict)
    for clip in clips:
        if clip.span or audio.roles or audio.channel or is_recording(clip.path):
            status = clip.path.stat()
            source = clip.path.resolve(), status.st_size, status.st_mtime_ns, clip.span, audio.roles, audio.channel
            places[clip.path][clip] = folder / f"{hashlib.sha256(repr(source).encode()).hexdigest()[:24]}.wav"
    for path, own in track(list(places.items()), "cutting drives"):
        if missing := {place: clip.span or (0.0, np.inf) for clip, place in own.items() if not place.exists()}:
            _cut(path, audio, missing)
    return [
        replace(clip, path=places[clip.path][clip], span=None) if clip in places[clip.path] else clip for clip in clips
    ]


def _cut(path: Path, audio: AudioSettings, spans: dict[Path, tuple[float, float]]) -> None:
    """One pass over the drive, holding only the stretches that are under way."""
    waiting = sorted(spans, key=spans.__getitem__, reverse=True)
    begun: dict[Path, list[np.ndarray]] = {}
    end = 0
    for first, samples in _heard(path, read_drive(path, audio), audio):
        end = first + len(samples)
        while waiting and spans[waiting[-1]][0] * RATE < end:
            begun[waiting.pop()] = []
        for place in list(begun):
            start, stop = (round(min(max(each * RATE - first, 0), len(samples))) for each in spans[place])
            begun[place].append(samples[start:stop])
            if stop < len(samples):
                _write(place, begun.pop(place))
    if waiting:
        late = spans[waiting[-1]][0]
        raise CarmoodError(
            f"{path} lasts {end / RATE:.1f} s, and a label begins at {late:g} s; are they of this drive?"
        )
    for place, pieces in begun.items():
        _write(place, pieces)


def _heard(path: Path, items: Iterable[np.ndarray | Event], audio: AudioSettings) -> Iterator[tuple[int, np.ndarray]]:
    """The one signal that the monitor would analyse, in blocks, each with the sample at which it begins."""
    roles, now, microphones, rest = audio.roles, 0, None, np.empty((0, 0), np.float32)
    for item in items:
        if isinstance(item, Roles):
            roles, microphones = item.roles, None
        elif isinstance(item, Gap):
            now, rest = now + round(item.seconds * RATE) + len(rest), rest[:0]
        elif isinstance(item, np.ndarray):
            if microphones is None or item.shape[1] != rest.shape[1]:
                try:
                    # A mono file needs no roles, whatever the car's microphones have.
                    wired = roles_for(roles if item.shape[1] > 1 else (), item.shape[1], audio.channel)
                except CarmoodError as error:
                    raise CarmoodError(f"{path}: {error}") from error
                microphones, now, rest = Microphones(wired, item.shape[1]), now + len(rest), item[:0]
            block = np.concatenate((rest, item))
            whole = len(block) // STEP * STEP
            rest = block[whole:]
            if whole:
                yield now, microphones(block[:whole])[0]
                now += whole


def _write(path: Path, pieces: list[np.ndarray]) -> None:
    with replacing(path) as file:
        soundfile.write(file.fileno(), np.concatenate(pieces), RATE, "FLOAT", format="WAV", closefd=False)
