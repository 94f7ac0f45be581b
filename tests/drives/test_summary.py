"""The fleet summary, and the files of one trip as one drive."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, RecordSettings, WordsSettings
from carmood.drives import fleet
from carmood.drives.outcome import Outcome
from carmood.drives.player import Audio, Player, ReplayOptions
from carmood.drives.trips import find_trips
from carmood.events import Gap, Mark
from carmood.messages import Outburst
from carmood.recording import writer
from tests.service.samples import ALERT, HEALTH, STATE

NO_WORDS = WordsSettings(enabled=False)


def outcome(seconds, *alerts, valid_from=0, said=()):
    """`alerts` are (kind, start, end)."""
    states = [
        replace(STATE, seq=n, t=t, valid=t >= valid_from, alert_kinds=["anger", "agitation"])
        for n, t in enumerate(np.arange(0.5, seconds + 0.5, 0.5).tolist())
    ]
    ends = [replace(ALERT, id=n, kind=kind, since=a, t=b, active=False) for n, (kind, a, b) in enumerate(alerts)]
    return Outcome.of([*states, *ends, *said])


def test_the_figures_of_a_drive_whose_labels_cover_a_part_of_it(tmp_path):
    (tmp_path / "a.csv").write_text("start,end,emotion\n100,130,anger\n300,330,joy\n500,530,anger\n700,730,neutral\n")
    alerts = [("anger", 110, 140), ("anger", 310, 340), ("anger", 1500, 1510)]
    alerts += [("agitation", 110, 140), ("agitation", 310, 340), ("agitation", 710, 720)]
    deaf = [replace(HEALTH, t=t, microphone="absent", degraded=["microphone"]) for t in (50, 51, 52, 900)]
    starting = replace(HEALTH, t=0, microphone="starting", recogniser="starting", degraded=["microphone", "words"])
    scream = Outburst(t=9, kind="scream", start=8, end=9, probability=1, speaker="driver")
    drive = outcome(1800, *alerts, valid_from=450, said=[starting, *deaf, scream])
    (summary,) = fleet.summarise({tmp_path / "a.wav": drive})
    figures = summary.figures()
    assert (figures["hours"], figures["valid_share"]) == (0.5, 0.75)
    assert figures["alerts_per_hour"] == {"agitation": 6, "anger": 6}
    assert (figures["outbursts"], figures["faults"]) == ({"scream": 1}, {"microphone": 2})
    ratios = {
        (name, kind): (each["count"], each["of"])
        for name in ("precision", "recall")
        for kind, each in figures[name].items()
    }
    assert ratios == {
        ("precision", "anger"): (1, 2),
        ("recall", "anger"): (1, 2),
        ("precision", "agitation"): (2, 3),
        ("recall", "agitation"): (2, 3),
    }


@pytest.fixture(scope="module")
def vans(tmp_path_factory, short, angry):
    """Van 7 records Ada in files of 4 s, and then Bob. Van 12 records Ada without audio, before and after a night."""
    folder = tmp_path_factory.mktemp("vans")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "MAX_FILE_S", 4)
        for vehicle, audio in ("van-7", True), ("van-12", False):
            record = RecordSettings(folder=folder / vehicle, audio=audio)
            driver = DriverSettings(profiles=tmp_path_factory.mktemp("drivers"))
            config = Config(bundle=angry, vehicle=vehicle, words=NO_WORDS, driver=driver, record=record)
            with Analyser(config, record=False) as each:
                each.choose_driver("Ada")
                each.record(True)
                each.push(short)
                each.handle(Mark("wrong"))
                for t in (16.0, 17.0):
                    each.note(replace(HEALTH, t=t, degraded=["profile"]))
                each.choose_driver("Bob") if audio else each.handle(Gap(30_000, "suspend"))
                each.push(np.zeros(2 * 16000))
    return folder


@pytest.mark.parametrize("mode", ["--no-words", "--recorded-events", "--as-recorded"])
def test_a_trip_is_one_drive_and_its_alert_is_counted_once(carmood, vans, angry, mode):
    ran = carmood("replay", vans, "--bundle", angry, mode, "--json", "--jobs=1", "--group-by=driver", "--sort=hours")
    *drives, ada, bob, total = ran.rows
    assert ran.status == 0 and len(drives) == 4
    assert {(row["vehicle"], row["driver"]) for row in drives[:2]} == {("van-7", "Ada"), ("van-12", "Ada")}
    for row in drives[:2]:
        assert len(row["files"]) > 2 and row["seconds"] == 16
        assert [alert["kind"] for alert in row["alerts"]].count("anger") == 1
        assert (row["marks"], row["faults"], row["valid_share"]) == (1, {"profile": 1}, drives[0]["valid_share"])
    assert [ada["group"][key] for key in ("driver", "vehicle", "drives", "marks")] == ["Ada", None, 3, 2]
    assert [bob["group"][key] for key in ("driver", "vehicle", "drives")] == ["Bob", "van-7", 1]
    assert total["total"]["alerts"]["anger"] == 2 and total["total"]["hours"] == pytest.approx(36 / 3600, abs=3e-4)


def test_the_terminal_gets_a_table_with_the_labels_of_a_later_file_in_their_place(carmood, vans, tmp_path):
    folder = Path(shutil.copytree(vans, tmp_path / "vans"))
    files = sorted((folder / "van-7").iterdir())
    files[1].with_suffix(".csv").write_text("start,end,emotion\n0,11,anger\n")
    (folder / "van-12" / files[0].name).with_suffix(".txt").write_text("notes")
    lines = carmood("replay", folder, "--as-recorded", "--group-by", "Vehicle,driver", "--sort", "vehicle").out
    rows = [line.split()[:3] for line in lines.splitlines() if line.startswith("van-")]
    assert rows == [["van-12", "Ada", "2"], ["van-7", "Ada", "1"], ["van-7", "Bob", "1"]]
    assert "recall 100% (1 of 1)" in lines
    assert "--sort takes one of" in carmood("replay", folder, "--sort", "mood").err


def test_a_trips_own_files_are_its_reference_when_analysed_afresh(carmood, vans, angry):
    ran = carmood("replay", vans / "van-7", "--against", vans / "van-7", "--bundle", angry, "--no-words", "--drift=0")
    assert ran.status == 0, ran.out


def test_trips_are_told_apart_in_one_folder_and_a_copy_is_not_joined_in(vans, tmp_path):
    files = sorted(vans.rglob("*.mcap"), key=lambda path: path.name)
    copy = Path(shutil.copy(files[0], tmp_path))
    trips = find_trips([*reversed(files), copy, tmp_path / "absent.mcap"])
    assert len(trips) == 6 and all(trip.paths == sorted(trip.paths) for trip in trips)


def test_after_a_hole_or_a_lost_file_the_times_are_right_and_the_outcome_warns(vans, tmp_path, short):
    def play(path, **options):
        return Outcome.of(each for each in player.play(path, **options) if not isinstance(each, Audio))

    config = Config(words=NO_WORDS, record=RecordSettings(folder=tmp_path))
    with Analyser(config) as analyser:
        list(analyser.analyse([short[:80000], Mark("first"), short[80000:]]))
    (file,) = tmp_path.glob("*.mcap")
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 8] + content[len(content) * 2 // 7 :])
    soundfile.write(wav := tmp_path / "cut.wav", short[:32000], 16000)
    wav.write_bytes(wav.read_bytes()[:40000])
    with Player(ReplayOptions(config)) as player:
        holed, cut = play(file), play(wav)
        assert holed.end == 16 and [mark.t for mark in holed.marks] == [pytest.approx(5, abs=0.03)]
        assert "is damaged" in holed.warnings[0] and "cut off" in cut.warnings[0]
        assert len(holed.faults["file"]) == len(cut.faults["file"]) == 1

        whole = find_trips(sorted((vans / "van-7").iterdir()))[0]
        (trip,) = find_trips([whole.paths[0], *whole.paths[2:]])
        joined = fleet.summarise_trip(trip, {path: play(path, trip=trip) for path in trip.paths}, ())[1]
        assert [mark.t for mark in joined.marks] == [16] and joined.seconds < 13
