import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

TIMEOUT_S = 120


@contextmanager
def started(command, **options):
    """A process that is killed, with its children, when the block ends or takes too long."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:

        def kill():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        (watchdog := threading.Timer(TIMEOUT_S, kill)).start()
        try:
            yield process
        finally:
            watchdog.cancel()
            kill()
