"""What a drive would have come to under other driver settings, from its estimates and without its audio."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from carmood.bundle import Bundle
from carmood.config import DriverSettings
from carmood.driver.baseline import Baseline
from carmood.driver.state import Driver
from carmood.drives.outcome import Outcome
from carmood.fusion.verdict import judge
from carmood.messages import Estimate
from carmood.monitor import absorb, combine


def rejudge(
    bundle: Bundle, estimates: Sequence[Estimate], settings: DriverSettings, baseline: Baseline | None
) -> Outcome:
    """`estimates` are the final ones of a drive without holds or gaps. Their votes precede the baseline."""
    driver = Driver(bundle.classes, settings)
    outcome = Outcome()
    for old in estimates:
        if old.experts.keys() == {"voice"}:
            # No expert voted: it only takes an early estimate back, and is no evidence.
            outcome.estimates.append(old)
            continue
        # Votes are rounded to six places.
        voice = np.log(np.maximum(list(old.experts["voice"].values()), 5e-7))
        words = list(old.experts["words"].values()) if "words" in old.experts else None
        flaw = None if old.reason == "low_confidence" else old.reason
        verdict = judge(bundle.classes, np.exp(combine(bundle, baseline, voice, words)), flaw)
        outcome.estimates.append(estimate := replace(old, **verdict._asdict()))
        outcome.alerts += absorb(driver, baseline, estimate, voice)
    for message in driver.report(estimates[-1].t if estimates else 0.0, "stopping"):
        outcome.add(message)
    return outcome
