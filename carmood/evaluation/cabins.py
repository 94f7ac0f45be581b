"""Whether only the driver counts: scenes in simulated cabins, heard through each kind of installation."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import AudioSettings, Config
from carmood.corpora.scenes import ANGER, SNR_DB, Cast, Scene, enrolment, perform
from carmood.corpora.simulator import Layout
from carmood.driver.profile import Profile
from carmood.evaluation.tables import table
from carmood.events import EarlyEstimates, Enrol
from carmood.messages import Alert, State
from carmood.sound import RATE

#: The installations. The first two have two microphones and a reference.
SETUPS = {
    "console": "roof console",
    "two_seats": "over the seats",
    "enrolled": "one microphone, enrolled",
    "unenrolled": "one microphone, not enrolled",
}
#: Each row's scene, the field of `Result` that it counts, and its title.
ROWS = (
    ("angry_passenger", "alerted", "calm driver, angry passenger: false alerts"),
    ("answered", "alerted", "angry driver, a calm passenger answers each sentence with two: alerted"),
    ("falls_silent", "recovered", "the driver rages and falls silent, a passenger talks on: ends as `recovered`"),
    ("radio_play", "alerted", "silent driver, angry radio play: false alerts"),
    ("radio_play", "stated", "the same: the state does not stay unknown"),
    ("over_radio", "alerted", "angry driver over talk radio: alerted"),
    ("alone", "alerted", "angry driver alone: alerted"),
)
SCENES = tuple(dict.fromkeys(scene for scene, _, _ in ROWS))
#: With one microphone and no enrolment, nothing can tell that these are not the driver.
_HOPELESS = {("angry_passenger", "unenrolled"), ("radio_play", "unenrolled")}


class Result(msgspec.Struct):
    driver: str
    scene: str
    setup: str
    #: An anger alert began; where the driver turns angry, after they did.
    alerted: bool = False
    #: An anger alert ended as `recovered` after the driver's last word.
    recovered: bool = False
    #: The state was valid at some time.
    stated: bool = False


def run_cast(
    analyser: Analyser,
    cast: Cast,
    *,
    scenes: Sequence[str] = SCENES,
    setups: Sequence[str] = tuple(SETUPS),
    snr_db: float = SNR_DB,
) -> list[Result]:
    """Each scene in each setup. A bundle that cannot learn the driver's voice has no results for `enrolled`."""
    plain = replace(analyser.config, audio=AudioSettings(), driver=replace(analyser.config.driver, profile=None))
    # A lone microphone is the driver's of either layout, in turn.
    lone: Layout = "two_seats" if cast.cabin % 2 else "console"
    results = []
    with tempfile.TemporaryDirectory() as folder:
        enrolled = None
        if "enrolled" in setups and "voiceprint" in analyser.bundle.parts:
            enrolled = _enrol(analyser, plain, enrolment(cast, lone, snr_db=snr_db), Path(folder, "profile.json"))
        for name in scenes:
            layouts: tuple[Layout, ...] = ("console", "two_seats")
            staged = {each: perform(cast, name, each, snr_db=snr_db) for each in layouts if each in (lone, *setups)}
            for setup in setups:
                if setup in layouts:
                    scene = staged[setup]
                    config: Config | None = replace(plain, audio=AudioSettings(roles=scene.roles))
                else:
                    scene = staged[lone]._replace(samples=staged[lone].mono)
                    config = enrolled if setup == "enrolled" else plain
                if config and (name, setup) not in _HOPELESS:
                    results.append(_watch(analyser, config, scene, Result(cast.driver.name, name, setup)))
    return results


def _enrol(analyser: Analyser, config: Config, talk: Scene, path: Path) -> Config:
    """The config with a profile of the driver. Talk that is too short is heard again, and may still not suffice."""
    analyser.restart(config)
    analyser.handle(EarlyEstimates(False))
    analyser.handle(Enrol())
    for block in _seconds(talk._replace(samples=talk.mono), times=3):
        if not analyser.monitor.enrolments:
            analyser.push(block)
    profile = Profile(path, analyser.bundle)
    profile.load()
    profile.save(analyser.monitor.known)
    return replace(config, driver=replace(config.driver, profile=path))


def _seconds(scene: Scene, times: int = 1) -> Iterator:
    return (scene.samples[start : start + RATE] for _ in range(times) for start in range(0, len(scene.samples), RATE))


def _watch(analyser: Analyser, config: Config, scene: Scene, result: Result) -> Result:
    """Play the scene until nothing that its rows count can change."""
    own = [turn for turn in scene.turns if turn.who == "driver"]
    angry_from = min((turn.start for turn in own if turn.emotion == ANGER), default=0.0)
    silent_from = max((turn.end for turn in own), default=0.0)
    analyser.restart(config)
    alerting = False
    for message in analyser.analyse((EarlyEstimates(False), *_seconds(scene))):
        if isinstance(message, Alert) and message.kind == ANGER:
            alerting = message.active
            result.alerted |= message.since >= angry_from
            result.recovered |= message.ended == "recovered" and message.t >= silent_from
        elif isinstance(message, State):
            result.stated |= message.valid
            over = message.t > silent_from + 2 and not alerting if result.scene == "falls_silent" else result.alerted
            if over and result.stated:
                break
    return result


def count(results: Sequence[Result]) -> dict[str, dict[str, int]]:
    """Each row's title -> each setup that was run -> the number of drivers."""
    counts: dict[str, dict[str, int]] = {}
    for scene, field, title in ROWS:
        for result in results:
            if result.scene == scene:
                row = counts.setdefault(title, {})
                row[result.setup] = row.get(result.setup, 0) + getattr(result, field)
    return counts


def cabins_table(results: Sequence[Result]) -> str:
    header = (f"of {len({result.driver for result in results})} drivers", *SETUPS.values())
    return table(header, [(title, *(row.get(setup, "-") for setup in SETUPS)) for title, row in count(results).items()])
