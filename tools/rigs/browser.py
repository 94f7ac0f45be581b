"""Headless Chromium or Firefox, driven by real clicks and keys through WebDriver BiDi, for trying reports."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self

from websockets.sync.client import connect

#: The program that each needs: Debian's packages are chromium-driver and firefox-esr.
PROGRAMS = {"chromium": "chromedriver", "firefox": "firefox-esr"}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Control": "\ue009", "ArrowDown": "\ue015", "F5": "\ue035"}
#: Only a fault takes this long, however busy the machine is.
PATIENCE_S = 120

_CHROMIUM_OPTIONS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--disable-audio-output",
]
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "media.volume_scale": "0.0",
    # It would take the focus from the page after each download.
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def installed(name: str) -> bool:
    return bool(shutil.which(PROGRAMS[name]))


class Browser:
    """One tab, which reaches no network. `events` holds what pages have requested, logged and saved since `open`."""

    def __init__(self, name: str = "chromium", width: int = 1280, height: int = 900) -> None:
        self.name = name
        self.events: list[dict[str, Any]] = []
        self._ids = count()
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            port = self._start(stack)
            self._socket = stack.enter_context(
                connect(f"ws://127.0.0.1:{port}/session", max_size=None, ping_interval=None, open_timeout=PATIENCE_S)
            )
            options = {"args": [*_CHROMIUM_OPTIONS, f"--user-data-dir={self._home}"]}
            self.call("session.new", capabilities={"alwaysMatch": {"goog:chromeOptions": options}})
            self._tab = self.call("browsingContext.create", type="tab")["context"]
            self.call("session.subscribe", events=["log", "network.beforeRequestSent", "browsingContext.downloadEnd"])
            self.resize(width, height)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self, stack: ExitStack) -> int:
        preferences = (f"user_pref({json.dumps(key)}, {json.dumps(to)});" for key, to in _FIREFOX_PREFERENCES.items())
        (self._home / "user.js").write_text("\n".join(preferences))
        firefox = ["--headless", "--no-remote", "--profile", str(self._home), "--remote-debugging-port=0"]
        command = [PROGRAMS[self.name], *(firefox if self.name == "firefox" else ["--port=0"])]
        log = self._home / "log"
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._home), "TMPDIR": str(self._home)}
        with log.open("wb") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, start_new_session=True)
        stack.enter_context(process)
        stack.callback(os.killpg, process.pid, signal.SIGKILL)
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(r"(?:successfully on port |ws://127.0.0.1:)(\d+)\D", log.read_text())):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} did not start: {log.read_text()}")
            time.sleep(0.05)
        return int(found[1])

    def open(self, page: Path, address: str = "") -> None:
        """Load it afresh, also where only the address differs."""
        self.in_tab("browsingContext.navigate", url="about:blank", wait="complete")
        self.events.clear()
        self.in_tab("browsingContext.navigate", url=page.absolute().as_uri() + address, wait="complete")

    def reload(self) -> None:
        self.in_tab("browsingContext.reload", wait="complete")

    def back(self) -> None:
        self.in_tab("browsingContext.traverseHistory", delta=-1)

    def resize(self, width: int, height: int) -> None:
        self.in_tab("browsingContext.setViewport", viewport={"width": width, "height": height})

    def evaluate(self, expression: str) -> Any:
        script = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        answer = self.call("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        if answer["type"] == "exception":
            raise RuntimeError(answer["exceptionDetails"]["text"])
        return json.loads(answer["result"]["value"])

    def until(self, condition: str) -> None:
        self.evaluate(f"new Promise(function poll(done) {{ ({condition}) ? done() : setTimeout(poll, 10, done) }})")

    def text(self, selector: str = "body") -> str:
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def box(self, selector: str) -> dict[str, float]:
        """Where the element is in the window, once it has been scrolled there."""
        node = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"({node}.scrollIntoView({{block: 'nearest'}}), {node}.getBoundingClientRect())")

    def click(self, selector: str, times: int = 1) -> None:
        box = self.box(selector)
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), times=times)

    def drag(self, *points: tuple[float, float], times: int = 1) -> None:
        """Press at the first point, and let go at the last."""
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in points)
        actions = [first, *[{"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}] * times]
        self.in_tab("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def press(self, *keys: str | tuple[str, ...]) -> None:
        """One after another. Those of a tuple are held together."""
        chords = [(key,) if isinstance(key, str) else key for key in keys]
        actions = [
            {"type": kind, "value": KEYS.get(key, key)}
            for chord in chords
            for kind in ("keyDown", "keyUp")
            for key in chord
        ]
        self.in_tab("input.performActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def download_into(self, folder: Path | None) -> None:
        """Without a folder, downloads are cancelled."""
        behaviour = {"type": "allowed", "destinationFolder": str(folder)} if folder else {"type": "denied"}
        self.call("browser.setDownloadBehavior", downloadBehavior=behaviour)

    def downloaded(self) -> Path | None:
        """The next file that the page saves, unless that is cancelled."""
        while not (ended := [each for each in self.events if each["method"] == "browsingContext.downloadEnd"]):
            self.events.append(json.loads(self._socket.recv(PATIENCE_S)))
        self.events.remove(ended[0])
        return Path(name) if (name := ended[0]["params"].get("filepath")) else None

    def screenshot(self) -> bytes:
        """The window, as PNG."""
        return base64.b64decode(self.in_tab("browsingContext.captureScreenshot")["data"])

    def pdf(self) -> bytes:
        """The page as it is printed, without backgrounds."""
        return base64.b64decode(self.in_tab("browsingContext.print")["data"])

    def in_tab(self, method: str, **parameters: Any) -> dict[str, Any]:
        return self.call(method, context=self._tab, **parameters)

    def call(self, method: str, **parameters: Any) -> dict[str, Any]:
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(PATIENCE_S)))["type"] == "event":
            self.events.append(answer)
        if answer["type"] == "error":
            raise RuntimeError(f"{method}: {answer['message']}")
        return answer["result"]
