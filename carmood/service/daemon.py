"""The live loop: read the microphone, step the analyser, publish, and say how it is going."""

import logging
import math
import resource
import signal
from collections.abc import Callable
from contextlib import ExitStack

import zmq
from msgspec.structs import replace

from carmood import events
from carmood.analyser import Analyser
from carmood.bus.control import Answer, Command, Status
from carmood.bus.endpoints import Endpoint, own_endpoint, runtime_folder, served_controls
from carmood.config import Config
from carmood.errors import CarmoodError
from carmood.messages import Estimate, Health, Message, Shed, State
from carmood.monitor import warm_up
from carmood.plumbing.display import printable
from carmood.service.control import Control
from carmood.service.health import HealthReporter
from carmood.service.memory import settle
from carmood.service.orders import SWITCHED_OFF, Orders, is_off, store_off
from carmood.service.outlet import outlets
from carmood.service.publisher import Publisher
from carmood.service.shedding import Shedder
from carmood.service.systemd import notify
from carmood.sources.microphone import Microphone
from carmood.sources.portaudio import BLOCK_S

log = logging.getLogger(__name__)

#: While nobody speaks the loop wakes this seldom and takes several blocks at once; during speech, at every block.
IDLE_S = 0.25
#: In mid-speech it sleeps this long, which is a block and more short of the pause that ends an utterance.
UNHURRIED_S = 0.1
HEALTH_S = 1.0
#: A step this long was cut by a suspend, and what it decided is no longer news.
STALE_STEP_S = 3.0
#: The longest that a command waits for the audio from before it. Clients wait 3 s for their answer.
CATCH_UP_S = 2.0


class Daemon:
    """One thread that never waits for a subscriber, a device or (but briefly) the recogniser."""

    def __init__(
        self,
        analyser: Analyser,
        microphone: Microphone,
        *,
        publisher: Publisher | None = None,
        control: Control | None = None,
        observe: Callable[[Message], None] | None = None,
    ) -> None:
        self._analyser, self._microphone, self._observe, self._clock = analyser, microphone, observe, microphone.clock
        self._publisher, self._control = publisher, control
        self._shedder = Shedder()
        self._shed_before: list[Shed] = []
        self._reporter = HealthReporter(analyser, microphone)
        self._poller = zmq.Poller()
        for end in (publisher, control):
            if end:
                self._poller.register(end.socket, zmq.POLLIN)
        self._stopping = False
        self._health_due = self._clock()
        self._status = Answer(None)

    def stop(self, *_: object) -> None:
        """End `run` after the present step. It is safe in a signal handler."""
        self._stopping = True

    def run(self, seconds: float = math.inf) -> None:
        """Work until `stop`, or for this much stream time. The last message is the state `stopping`."""
        if self._control:
            self._resume(self._control.orders)
        while not self._stopping and self._analyser.monitor.t < seconds:
            monitor = self._analyser.monitor
            urgent, sleep_s = monitor.speaking and not monitor.unhurried, UNHURRIED_S if monitor.unhurried else IDLE_S
            self._poller.register(self._microphone.fileno(), zmq.POLLIN if urgent else 0)
            ready = dict(self._poller.poll(0 if self._microphone.backlog_s else round(sleep_s * 1000)))
            self._step()
            if self._publisher and self._publisher.socket in ready:
                self._publisher.greet()
            if self._control and self._control.socket in ready:
                self._control.serve(self._apply)
            if self._clock() >= self._health_due:
                self._report()
                notify("WATCHDOG=1")
        notify("STOPPING=1")
        self._send(self._analyser.finish())

    def _resume(self, orders: Orders) -> None:
        """Take up what an earlier run was told, before any audio is heard or recorded."""
        analyser, standing = self._analyser, orders.standing
        for hold in orders.holds(self._clock()):
            self._send(analyser.handle(hold))
        if is_off():
            self._send(analyser.handle(events.Off()))
        self._microphone.switch(not analyser.off)
        self._send(analyser.choose_driver(standing.driver[: events.MAX_NAME_CHARACTERS]))
        wanted = bool(analyser.config.record.folder) if standing.recording is None else standing.recording
        self._send(analyser.record(wanted))
        if analyser.config.record.folder and not wanted:
            log.warning("recording was stopped, and stays so until `carmood ctl record start` or the next boot")

    def _report(self) -> None:
        now = self._clock()
        self._health_due = max(min(self._health_due, now) + HEALTH_S, now + HEALTH_S / 2)
        health = self._reporter.report(now, self._shedder.shed)
        self._analyser.note(health)
        self._send([health])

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
            self._analyser.handle(events.EarlyEstimates("early_estimates" not in shed))
            self._analyser.handle(events.Recognition("words" not in shed))

    def _apply(self, command: Command) -> Answer | None:
        assert self._control
        analyser, orders = self._analyser, self._control.orders
        if isinstance(command, Status):
            file = printable(analyser.recording.absolute()) if analyser.recording else None
            return replace(self._status, roles=analyser.monitor.roles, recording=file)
        behind_s = self._catch_up(command)
        if isinstance(command, events.Hold):
            command = replace(command, seconds=command.seconds + behind_s)
        try:
            return self._obey(command, orders)
        finally:
            orders.note_holds(self._clock() - behind_s, analyser.monitor.holds)
            orders.standing.driver = analyser.driver
            as_configured = analyser.wants_recording == bool(analyser.config.record.folder)
            orders.standing.recording = None if as_configured else analyser.wants_recording
            orders.save()
            if not isinstance(command, events.Hold | events.Release | events.Mark | events.Reset):
                self._health_due = self._clock()

    def _catch_up(self, command: Command) -> float:
        """Take the audio from before the command, and give the seconds of it that have still not come.

        Where that cannot be exact, more is held, never less.
        """
        microphone, came = self._microphone, self._clock()
        # The end of a call may still be in the device or the resampler.
        releasing = isinstance(command, events.Release) and command.name in self._analyser.monitor.holds
        until = came + BLOCK_S * releasing
        while microphone.status == "ok" and microphone.given < until and self._clock() < came + CATCH_UP_S:
            if not (releasing or microphone.backlog_s):
                break
            microphone.wait(BLOCK_S)
            self._step()
        return round(max(came - microphone.given, 0), 2) if microphone.status == "ok" else 0

    def _obey(self, event: events.Happening, orders: Orders) -> Answer | None:
        analyser = self._analyser
        match event:
            case events.Mark() if not analyser.recording:
                raise CarmoodError("nothing is being recorded, so there is nothing to mark; see `ctl record start`")
            case events.Enrol() | events.Record(on=True) if analyser.off:
                raise CarmoodError(SWITCHED_OFF)
            case events.Off():
                self._microphone.switch(False)
                self._send(analyser.handle(event))
                store_off(True)
            case events.On():
                store_off(False)
                self._microphone.switch(True)
                self._send(analyser.handle(event))
            case events.ChooseDriver():
                self._send(analyser.choose_driver(event.name))
            case events.Forget():
                messages, erased = analyser.forget(event)
                self._send(messages)
                log.info("forgot %s, and erased %d files", "every driver" if event.all else "a driver", len(erased))
                return Answer(None, erased=len(erased))
            case events.Release() if event.name not in ("", *orders.standing.until, *analyser.monitor.holds):
                return Answer(None, unknown=True)
            case events.Record():
                self._send(analyser.record(event.on))
                if event.on and not analyser.recording:
                    raise CarmoodError("the monitor cannot write a recording; its log says why")
            case _:
                self._send(analyser.handle(event))
        return None

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            sent = self._publisher.publish(message) if self._publisher else message
            if isinstance(sent, State):
                self._status.state = sent
            elif isinstance(sent, Health):
                self._status.health = sent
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
    # A core dump would put the audio in memory on disk. The recogniser's process inherits the limit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with ExitStack() as stack:
        check_output = stack.enter_context(outlets())

        def show(message: Message) -> None:
            check_output()
            if not publish and isinstance(message, Health):
                _check_alone(config, control.endpoint)
            if observe:
                observe(message)

        publisher = stack.enter_context(Publisher(config.bus, source="live")) if publish else None
        control = stack.enter_context(Control(publisher.endpoint)) if publisher else _recorders_control(config, stack)
        analyser = stack.enter_context(Analyser(config, live=True, record=False))
        warm_up(analyser.bundle, config)
        settle()
        microphone = stack.enter_context(Microphone(config.audio, on=not is_off()))
        daemon = Daemon(analyser, microphone, publisher=publisher, control=control, observe=show)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, daemon.stop)
        if publisher:
            log.info("ready: publishing on %s with bundle %s", publisher.endpoint, analyser.bundle.identity)
        notify("READY=1")
        daemon.run(math.inf if seconds is None else seconds)


def _recorders_control(config: Config, stack: ExitStack) -> Control:
    """A monitor that only records takes holds and marks too, under a name that leaves the bus free."""
    _check_alone(config, None)
    control = stack.enter_context(Control(own_endpoint(f"ipc://{runtime_folder()}/record")))
    control.orders.standing.driver, control.orders.standing.recording = "", None
    return control


def _check_alone(config: Config, own: Endpoint | None) -> None:
    """Holds go to the monitor, so a recorder beside it would keep the calls."""
    if is_off():
        raise CarmoodError(SWITCHED_OFF)
    if any(other != own for bus in {None, config.bus.endpoint} for other in served_controls(bus)):
        raise CarmoodError("a monitor is running, and only it knows when a call is on; use `carmood ctl record start`")
