"""Vocal bursts, and a rule that names their sound: their own labels are only the emotions that were asked for."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import parselmouth

from carmood.errors import CarmoodError
from carmood.plumbing.tables import read_table
from carmood.sound import HOP, RATE
from carmood.sound.frames import Framer, mel_edges
from carmood.sound.runs import runs_of
from carmood.sources.files import read_audio
from carmood.voice.sounds import Kind

#: A scream is one loud stretch this long, mostly voiced, at this pitch, with this share of its power above 600 Hz.
SCREAM_S, SCREAM_VOICED, SCREAM_HZ, SCREAM_BRIGHT = 0.3, 0.6, 300.0, 0.5
#: Loud is within this of the peak.
LOUD_DB = 12.0
_COLUMNS = ("path", "speaker", "label", "split")


class Burst(NamedTuple):
    samples: np.ndarray
    speaker: str
    #: The emotion that was asked for.
    label: str
    #: Model-labelled by `kind_of`. None where the rule cannot tell.
    kind: Kind | None


class Stretch(NamedTuple):
    """The longest loud stretch of a sound."""

    start_s: float
    seconds: float
    voiced: float
    hertz: float
    bright: float

    def is_scream(self, slack: float = 1.0) -> bool:
        """Whether it reaches `slack` times each of the limits."""
        return all(
            value >= slack * limit
            for value, limit in zip(self[1:], (SCREAM_S, SCREAM_VOICED, SCREAM_HZ, SCREAM_BRIGHT), strict=True)
        )


def loudest_stretch(samples: np.ndarray) -> Stretch:
    edges = mel_edges()
    power = Framer()(samples).mel * np.where(edges[1:-1] > 150, edges[2:] - edges[:-2], 0)
    level = np.convolve(power.sum(axis=1), np.ones(3), "same")
    start, end = max(runs_of(level >= level.max() * 10 ** (-LOUD_DB / 10)), key=lambda run: run[1] - run[0])
    piece = np.pad(samples[start * HOP : end * HOP], 2 * HOP)
    hertz = parselmouth.Sound(piece, RATE).to_pitch_ac(0.01, 100, voicing_threshold=0.4, pitch_ceiling=1800)
    voiced = hertz.selected_array["frequency"][hertz.selected_array["frequency"] > 0]
    return Stretch(
        start_s=start * HOP / RATE,
        seconds=(end - start) * HOP / RATE,
        voiced=len(voiced) / hertz.n_frames,
        hertz=float(np.median(voiced)) if len(voiced) else 0.0,
        bright=float(power[start:end, edges[1:-1] > 600].sum() / (power[start:end].sum() + 1e-20)),
    )


def kind_of(label: str, samples: np.ndarray) -> Kind | None:
    """Amusement is laughter, and fear or pain that sounds as a scream does is one. Near misses get no label.

    Sighs of relief, hums and sobs are "other" however they sound, so that they can count against a detector.
    """
    if label == "amusement":
        return "laughter"
    if label not in ("fear", "pain", "anger"):
        return "other"
    stretch = loudest_stretch(samples)
    if label != "anger" and stretch.is_scream():
        return "scream"
    return None if stretch.is_scream(slack=0.65) else "other"


def load_bursts(manifest: Path, splits: Collection[str]) -> list[Burst]:
    bursts = []
    for _, cells in read_table(manifest, {name: name for name in _COLUMNS}, required=_COLUMNS):
        if cells.get("split") in splits:
            samples, label = read_audio(manifest.parent / cells.get("path", "")), cells.get("label", "")
            bursts.append(Burst(samples, cells.get("speaker", ""), label, kind_of(label, samples)))
    if not bursts:
        raise CarmoodError(f"{manifest} lists no burst whose split is {' or '.join(splits)}")
    return bursts
