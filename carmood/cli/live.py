"""The live view: a panel at the foot of the terminal, with estimates and alerts scrolling above it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from carmood.cli.view import View, describe_health, describe_status
from carmood.messages import Estimate, Health, Message, OtherSpeech, Outburst, State
from carmood.plumbing.display import COLOURS, GROUNDS, clock, printable, spoken
from carmood.plumbing.logs import log_to

_BAR_CELLS = 24
_QUIETEST_DB = -70.0
_ATTRIBUTIONS = {"position": "told by position", "voice": "told by voice", "none": "not told from others"}


class LiveView(View):
    """Keeps the newest of each message. The drawing thread reads them, so each is replaced whole."""

    live = True

    def __init__(self) -> None:
        super().__init__()
        self._drive = "carmood"
        self._forget()

    def _forget(self) -> None:
        self._estimate: Estimate | None = None
        self._aside: Outburst | OtherSpeech | None = None
        self._state: State | None = None
        self._health: Health | None = None
        self._level_db: float | None = None
        self._trouble = "waiting for the monitor"

    def begin(self, drive: str) -> None:
        self._forget()
        self._drive = printable(drive)
        super().begin(drive)

    def show(self, message: Message) -> None:
        if isinstance(message, State):
            self._state = message
        elif isinstance(message, Health):
            self._health, self._level_db = message, message.level_db
        elif isinstance(message, Estimate):
            self._estimate, self._aside = None if message.retracted else message, None
        elif isinstance(message, Outburst | OtherSpeech):
            self._aside = message
        if not isinstance(message, State | Health):
            super().show(message)

    def level(self, level_db: float | None) -> None:
        self._level_db = level_db

    def notice(self, text: str, *, stale: bool = False) -> None:
        if stale:
            self._forget()
            self._trouble = text
        else:
            self._print(text)

    def draw(self) -> RenderableType:
        state, estimate, health, level_db = self._state, self._estimate, self._health, self._level_db
        rows = Table.grid(padding=(0, 2))

        def row(name: str, *cells: Text) -> None:
            rows.add_row(Text(printable(name), "dim"), Text(" ").join(cells))

        if level_db is None:
            row("level", _bar(0, "green"))
        else:
            row("level", _bar(1 - level_db / _QUIETEST_DB, "green"), Text(f"{level_db:.0f} dB"))
        row("speech", Text(_speech(self._aside or estimate)))
        for emotion, probability in estimate.probabilities.items() if estimate else ():
            row(f"  {emotion}", _bar(probability, COLOURS.get(emotion, "cyan")), Text(f"{probability:4.0%}"))
        if state and state.valid:
            arousal = [] if state.arousal is None else [Text(f"(arousal {state.arousal:.2f})", "dim")]
            row("state", Text(printable(state.emotion or "unsure"), "bold"), *arousal)
        else:
            row("state", Text(printable(f"unknown: {describe_status(state) if state else self._trouble}"), "yellow"))
        if state:
            row("driver", Text(_ATTRIBUTIONS[state.attribution]))
        if state and state.alerts:
            alerts = ", ".join(f"{alert.kind} {alert.level} since {clock(alert.since)}" for alert in state.alerts)
            row("alerts", Text(printable(alerts), "bold red"))
        else:
            row("alerts", Text("none" if state else "unknown"))
        if health:
            row("health", Text(printable(describe_health(health)), "yellow" if health.degraded else ""))
        title = f"{self._drive}  {clock(state.t)}" if state else self._drive
        if state and state.source:
            title += f"  ({state.source})"
        return Panel(rows, title=Text(title), title_align="left", width=78)


def _speech(estimate: Estimate | Outburst | OtherSpeech | None) -> str:
    if estimate is None:
        return "none yet"
    if isinstance(estimate, OtherSpeech):
        return f"set aside: {GROUNDS[estimate.why]}, at {clock(estimate.start)}"
    whose = "the driver: " * (estimate.speaker == "driver")
    if isinstance(estimate, Outburst):
        return f"{whose}{estimate.kind}, at {clock(estimate.start)}"
    verdict = whose + printable(estimate.emotion or f"unsure: {spoken(estimate.reason)}")
    return f"{verdict}, at {clock(estimate.start)}" if estimate.final else f"{verdict}, still speaking"


def _bar(share: float, colour: str) -> Text:
    filled = round(_BAR_CELLS * min(max(share, 0), 1))
    return Text.assemble(("█" * filled, colour), ("·" * (_BAR_CELLS - filled), "dim"))


@contextmanager
def open_live_view() -> Iterator[View]:
    """Draw until the block ends, then leave the last picture and restore the cursor."""
    console = Console()
    if console.is_dumb_terminal or not console.encoding.startswith("utf"):
        yield View()
        return
    view = LiveView()
    stderr = sys.stderr
    live = Live(console=console, get_renderable=view.draw, refresh_per_second=10, redirect_stderr=stderr.isatty())
    # Log lines must pass through Rich as well, or the next redraw erases them.
    with live, log_to(sys.stderr, instead_of=stderr):
        yield view
