"""Fits the model of a voice's habit and mood, and the alerts' bars, on drives that the experts had not heard."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.config import DriverSettings, default_rule
from carmood.driver.alerts import Score, Watch, kinds_of
from carmood.driver.mood import Habit, History, MoodModel
from carmood.driver.state import weight_of
from carmood.emotions import AGITATION, NEUTRAL
from carmood.evaluation.scripts import GAP_S, TURN
from carmood.fusion.verdict import MIN_SECONDS
from carmood.migrations import BARS, assumed_mood
from carmood.training.drives import RAISED
from carmood.training.extraction import Extracted

#: The shares of drives that may raise a false alert: calm ones, those raised over the road, and those of a rival mood.
CALM_ALERTS, RAISED_ALERTS, RIVAL_ALERTS = 0.01, 0.03, 0.06
#: Agitation is no claim about which emotion it is, so it may be taken for its rival more often.
AGITATED_RIVAL_ALERTS = 0.1
#: A mood never counts for an alert while calm is likelier.
LOWEST_BARS = (0.0, -1.0)
#: How speakers' shifts differ is measured on a few clips each, whose noise is about half of it.
TRUE_SPREAD = 0.5
#: The utterances of a calm drive, the times that each drive is dealt, and the drives that a bar needs.
CALM_UTTERANCES, DEALS, ENOUGH = 16, 3, 50
log = logging.getLogger(__name__)


class Drive(NamedTuple):
    corpus: str
    #: Label -> rows.
    rows: dict[str, np.ndarray]


class Trials(NamedTuple):
    """Constructed drives: calm talk, and then some of one label."""

    #: The mood's log-probabilities after each of the later utterances (drives, utterances, classes), and their weights.
    logs: np.ndarray
    weights: np.ndarray
    #: (drives,) how much each counts.
    shares: np.ndarray


def fit_mood(heard: Extracted, contrasts: np.ndarray, classes: tuple[str, ...]) -> Part:
    """From the vectors z of `driver.mood`, not yet centred: (utterances, classes)."""
    z, centring = contrasts - contrasts.mean(axis=1, keepdims=True), np.eye(len(classes)) - 1 / len(classes)
    drives = _drives(heard)
    if len(drives) < 2:
        return assumed_mood(classes, np.zeros(len(classes)), centring, centring)

    def mean(value: Callable[[dict[str, np.ndarray]], np.ndarray], label: str = NEUTRAL) -> np.ndarray:
        having = [drive for drive in drives if label in drive.rows]
        values = [value({name: z[rows] for name, rows in drive.rows.items()}) for drive in having]
        return np.average(values, axis=0, weights=_shares(having))

    def shift(own: dict[str, np.ndarray], label: str) -> np.ndarray:
        return own[label].mean(axis=0) - own[NEUTRAL].mean(axis=0)

    def moved(label: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        usual = mean(lambda own: shift(own, label), label)
        spread = mean(lambda own: _square(shift(own, label) - usual), label)
        return usual, TRUE_SPREAD * spread, mean(lambda own: np.cov(own[label].T), label)

    origin, doubt = mean(lambda own: own[NEUTRAL].mean(axis=0)), centring / len(drives)
    between = mean(lambda own: _square(own[NEUTRAL].mean(axis=0) - origin)) + doubt
    part = assumed_mood(classes, origin, between, mean(lambda own: np.cov(own[NEUTRAL].T)) + doubt)
    found = {label: moved(label) for label in sorted({label for drive in drives for label in drive.rows} - {NEUTRAL})}
    if raised := found.pop(RAISED, None):
        noise = heard.levels[:, 0]
        rise = np.mean(
            [noise[d.rows[RAISED]].mean() - noise[d.rows[NEUTRAL]].mean() for d in drives if RAISED in d.rows]
        )
        part["road"], part["road_spread"] = raised[0] / rise, raised[1] / rise**2
    if found:
        shifts, spreads, withins = zip(*found.values(), strict=True)
        part["shifts"][[classes.index(label) for label in found]] = shifts
        part["spread"], part["moved_within"] = np.mean(spreads, axis=0) + doubt, np.mean(withins, axis=0) + doubt
    model = MoodModel(part, classes.index(NEUTRAL), DriverSettings().half_life_s)
    trials = {label: _trials(model, heard, z, drives, label) for label in (*classes, RAISED)}
    return part | {"bars": np.array([_bars(kind, classes, trials) for kind in kinds_of(classes)])}


def _square(vector: np.ndarray) -> np.ndarray:
    return np.outer(vector, vector)


def _drives(heard: Extracted) -> list[Drive]:
    """Those with three calm utterances or more, and their labels that have two."""
    found: dict[tuple[str, int], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(heard.seconds >= MIN_SECONDS).tolist():
        found[heard.clips[row].corpus, heard.drives[row]][heard.clips[row].emotion].append(row)
    return [
        Drive(corpus, {label: np.array(rows) for label, rows in own.items() if len(rows) > 1})
        for (corpus, _), own in found.items()
        if len(own[NEUTRAL]) > 2
    ]


def _shares(drives: Sequence[Drive]) -> np.ndarray:
    """A corpus counts by the square root of its size, so that the largest is not all that counts."""
    _, corpus, sizes = np.unique([drive.corpus for drive in drives], return_inverse=True, return_counts=True)
    return (shares := sizes[corpus] ** -0.5) / shares.sum()


def _trials(model: MoodModel, heard: Extracted, z: np.ndarray, drives: list[Drive], label: str) -> Trials:
    rng, length = np.random.default_rng(0), CALM_UTTERANCES if label == NEUTRAL else TURN[1]
    having = [drive for drive in drives if label in drive.rows]
    dealt = having * (1 if label == RAISED else DEALS)
    logs, weights = np.zeros((len(dealt), length, z.shape[1])), np.zeros((len(dealt), length))
    for index, drive in enumerate(dealt):
        opening = rng.permutation(drive.rows[NEUTRAL])[: TURN[0] * (label != NEUTRAL)]
        history, t = History(Habit.blank(z.shape[1])), 0.0
        for place, row in enumerate([*opening, *rng.permutation(drive.rows[label])[:length]], -len(opening)):
            t, weight = t + heard.seconds[row] + GAP_S, weight_of(heard.seconds[row], None)
            history, mood = model.step(history, model.heard(t, weight, z[row], 0 * z[row], heard.levels[row]))
            if place >= 0:
                logs[index, place], weights[index, place] = mood, weight
    return Trials(logs, weights, _shares(dealt) if dealt else np.empty(0))


def _bars(kind: str, classes: tuple[str, ...], trials: dict[str, Trials]) -> np.ndarray:
    """The lowest that keep false alerts within their shares. With too few drives to tell, they are only raised."""

    def alerted(bars: Sequence[float] | np.ndarray, label: str) -> float:
        watch, (logs, weights, shares) = Watch(kind, default_rule(kind), classes, np.array(bars)), trials[label]
        evidence, total = watch.evidence(logs), 0.0
        for row in np.flatnonzero((evidence > 0).any(axis=1)):
            score = Score()
            steps = zip(evidence[row].tolist(), weights[row].tolist(), strict=True)
            total += shares[row] * any((score := watch.add(score, *step)).level for step in steps)
        return total

    def lowest(side: int, other: float, allowed: dict[str, float]) -> float:
        enough = any(len(trials[label].shares) >= ENOUGH for label in allowed)
        for bar in np.arange(LOWEST_BARS[side] if enough else BARS[side], 8, 0.1):
            if all(alerted(np.roll([bar, other], side), label) <= share for label, share in allowed.items()):
                break
        return float(bar)

    own, _, rivals = Watch(kind, default_rule(kind), classes, np.zeros(2)).sides
    calm = lowest(0, -np.inf, {NEUTRAL: CALM_ALERTS, RAISED: RAISED_ALERTS})
    share = AGITATED_RIVAL_ALERTS if kind == AGITATION else RIVAL_ALERTS
    bars = calm, lowest(1, calm, {classes[index]: share for index in np.flatnonzero(rivals)})
    caught = ", ".join(f"{classes[each]} {alerted(bars, classes[each]):.0%}" for each in np.flatnonzero(own | rivals))
    log.info("%s: bars %.1f and %.1f; held-out turns alerted: %s", kind, *bars, caught)
    return np.array(bars)
