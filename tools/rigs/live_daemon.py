"""`carmood run` as a real process, and what a subscriber hears from it. The tests and the soak use it."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import psutil

from carmood.client import Notice, Subscriber
from carmood.messages import Message
from tools.rigs.virtual_microphone import DEVICE, VirtualMicrophone

CARMOOD = [sys.executable, "-m", "carmood"]
PATIENT = [sys.executable, "-P", str(Path(__file__).with_name("patient.py"))]


def private_mb(process: psutil.Process) -> float:
    """Its resident memory less the pages of files, which the kernel takes back whenever it needs them."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


class LiveDaemon:
    """Runs on a virtual microphone, in its folder. `under` is a command that goes in front, such as strace."""

    def __init__(
        self,
        microphone: VirtualMicrophone,
        *options: object,
        under: Sequence[str] = (),
        program: Sequence[str] = CARMOOD,
        stdout: object = None,
    ) -> None:
        self.endpoint = f"ipc://{microphone.folder}/bus"
        self.heard: list[Message | Notice] = []
        self.subscriber = Subscriber(self.endpoint)
        self._log = microphone.folder / f"carmood-{time.monotonic_ns()}.log"
        command = [*under, *program, "run", "--device", DEVICE, *map(str, options)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=microphone.env, cwd=microphone.folder, stdout=stdout or log, stderr=log
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.subscriber.close()
        if self.process.poll() is None:
            for process in self.family():
                process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def family(self) -> list[psutil.Process]:
        """The process that was started, and all below it."""
        first = psutil.Process(self.process.pid)
        return [first, *first.children(recursive=True)]

    def expect(self, kind: type, wanted: Callable = lambda _: True, within_s: float = 60.0, **fields: object):
        """The next item of this kind that is wanted and has these fields. All that comes is added to `heard`."""
        deadline = time.monotonic() + within_s
        while time.monotonic() < deadline:
            if item := self.subscriber.receive(0.2):
                self.heard.append(item)
                if isinstance(item, kind) and all(getattr(item, k) == v for k, v in fields.items()) and wanted(item):
                    return item
            elif self.process.poll() is not None:
                break
        raise TimeoutError(
            f"no such {kind.__name__} {fields}; last heard {self.heard[-3:]}; the log:\n{self.log[-3000:]}"
        )

    def stop(self) -> int:
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(30)
