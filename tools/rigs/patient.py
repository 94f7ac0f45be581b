"""`carmood` with its limits on real time widened, so that a busy machine is not taken for a fault or a slow processor.

The tests of real processes use it. The limits themselves are tested on the clock of a `FedMicrophone`.
"""

import importlib
import os
import sys

LIMITS = {
    "carmood.client.CONTROL_TIMEOUT_S": 60.0,
    "carmood.sources.microphone.STALL_S": 4.0,
    "carmood.sources.microphone.FIRST_BLOCK_S": 10.0,
    "carmood.sources.microphone.RING_S": 60.0,
    "carmood.recogniser.recogniser.LIVE_WAIT_S": 3.0,
    "carmood.service.shedding.STEPS": (("early_estimates", 60.0), ("words", 60.0)),
    "carmood.service.daemon.STALE_STEP_S": 60.0,
    # These two only shorten the waits.
    "carmood.service.daemon.HEALTH_S": 0.25,
    "carmood.sources.microphone.RETRY_S": 0.25,
}

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from carmood.cli import main

    for name, value in LIMITS.items():
        if sys.argv[1] in ("run", "record", "doctor") or name.startswith("carmood.client"):
            module, _, limit = name.rpartition(".")
            assert hasattr(importlib.import_module(module), limit), name
            setattr(sys.modules[module], limit, value)
    raise SystemExit(main())
