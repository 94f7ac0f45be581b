"""Showing and publishing a drive as it is replayed, for `replay` and `demo`."""

import logging
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from carmood.cli.view import View
from carmood.drives.outcome import Warned
from carmood.drives.player import Audio, Played, Player
from carmood.drives.trips import Trip
from carmood.messages import Message
from carmood.plumbing.progress import progress
from carmood.service.publisher import Publisher
from carmood.sound import RATE
from carmood.sources.files import stated_seconds
from carmood.sources.meter import Meter

log = logging.getLogger(__name__)

#: A paced replay takes the audio in pieces of this many samples, so that messages leave on time.
PACED_PIECE = RATE // 20
#: A gap in a recording may be a night's suspend. Pacing sits out no more of it than this.
MAX_PACED_GAP_S = 5.0


def play_back(
    player: Player,
    path: Path,
    view: View | None,
    *,
    trip: Trip | None = None,
    speed: float | None = None,
    publisher: Publisher | None = None,
) -> Iterator[Played]:
    """What the player gives, passed to the view and the bus on its way, at `speed` times real time."""
    meter, pacer = Meter(), _Pacer(speed)
    live = bool(view and view.live)
    with nullcontext(None) if live else progress("Seconds replayed", stated_seconds(path) or None) as advance:
        for item in player.play(path, trip=trip, piece=PACED_PIECE if speed else None):
            if isinstance(item, Audio):
                pacer.wait(item.t + len(item.samples) / RATE)
                if advance:
                    advance(len(item.samples) / RATE)
                elif view:
                    meter.add(item.samples, item.samples)
                    view.level(meter.read()[0])
            elif isinstance(item, Warned):
                log.warning("%s", item.text)
            elif isinstance(item, Message):
                pacer.wait(item.t)
                if publisher:
                    publisher.publish(item)
                if view:
                    view.show(item)
            yield item


class _Pacer:
    """Keeps to the clock from the first block on. Without a speed it never waits."""

    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._t: float | None = None
        self._due = 0.0

    def wait(self, t: float) -> None:
        if not self._speed:
            return
        if self._t is None:
            self._t, self._due = t, time.monotonic()
        if t > self._t:
            self._due += min(t - self._t, MAX_PACED_GAP_S) / self._speed
            self._t = t
            time.sleep(max(self._due - time.monotonic(), 0))
