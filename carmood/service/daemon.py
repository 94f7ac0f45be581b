"""The live loop: read the microphone, step the analyser, publish, and say how it is going."""

import logging
import math
import signal
from collections.abc import Callable
from contextlib import ExitStack

import zmq

from carmood.analyser import Analyser
from carmood.config import Config
from carmood.events import EarlyEstimates, Recognition
from carmood.messages import Estimate, Message, Shed
from carmood.monitor import warm_up
from carmood.service.control import Command, Control
from carmood.service.health import HealthReporter
from carmood.service.memory import settle
from carmood.service.publisher import Publisher
from carmood.service.shedding import Shedder
from carmood.service.systemd import notify
from carmood.sources.microphone import Microphone

log = logging.getLogger(__name__)

#: While nobody speaks the loop wakes this seldom and takes several blocks at once; during speech, at every block.
IDLE_S = 0.25
HEALTH_S = 1.0
#: A step this long was cut by a suspend, and what it decided is no longer news.
STALE_STEP_S = 3.0


class Daemon:
    """One thread that never waits for a subscriber, a device or (but briefly) the recogniser."""

    def __init__(
        self,
        analyser: Analyser,
        microphone: Microphone,
        *,
        bus: tuple[Publisher, Control] | None = None,
        observe: Callable[[Message], None] | None = None,
    ) -> None:
        self._analyser, self._microphone, self._observe, self._clock = analyser, microphone, observe, microphone.clock
        self._publisher = bus[0] if bus else None
        self._control = bus[1] if bus else None
        self._shedder = Shedder()
        self._shed_before: list[Shed] = []
        self._reporter = HealthReporter(analyser, microphone)
        self._poller = zmq.Poller()
        for end in bus or ():
            self._poller.register(end.socket, zmq.POLLIN)
        self._stopping = False

    def stop(self, *_: object) -> None:
        """End `run` after the present step. It is safe in a signal handler."""
        self._stopping = True

    def run(self, seconds: float = math.inf) -> None:
        """Work until `stop`, or for this much stream time. The last message is the state `stopping`."""
        health_due = self._clock()
        while not self._stopping and self._analyser.monitor.t < seconds:
            self._poller.register(self._microphone.fileno(), zmq.POLLIN if self._analyser.monitor.speaking else 0)
            ready = dict(self._poller.poll(0 if self._microphone.backlog_s else round(IDLE_S * 1000)))
            self._step()
            if self._publisher and self._publisher.socket in ready:
                self._publisher.greet()
            if self._control and self._control.socket in ready:
                self._control.serve(self._apply)
            if (now := self._clock()) >= health_due:
                health_due = max(health_due + HEALTH_S, now + HEALTH_S / 2)
                health = self._reporter.report(now, self._shedder.shed)
                self._analyser.note(health)
                self._send([health])
                notify("WATCHDOG=1")
        notify("STOPPING=1")
        self._send(self._analyser.finish())

    def _step(self) -> None:
        began = self._clock()
        messages: list[Message] = []
        for item in self._microphone.read():
            messages += self._analyser.take(item)
        now = self._clock()
        if now - began < STALE_STEP_S:
            self._send(messages)
        self._shed(now, messages)

    def _shed(self, now: float, messages: list[Message]) -> None:
        lag_s, recogniser = self._microphone.lag_s, self._analyser.recogniser
        self._reporter.note_lag(lag_s)
        self._shedder.note_lag(now, lag_s, dropped=self._microphone.dropping)
        for message in messages:
            if isinstance(message, Estimate) and message.final and recogniser and recogniser.status in ("ok", "behind"):
                self._shedder.note_words(now, late=message.words == "late")
        if (shed := self._shedder.shed) != self._shed_before:
            self._shed_before = shed
            self._analyser.handle(EarlyEstimates("early_estimates" not in shed))
            self._analyser.handle(Recognition("words" not in shed))

    def _apply(self, command: Command) -> None:
        """The audio that waits was heard before the command, so it goes first."""
        waiting_s = self._microphone.backlog_s
        until = self._analyser.monitor.t + waiting_s
        while self._microphone.backlog_s and self._analyser.monitor.t < until and self._microphone.status == "ok":
            self._step()
        self._send(self._analyser.handle(command))

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            sent = self._publisher.publish(message) if self._publisher else message
            if self._observe:
                self._observe(sent)


def serve(
    config: Config,
    *,
    observe: Callable[[Message], None] | None = None,
    seconds: float | None = None,
    publish: bool = True,
) -> None:
    """Run the daemon until SIGTERM, SIGINT or SIGHUP, or for `seconds`. `observe` sees every message."""
    with ExitStack() as stack:
        bus = None
        if publish:
            publisher = stack.enter_context(Publisher(config.bus, source="live"))
            bus = publisher, stack.enter_context(Control(publisher.endpoint))
        analyser = stack.enter_context(Analyser(config, live=True))
        warm_up(analyser.bundle, config)
        settle()
        daemon = Daemon(analyser, stack.enter_context(Microphone(config.audio)), bus=bus, observe=observe)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, daemon.stop)
        if bus:
            log.info("ready: publishing on %s with bundle %s", publisher.endpoint, analyser.bundle.identity)
        notify("READY=1")
        daemon.run(math.inf if seconds is None else seconds)
