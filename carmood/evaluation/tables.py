"""Scores as Markdown tables and as a picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from carmood.errors import CarmoodError
from carmood.evaluation.drives import IN_TIME_S, DriveScores
from carmood.evaluation.scores import Scores


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, padded so that it reads on a terminal too."""
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def percent(share: float | None, interval: tuple[float, float] | None = None) -> str:
    if share is None:
        return "-"
    return f"{100 * share:.1f} %" + (f" ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})" if interval else "")


def scores_tables(scores: Scores) -> str:
    groups = {"sex": scores.uar_by_sex, "corpus": scores.uar_by_corpus, "expert": scores.uar_by_expert}
    measures = [
        ("clips; named speakers", f"{scores.clips}; {scores.speakers}"),
        ("unweighted recall (UAR)", percent(scores.uar, scores.uar_interval)),
        ("weighted recall", percent(scores.weighted_recall, scores.weighted_recall_interval)),
        ("unsure or no speech", percent(scores.unsure)),
        ("right when sure", percent(scores.right_when_sure)),
        ("neutral clips given an emotion", percent(scores.neutral_given_emotion)),
        ("expected calibration error", "-" if scores.calibration_error is None else f"{scores.calibration_error:.3f}"),
        *(
            (f"UAR, {group} {name}", percent(value))
            for group, values in groups.items()
            for name, value in values.items()
            if len(values) > 1
        ),
    ]
    title = "value (95 % interval)" if scores.uar_interval else "value (an interval needs two named speakers)"
    columns = next(iter(scores.confusion.values()))
    confusion = [(name, percent(scores.recall[name]), *row.values()) for name, row in scores.confusion.items()]
    return f"{table(('measure', title), measures)}\n\n{table(('label', 'recall', *columns), confusion)}"


def drives_tables(scores: DriveScores) -> str:
    summary = f"Drives: {scores.drives}, lasting {scores.hours:.2f} h, with {scores.talk_hours:.2f} h of labelled talk"
    header = ("alert", "spells", "alerted", f"within {IN_TIME_S:g} s", "median delay", "false alerts")
    rows = []
    for kind, each in scores.alerts.items():
        delay = "-" if each.median_delay_s is None else f"{each.median_delay_s:.1f} s"
        rows.append((kind, each.spells, each.alerted, each.in_time, delay, each.false_alerts))
    return "\n\n".join([summary, table(header, rows), *([scores_tables(scores.labels)] if scores.labels else [])])


def draw_confusion(scores: Scores, title: str, path: Path) -> None:
    """The confusion matrix, in percent of each label, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    columns = list(next(iter(scores.confusion.values())))
    counts = np.array([list(row.values()) for row in scores.confusion.values()])
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    figure = Figure(figsize=(max(2 + 0.65 * len(columns), 6), 2.2 + 0.55 * len(counts)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if counts[row, column]:
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color="white" if share > 55 else "black")
    labels = [f"{name} ({count})" for name, count in zip(scores.confusion, counts.sum(axis=1), strict=True)]
    axes.set_xticks(range(len(columns)), columns, rotation=35, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="likeliest class, % of the label's clips", ylabel="label (clips)")
    figure.suptitle(f"{title}\nUAR {percent(scores.uar, scores.uar_interval)}", parse_math=False, wrap=True)
    try:
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise CarmoodError(f"cannot write {path}: {error.strerror}") from error
