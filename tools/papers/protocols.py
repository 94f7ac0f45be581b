"""Which clips and noises of the corpora folder each measurement uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from carmood.corpora.clips import Clip, load_clips
from carmood.evaluation.conditions import Condition
from carmood.evaluation.drives import IN_TIME_S, Run
from carmood.evaluation.scores import Scores, clip_result, score
from carmood.evaluation.scripts import TURN, Script

ALERT_KINDS = ("anger", "fear", "sadness")
EVERYDAY = ("commands", "librispeech")
#: The neutral clips with which a drive opens, where it "opens with calm talk".
OPENING = 5


@dataclass(frozen=True)
class Corpora:
    folder: Path
    split: str
    classes: Sequence[str]

    def clips(self, *corpora: str) -> list[Clip]:
        manifest = self.folder / "speech" / "manifest.csv"
        return load_clips(manifest, classes=self.classes, corpora=corpora, splits=[self.split])

    def car(self, snr_db: float) -> Condition:
        return Condition(noise=self._noise("cabin/electric_car_a.opus", "cabin/*car*.opus"), snr_db=snr_db)

    def sounds(self) -> dict[str, tuple[Path, ...]]:
        """Sounds that are no speech. On dev, the music and events are those that training may hear."""
        events = {name: (f"events/{name}_[12]*.opus", f"events/{name}_[!12]*.opus") for name in _EVENTS}
        return {
            "car noise": self.car(0).noise,
            "wipers and rain on the roof": self._noise("cabin/wipers.opus", "cabin/[rw]*.opus"),
            "music": self._noise("music/macleod_*.opus", "music/[!m]*.opus"),
            **{name.replace("_", " "): self._noise(*patterns) for name, patterns in events.items()},
        }

    def _noise(self, dev: str, test: str) -> tuple[Path, ...]:
        pattern = dev if self.split == "dev" else test
        if not (files := tuple(sorted((self.folder / "noise").glob(pattern)))):
            raise FileNotFoundError(self.folder / "noise" / pattern)
        return files


_EVENTS = ("sneeze", "baby_cry", "dog", "clock_tick", "rain")


def turn_caught(run: Run, kind: str) -> bool:
    """The drive's first alert of `kind` comes in time, and no alert of any kind comes before the turn."""
    turn = run.labels[TURN[0]].start
    episodes = run.outcome.episodes()
    in_time = any(each.kind == kind and each.start <= turn + IN_TIME_S for each in episodes)
    return in_time and all(each.start >= turn for each in episodes)


def score_after_opening(scripts: Sequence[Script], runs: Sequence[Run], classes: Sequence[str]) -> Scores:
    clips = [clip for script in scripts for clip in script.clips[script.opening :]]
    found = [
        each for script, run in zip(scripts, runs, strict=True) for each in run.estimates_by_label()[script.opening :]
    ]
    return score(clips, [clip_result(classes, estimates) for estimates in found], classes)
