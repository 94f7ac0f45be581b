"""Which files are one drive: a recording goes on in a new file whenever one is full."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from carmood.errors import CarmoodError
from carmood.recording.reader import Recording, is_recording


class Trip(NamedTuple):
    """The files of one drive, in order."""

    paths: list[Path]
    #: The stream time at which each began.
    starts: list[float]
    vehicle: str | None = None
    driver: str | None = None


def find_trips(paths: Iterable[Path]) -> list[Trip]:
    """In the order of their first files. Any other file is a trip by itself, and so is a second copy."""
    trips: dict[object, Trip] = {}
    copies: Counter[object] = Counter()
    for path in paths:
        key, start, names = object(), 0.0, []
        with suppress(CarmoodError):
            if is_recording(path) and (recording := Recording(path)).epoch_ns is not None:
                start, names = recording.header.start, [recording.header.vehicle, recording.header.driver]
                copies[recording.epoch_ns, start] += 1
                key = recording.epoch_ns, *names, copies[recording.epoch_ns, start]
        trip = trips.setdefault(key, Trip([], [], *names))
        place = sum(each < start for each in trip.starts)
        trip.paths.insert(place, path)
        trip.starts.insert(place, start)
    return list(trips.values())
