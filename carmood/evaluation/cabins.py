"""Whether only the driver counts: scenes in simulated cabins, heard through each kind of installation."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import AudioSettings, Config
from carmood.corpora.faults import FAULTS
from carmood.corpora.scenes import ANGER, SNR_DB, Cast, Scene, enrolment, perform, with_music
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
    ("angry_passenger", "blamed", "the same, said to be the driver's"),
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

#: For the seats and for the radio, a scene in which any alert is false, and one in which the driver turns angry.
_SEATS, _RADIO, _MUSIC = ("angry_passenger", "alone"), ("radio_play", "over_radio"), ("over_music",)
#: The console's pair with each fault of its wiring: the fault's name, whether the driver enrols, the scenes, the title.
WIRINGS = {
    "healthy": (None, False, _SEATS, "none"),
    "cabin_silent": ("cabin_silent", False, _SEATS, "the cabin microphone gives zeros"),
    "cabin_hiss": ("cabin_hiss", False, _SEATS, "the cabin microphone gives hiss"),
    "driver_hiss": ("driver_hiss", False, _SEATS, "the driver's microphone gives hiss at -75 dBFS"),
    "cabin_late": ("cabin_late", False, _SEATS, "the cabin microphone is one sample late"),
    "driver_late": ("driver_late", False, _SEATS, "the driver's microphone is 0.5 ms late"),
    "driver_drifts": ("driver_drifts", False, _SEATS, "the driver's microphone drifts by 50 ppm"),
    "swapped": ("swapped", False, _SEATS, "the microphones are swapped"),
    "swapped_enrolled": ("swapped", True, _SEATS, "the same, after enrolment"),
    "healthy_radio": (None, False, _RADIO, "none, with the radio on"),
    "reference_early": ("reference_early", False, _RADIO, "the reference comes 300 ms earlier"),
    "reference_late": ("reference_late", False, _RADIO, "the reference comes 100 ms later"),
    "reference_drifts": ("reference_drifts", False, _RADIO, "the echo's delay moves by 10 samples in 5 s"),
    "reference_clipped": ("reference_clipped", False, _RADIO, "the reference is clipped"),
    "reference_silent": ("reference_silent", False, _RADIO, "the reference is silent"),
    "healthy_music": (None, False, _MUSIC, "none, with music on"),
    "music_first": ("music_first", False, _MUSIC, "no roles, and the music is channel 1"),
    "dropout": ("dropout", False, _MUSIC, "no roles, and the microphone beside the music drops out for 0.3 s"),
}
#: The seconds within which a fault counts as reported.
REPORTED_S = 10


class Result(msgspec.Struct):
    driver: str
    scene: str
    setup: str
    #: An anger alert began; where the driver turns angry, after they did.
    alerted: bool = False
    #: Such an alert was said to be the driver's.
    blamed: bool = False
    #: An anger alert ended as `recovered` after the driver's last word.
    recovered: bool = False
    #: The state was valid at some time.
    stated: bool = False
    #: A channel was said not to work, within `REPORTED_S`.
    reported: bool = False


def run_cast(
    analyser: Analyser,
    cast: Cast,
    *,
    scenes: Sequence[str] = SCENES,
    setups: Sequence[str] = tuple(SETUPS),
    wirings: Sequence[str] = tuple(WIRINGS),
    snr_db: float = SNR_DB,
) -> list[Result]:
    """Each scene in each setup, and each wiring. A bundle that cannot learn a voice has no results for the enrolled."""
    plain = replace(analyser.config, audio=AudioSettings(), driver=replace(analyser.config.driver, profile=None))
    # A lone microphone is the driver's of either layout, in turn.
    lone: Layout = "two_seats" if cast.cabin % 2 else "console"
    results = []

    @cache
    def staged(name: str, layout: Layout) -> Scene:
        if name in _MUSIC:
            return with_music(staged("alone", layout), cast, layout)
        return perform(cast, name, layout, snr_db=snr_db)

    with tempfile.TemporaryDirectory() as folder:
        enrolled, learns = None, "voiceprint" in analyser.bundle.parts
        if "enrolled" in setups and learns:
            enrolled = _enrol(analyser, plain, enrolment(cast, lone, snr_db=snr_db).mono, Path(folder, "profile.json"))
        for name in scenes:
            layouts: tuple[Layout, ...] = ("console", "two_seats")
            for setup in setups:
                if setup in layouts:
                    scene = staged(name, setup)
                    config: Config | None = replace(plain, audio=AudioSettings(roles=scene.roles))
                else:
                    scene = staged(name, lone)._replace(samples=staged(name, lone).mono)
                    config = enrolled if setup == "enrolled" else plain
                if config and (name, setup) not in _HOPELESS:
                    results.append(_watch(analyser, config, scene, Result(cast.driver.name, name, setup)))
        for wiring in wirings:
            fault, enrols, names, _ = WIRINGS[wiring]
            spoil, path = FAULTS[fault] if fault else np.asarray, Path(folder, f"{wiring}.json")
            for name in names if learns or not enrols else ():
                scene = staged(name, "console")
                scene = scene._replace(samples=spoil(scene.samples))
                config = replace(plain, audio=AudioSettings(roles=scene.roles * (scene.samples.shape[1] == 3)))
                if enrols and not path.exists():
                    _enrol(analyser, config, spoil(enrolment(cast, "console", snr_db=snr_db).samples), path)
                config = replace(config, driver=replace(config.driver, profile=path if enrols else None))
                results.append(_watch(analyser, config, scene, Result(cast.driver.name, name, wiring)))
    return results


def _enrol(analyser: Analyser, config: Config, talk: np.ndarray, path: Path) -> Config:
    """The config with a profile of the driver. Talk that is too short is heard again, and may still not suffice."""
    analyser.restart(config)
    analyser.handle(EarlyEstimates(False))
    analyser.handle(Enrol())
    for block in _seconds(talk, times=3):
        if not analyser.monitor.enrolments:
            analyser.push(block)
    profile = Profile(path, analyser.bundle)
    profile.load()
    profile.save(analyser.monitor.known)
    return replace(config, driver=replace(config.driver, profile=path))


def _seconds(samples: np.ndarray, times: int = 1) -> Iterator[np.ndarray]:
    return (samples[start : start + RATE] for _ in range(times) for start in range(0, len(samples), RATE))


def _watch(analyser: Analyser, config: Config, scene: Scene, result: Result) -> Result:
    """Play the scene until nothing that its rows count can change."""
    own = [turn for turn in scene.turns if turn.who == "driver"]
    angry_from = min((turn.start for turn in own if turn.emotion == ANGER), default=0.0)
    silent_from = max((turn.end for turn in own), default=0.0)
    analyser.restart(config)
    alerting = False
    for message in analyser.analyse((EarlyEstimates(False), *_seconds(scene.samples))):
        if isinstance(message, Alert) and message.kind == ANGER:
            alerting = message.active
            result.alerted |= message.since >= angry_from
            result.blamed |= message.since >= angry_from and message.speaker == "driver"
            result.recovered |= message.ended == "recovered" and message.t >= silent_from
        elif isinstance(message, State):
            result.stated |= message.valid
            result.reported |= message.t <= REPORTED_S and any(it.status != "ok" for it in analyser.monitor.channels)
            over = result.alerted if angry_from else result.blamed
            if result.scene == "falls_silent":
                over = message.t > silent_from + 2 and not alerting
            if over and result.stated and (message.t > REPORTED_S or result.setup in SETUPS):
                break
    return result


def count(results: Sequence[Result]) -> dict[str, dict[str, int]]:
    """Each row's title -> each setup that was run -> the number of drivers."""
    counts: dict[str, dict[str, int]] = {}
    for scene, field, title in ROWS:
        for result in results:
            if result.scene == scene and result.setup in SETUPS:
                row = counts.setdefault(title, {})
                row[result.setup] = row.get(result.setup, 0) + getattr(result, field)
    return counts


def count_wirings(results: Sequence[Result]) -> dict[str, dict[str, int]]:
    """Each wiring that was run -> the drivers with a `false` alert, with one `blamed` on them, `caught`, `reported`."""
    counts: dict[str, dict[str, int]] = {}
    for result in (each for each in results if each.setup in WIRINGS):
        found = {"caught": result.alerted, "reported": result.reported}
        if result.scene in (_SEATS[0], _RADIO[0]):
            found = {"false": result.alerted, "blamed": result.blamed}
        row = counts.setdefault(result.setup, {})
        row |= {name: row.get(name, 0) + value for name, value in found.items()}
    return counts


def cabins_table(results: Sequence[Result]) -> str:
    """The setups, and below them the wirings."""
    drivers = f"of {len({result.driver for result in results})} drivers"
    columns = {
        "false": "false alerts",
        "blamed": "said to be the driver's",
        "caught": "angry drivers alerted",
        "reported": f"reported within {REPORTED_S} s",
    }
    wirings = {WIRINGS[name][-1]: row for name, row in count_wirings(results).items()}
    return "\n\n".join(
        table((first, *heads.values()), [(title, *(row.get(key, "-") for key in heads)) for title, row in rows.items()])
        for first, heads, rows in ((drivers, SETUPS, count(results)), (f"fault, {drivers}", columns, wirings))
        if rows
    )
