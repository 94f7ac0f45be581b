"""Write docs/results.md: the tables of both papers, with our figures on public corpora beside theirs.

python -m tools.papers.write_results data/
"""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from platformdirs import user_cache_path

from carmood.bundle import load_bundle
from carmood.corpora.clips import Clip, load_clips
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.evaluation.metrics import speaker_intervals, uar, weighted_recall
from carmood.evaluation.tables import table
from carmood.sound.statics import NAMES
from carmood.training.fusion.pairs import MIX
from carmood.training.recipe import Recipe
from tools.papers.peer import Peer
from tools.papers.trials import Decisions, Laboratory, Team, Trial, labels_of, recipe, team

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
TEMPLATE = Path(__file__).with_name("results_template.md")
CREMAD = EMOTIONS[:6]
EMODB = (*CREMAD, "boredom")
#: EmoDB has a tenth of CREMA-D's frames.
EMODB_GAUSSIANS = 64

# The papers' own figures, in percent: (unweighted, weighted) recall, and (independent, dependent) error.
TABLE_1 = {
    "cepstral_gmm": ("S1: GMM, MFCC", 69.72, 68.03),
    "supervector_svm": ("S2: SVM-GMM, MFCC", 60.91, 64.72),
    "prosody_gmm": ("S3: GMM, long-term", 66.61, 70.84),
    "two-class-1": ("I: S1 + S3", 69.94, 68.67),
    "two-class-2": ("II: S1 + S3, S1 boosted", 70.12, 69.53),
    "two-class-3": ("III: S1 + S2 + S3", 70.29, 68.68),
    "two-class-4": ("IV: S1 + S2 + S3, S1 boosted", 70.14, 70.39),
}
TABLE_2 = {"cepstral_gmm": ("S4: GMM, MFCC", 39.40, 52.08), "prosody_ubm": ("S5: GMM-UBM, long-term", 36.91, 36.87)}
FIGURE_2 = (
    *(31.5, 28.4, 27.6, 26.1, 25.6, 25.2, 24.8, 24.4, 23.8, 23.7, 23.0, 23.0, 19.0, 18.6, 18.5, 18.5, 18.1),
    *(17.8, 17.8, 17.7, 17.6, 17.5, 17.0, 16.9, 16.8, 16.7, 16.7, 16.6, 16.3, 15.9, 15.7, 15.7, 15.1),
)
FIGURE_4 = {
    "nearest_mean": ("kMeans", 57.05, 27.38),
    "nearest_neighbours": ("kNN", 30.41, 17.39),
    "static_gmm": ("GMM", 25.17, 10.88),
    "static_mlp": ("MLP", 26.85, 9.36),
    "static_svm": ("SVM", 23.88, 7.05),
    "svm_mlp": ("SVM-MLP", 24.55, 11.3),
    "svm_tree": ("ML-SVM", 18.71, 9.05),
}
MIXES = {
    "88 % agreement, 12 % neutral wording, as in the paper": {"agreement": 0.88, "neutral_wording": 0.12},
    "half agreement, half neutral wording": {"agreement": 0.5, "neutral_wording": 0.5},
    "40 % agreement, 30 % flat voice, 30 % conflict": {"agreement": 0.4, "flat_voice": 0.3, "conflict": 0.3},
    "the shipped fusion's mix for a car": MIX,
    "neutral wording only": {"neutral_wording": 1.0},
}
PEER = "openSMILE ComParE + SVM"
ELEVEN, TWELVE = "the papers' eleven, fused", "all twelve, fused"


@dataclass(frozen=True)
class Outcome:
    """Percentages for each system."""

    classes: tuple[str, ...]
    clips: list[Clip]
    decisions: Decisions

    def recall(self, system: str) -> float:
        return 100 * uar(labels_of(self.clips, self.classes), self.decisions[system])

    def accuracy(self, system: str) -> float:
        return 100 * weighted_recall(labels_of(self.clips, self.classes), self.decisions[system])

    def interval(self, system: str) -> str:
        speakers = [clip.speaker for clip in self.clips]
        found = speaker_intervals(labels_of(self.clips, self.classes), self.decisions[system], speakers)
        return " ({:.1f} to {:.1f})".format(*100 * np.array(found[0])) if found else ""


def figures(header: list[str], rows: list[list[object]]) -> str:
    return table(header, [[f"{cell:.1f}" if isinstance(cell, float) else cell for cell in row] for row in rows]).strip()


def recall_table(paper: dict[str, tuple[str, float, float]], ours: Outcome) -> str:
    rows = [
        [title, *map(str, theirs), ours.recall(name), ours.accuracy(name)] for name, (title, *theirs) in paper.items()
    ]
    return figures(["system", "paper, unweighted", "paper, weighted", "ours, unweighted", "ours, weighted"], rows)


def ranking_table(rankings: dict[str, dict[str, float]]) -> str:
    rows: list[list[object]] = [[name, f"{FIGURE_2[index]} ({index + 1})"] for index, name in enumerate(NAMES)]
    rows += [["**all 12 of pitch**", "69.81"], ["**all 11 of energy**", "36.58"]]
    for ranking in rankings.values():
        order = sorted(NAMES, key=ranking.__getitem__, reverse=True)
        cells = [f"{100 * ranking[name]:.1f} ({order.index(name) + 1})" for name in NAMES]
        for row, cell in zip(rows, [*cells, 100 * ranking["pitch"], 100 * ranking["energy"]], strict=True):
            row.append(cell)
    return figures(["feature", "paper", *rankings], rows)


def classifier_table(independent: dict[str, Outcome], dependent: dict[str, Outcome]) -> str:
    def errors(name: str, outcomes: dict[str, Outcome]) -> list[float]:
        return [100 - each.accuracy(name) for each in outcomes.values()]

    rows = [
        [title, str(first), *errors(name, independent), str(second), *errors(name, dependent)]
        for name, (title, first, second) in FIGURE_4.items()
    ]
    header = [f"{kind}: {source}" for kind in ("independent", "dependent") for source in ("paper", *independent)]
    return figures(["classifier", *header], rows)


def fused_table(outcomes: dict[str, Outcome]) -> str:
    rows: list[list[object]] = [
        [f"`{name}`", *(each.recall(name) for each in outcomes.values())] for name in team("fused")
    ]
    for name in (ELEVEN, TWELVE):
        rows.append(
            [f"**{name}**", *(f"**{each.recall(name):.1f}**{each.interval(name)}" for each in outcomes.values())]
        )
    rows.append([PEER, *(f"{each.recall(PEER):.1f}{each.interval(PEER)}" for each in outcomes.values())])
    for name in (ELEVEN, TWELVE):
        rows.append(
            [f"{name}, against it", *(f"{each.recall(name) - each.recall(PEER):+.1f}" for each in outcomes.values())]
        )
    return figures(["system", *outcomes], rows)


def findings_table(two: Outcome, outcomes: dict[str, Outcome], rankings: dict[str, dict[str, float]]) -> str:
    """Each verdict follows from the figures, so that the words cannot fall behind them."""
    parts, svms = list(team("two-class-3")), ["static_svm", "svm_mlp", "svm_tree"]
    others, eleven = [name for name in FIGURE_4 if name not in svms], list(eleven_of(recipe("fused")))
    contests = [
        ("acoustic fusion beats each part", "two classes, III", two.recall("two-class-3"), max(map(two.recall, parts))),
        *(
            ("acoustic fusion beats each part", f"{corpus}, eleven", each.recall(ELEVEN), max(map(each.recall, eleven)))
            for corpus, each in outcomes.items()
        ),
        *(
            (claim, corpus, max(map(each.accuracy, leaders)), max(map(each.accuracy, rest)))
            for claim, leaders, rest in [
                ("SVMs lead the static classifiers", svms, others),
                ("ML-SVM leads the SVMs", svms[2:], svms[:2]),
            ]
            for corpus, each in outcomes.items()
        ),
        *(("pitch outranks energy", name, 100 * r["pitch"], 100 * r["energy"]) for name, r in rankings.items()),
        ("S1 is the best single system", "two classes", two.recall(parts[0]), max(map(two.recall, parts[1:]))),
    ]
    rows: list[list[object]] = []
    for claim, where, ours, rival in contests:
        verdict = ("holds" if ours > rival else "does not hold") + (", within noise" if abs(ours - rival) < 2 else "")
        rows.append([claim, where, f"{ours - rival:+.1f}", verdict])
    return figures(["the paper finds that", "here, on", "margin", "verdict"], rows)


def eleven_of(plan: Recipe) -> Team:
    """The experts that keep the papers' settings."""
    return {expert.title: expert.boost for expert in plan.experts if not expert.options}


def smaller(plan: Recipe) -> Recipe:
    large = ("cepstral_gmm", "supervector_svm")
    options = {"gaussians": EMODB_GAUSSIANS}
    return replace(plan, experts=tuple(replace(e, options=options) if e.title in large else e for e in plan.experts))


def page(lab: Laboratory, manifest: Path, split: str) -> str:
    def on_cremad(plan: Recipe, classes: tuple[str, ...], teams: dict[str, Team]) -> tuple[Trial, Outcome]:
        train, test = (
            load_clips(manifest, classes=classes, labels=plan.labels, corpora=["cremad"], splits=[each])
            for each in ("train", split)
        )
        trial = lab.trial(plan, classes, train, test)
        return trial, Outcome(classes, test, trial.decisions(teams))

    plan = recipe("two-class-3")
    _, two = on_cremad(plan, plan.classes, {name: team(name) for name in TABLE_1 if name.startswith("two-class")})
    plan = recipe("five-class")
    _, five = on_cremad(replace(plan, labels=plan.labels | {"fear": "emphatic"}, folds=2), plan.classes, {})

    plan = recipe("fused")
    teams = {ELEVEN: eleven_of(plan), TWELVE: team("fused")}
    trial, cremad = on_cremad(plan, CREMAD, teams)
    outcomes, ranked = {"CREMA-D": cremad}, {}
    train, dev = (load_clips(manifest, classes=CREMAD, corpora=["cremad"], splits=[each]) for each in ("train", "dev"))
    ranked["CREMA-D"] = train
    peer = Peer(CREMAD, train, dev, lab.cache)
    cremad.decisions[PEER] = peer.decisions(CREMAD, train, cremad.clips)
    if split == "test":  # Leaving one speaker out tests on all of EmoDB, so nothing may be chosen on it.
        ranked["EmoDB"] = clips = load_clips(manifest, classes=EMODB, corpora=["emodb"])
        outcomes["EmoDB"] = Outcome(EMODB, clips, lab.leave_one_speaker_out(smaller(plan), EMODB, clips, teams))
        outcomes["EmoDB"].decisions[PEER] = peer.leave_one_speaker_out(EMODB, clips)
    dependent = {
        corpus: Outcome(each.classes, each.clips, lab.speaker_dependent(recipe("schuller"), each.classes, each.clips))
        for corpus, each in outcomes.items()
    }
    rankings = {corpus: lab.ranking(outcomes[corpus].classes, clips) for corpus, clips in ranked.items()}

    mixes: list[list[object]] = [["the paper, on real dialogues", 25.8, 40.4, 16.9, 8.0]]
    mixes += [[name, *100 * np.array(lab.with_words(trial, {"static_svm": 1.0}, mix))] for name, mix in MIXES.items()]
    return TEMPLATE.read_text().format(
        split=split,
        clips=len(cremad.clips),
        findings=findings_table(two, outcomes, rankings),
        fused=fused_table(outcomes),
        table_1=recall_table(TABLE_1, two),
        table_2=recall_table(TABLE_2, five),
        figure_2=ranking_table(rankings),
        figure_4=classifier_table(outcomes, dependent),
        figure_6=figures(["pairs", "voice", "words", "fusion by means", "fusion by MLP"], mixes),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the corpora folder, with speech/manifest.csv")
    parser.add_argument("--dev", action="store_true", help="print figures for CREMA-D's dev split, to choose on")
    parser.add_argument("--bundle", type=Path, help="whose detector and word scores to use (default: the shipped one)")
    parser.add_argument("--cache", type=Path, default=user_cache_path("carmood") / "results", help="finished steps")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    try:
        lab = Laboratory(load_bundle(arguments.bundle), arguments.cache)
        text = page(lab, arguments.data / "speech" / "manifest.csv", "dev" if arguments.dev else "test")
    except CarmoodError as error:
        parser.exit(1, f"{error}\n")
    if arguments.dev:
        print(text)
    else:
        PAGE.write_text(text)
        print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main()
