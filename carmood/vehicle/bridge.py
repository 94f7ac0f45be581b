"""The bridge's loop: follow the monitor, and send each message when its cycle is up."""

import logging
import math
from collections.abc import Callable

import can

from carmood.client import Restarted, Subscriber
from carmood.errors import CarmoodError
from carmood.messages import Health, Outburst, State
from carmood.plumbing.clock import boottime
from carmood.vehicle.dbc import Catalogue, suggestion
from carmood.vehicle.frames import make_encoders
from carmood.vehicle.link import Link, Trouble, bus_options
from carmood.vehicle.quantities import read_state
from carmood.vehicle.settings import CanSettings
from carmood.vehicle.steering import Steering
from carmood.vehicle.triggers import make_triggers

log = logging.getLogger(__name__)

#: An outburst is an instant, and is sent for this long so that the slowest cycle carries it.
OUTBURST_S = 2.0
BEAT_S = 1.0


class Bridge:
    """Making one checks the settings against the DBC, and opens nothing."""

    def __init__(self, settings: CanSettings) -> None:
        if settings.interface not in can.VALID_INTERFACES:
            advice = suggestion(settings.interface, can.VALID_INTERFACES) or "; the usual ones are socketcan and slcan"
            raise CarmoodError(f"python-can has no interface {settings.interface!r}{advice}")
        catalogue = Catalogue(settings.dbc)
        self._settings = settings
        self._encoders, self._triggers = make_encoders(catalogue, settings.send), make_triggers(catalogue, settings)
        if not (self._encoders or self._triggers):
            raise CarmoodError("the bridge has nothing to send and no signal to watch")
        watched = [trigger.watch.message for trigger in self._triggers]
        self._options = bus_options(settings, [*watched, *(encoder.message for encoder in self._encoders)])
        self._outburst: Outburst | None = None
        self._outburst_until = -math.inf
        self._health: Health | None = None
        self._holds: set[str] = set()
        self._trouble = Trouble("read the monitor's messages")
        self._stopping = False

    def stop(self, *_: object) -> None:
        """It is safe in a signal handler."""
        self._stopping = True

    def run(self, beat: Callable[[], None]) -> None:
        """Work until `stop`, and call `beat` every second. The last frames say `unknown`."""
        settings = self._settings
        with Subscriber(settings.connect, ["emotion.state", "emotion.outburst", "health"], key=settings.key) as monitor:
            if self._triggers and not monitor.endpoints[0].local:
                raise CarmoodError("the vehicle's signals reach only a monitor on this machine; run the bridge there")
            steering = Steering(self._triggers, settings.connect)
            with steering, Link(settings, self._options, steering.take) as link:
                names = ", ".join(encoder.message.name for encoder in self._encoders)
                log.info("ready: sending %s on %s", names or "nothing", settings.channel)
                self._loop(monitor, link, steering, beat)
                for encoder in self._encoders:
                    link.send(encoder, None)

    def _loop(self, monitor: Subscriber, link: Link, steering: Steering, beat: Callable[[], None]) -> None:
        beat_due = boottime()
        due = dict.fromkeys(self._encoders, beat_due)
        while not self._stopping:
            self._follow(monitor, steering, until=min([beat_due, *due.values()]))
            now = boottime()
            reading = read_state(monitor.latest, self._outburst if now < self._outburst_until else None, self._health)
            for encoder, time in due.items():
                if now >= time:
                    link.send(encoder, reading)
                    # Cycles that were missed are not made up for in a burst.
                    due[encoder] = max(time + encoder.cycle_s, now + encoder.cycle_s / 2)
            if now >= beat_due:
                if not (link.alive and steering.alive):
                    raise CarmoodError("the bridge no longer follows the vehicle's signals, and stops")
                beat_due = now + BEAT_S
                beat()

    def _follow(self, monitor: Subscriber, steering: Steering, until: float) -> None:
        while True:
            try:
                item = monitor.receive(max(0.0, until - boottime()))
            except CarmoodError as error:
                self._trouble.note(error)
                return
            if isinstance(item, Restarted):
                self._outburst_until, self._health = -math.inf, None
                steering.doubt(restarted=True)
            elif isinstance(item, Health):
                self._health = item
            elif isinstance(item, State):
                if self._holds - set(item.holds):
                    steering.doubt(restarted=False)
                self._holds = set(item.holds)
            # Without a fresh state before it, an outburst comes from a backlog.
            elif isinstance(item, Outburst) and monitor.latest:
                self._outburst, self._outburst_until = item, boottime() + OUTBURST_S
            if item is None or boottime() >= until:
                return
