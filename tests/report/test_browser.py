import csv
import json
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.config import Config, RecordSettings, WordsSettings
from carmood.corpora.labels import NOT_THE_DRIVER, read_labels
from carmood.events import Mark
from carmood.plumbing.display import clock
from carmood.recording import writer
from carmood.recording.reader import Recording
from tests.needs import need
from tests.report.drives import alert, block, drive, eventful, said

in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
ANGER, FEAR, JOY, NEUTRAL, OTHER = "13450"


def chosen(browser):
    return browser.text("#when").split()[0]


def saved(browser, folder):
    """Save, and move the download beside the drive."""
    browser.press("d")
    file = browser.downloaded()
    return file.replace(folder / file.name)


def in_chart(browser, t, lane=0):
    box = browser.box("#chart")
    return box["x"] + browser.evaluate(f"xOf({t})"), box["y"] + 9 + 22 * lane


def colour_at(browser, t, lane):
    pixel = f"canvas.getContext('2d').getImageData(xOf({t}), {2 + 22 * lane}, 1, 1).data"
    return "#" + bytes(browser.evaluate(f"[...{pixel}]")[:3]).hex()


@in_both
def test_one_key_labels_and_moves_on_and_only_those_labels_are_kept_and_saved(browser, report, tmp_path):
    name, words = "=HYPERLINK(1),<img src=x>$blocks.wav", '@SUM(1);"</script>'
    browser.open(report({name: eventful(audio=True)}, {70: words}, with_audio=True))
    assert chosen(browser) == "1:10.0" and words in browser.text("#words") and browser.text("#name") == name
    browser.press(FEAR, ANGER, "s", JOY, "u")
    assert chosen(browser) == "0:26.0"
    browser.click("#choices button:last-child")
    assert chosen(browser) == "0:16.0" and "laughter" in browser.text("#verdict")
    browser.drag(in_chart(browser, 11))
    assert "the loudspeakers" in browser.text("#verdict")
    browser.press(NEUTRAL)

    browser.reload()
    assert chosen(browser) == "0:04.0" and browser.text("#progress") == "4 of 11 labelled. Not saved yet."
    browser.press("d")
    file = browser.downloaded()
    labels = [(10, 12, "neutral"), (20, 21.5, "anger"), (26, 27.5, NOT_THE_DRIVER), (70, 71.5, "fear")]
    assert read_labels(file) == labels and "Not saved" not in browser.text("#progress")
    assert [*csv.reader(file.read_text("utf-8-sig").splitlines())][-1][3:] == [f"'{name}", f"'{words}"]


@in_both
def test_an_utterance_plays_to_its_end_and_the_browser_keeps_its_own_keys(browser, report):
    browser.open(report({"a.wav": drive(60, said(1), said(3, seconds=0.3), said(5), audio=True)}, with_audio=True))
    browser.click("#utterances tbody tr:first-child button")
    browser.press("Tab", "Enter")
    assert chosen(browser) == browser.evaluate("document.activeElement.innerText") == "0:03.0"
    browser.until("audio.paused")
    # A busy machine may stop it late. Played on, it would stand at 60.
    assert 3.29 < browser.evaluate("audio.currentTime") < 30

    spy = "(event) => { swallowed.push(event.defaultPrevented); event.preventDefault() }"
    browser.evaluate(f"(window.swallowed = [], addEventListener('keydown', {spy}))")
    browser.press("ArrowDown", "F5", ("Control", "p"), ("Control", "1"), "Tab")
    assert browser.evaluate("swallowed") == [False] * 7 and browser.text("#progress").startswith("0 of")


def test_labels_beside_the_drive_are_kept_and_the_browsers_follow_the_content(browser, report, tmp_path):
    (tmp_path / "a.csv").write_text("from;to;label\n0;9;Neutral\n19,5;22;sad\n40;50;joy\n")
    browser.open(report({"a.wav": eventful()}), "#at=5")
    browser.press(ANGER)
    browser.drag(in_chart(browser, 21))
    browser.press("x")
    expected = [(0, 4, "neutral"), (4, 5.5, "anger"), (5.5, 9, "neutral"), (40, 50, "joy")]

    # Under another name, and cut otherwise by another bundle.
    for suffix in (".wav", ".csv"):
        (tmp_path / f"a{suffix}").rename(tmp_path / f"b{suffix}")
    recut = drive(80, said(1), said(4.2, seconds=1), said(7), said(20))
    browser.open(report({"b.wav": recut}), "#at=5")
    assert browser.text("#choices [aria-pressed=true]").endswith("anger")
    file = saved(browser, tmp_path)
    assert read_labels(file) == expected and file.name == "b.csv"

    file.write_text(file.read_text().replace("anger", "fear"))
    browser.open(report({"b.wav": recut}), "#at=5")
    assert browser.text("#choices [aria-pressed=true]").endswith("fear")


def test_replay_and_evaluate_read_what_was_saved_of_a_file_from_mid_drive(browser, carmood, angry, speech, tmp_path):
    config = Config(bundle=angry, words=WordsSettings(enabled=False), record=RecordSettings(folder=tmp_path / "all"))
    with pytest.MonkeyPatch.context() as patch, Analyser(config) as analyser:
        patch.setattr(writer, "MAX_FILE_S", 10)
        list(analyser.analyse(np.array_split(speech[: 20 * 16000], 200)))
    (folder := tmp_path / "drives").mkdir()
    second = sorted((tmp_path / "all").glob("*.mcap"))[1].rename(folder / "monday.mcap")
    replay = ["replay", second, "--bundle", angry, "--no-words", "--recorded-events"]
    finals = [row for row in carmood(*replay, "--json", "--report", tmp_path / "r.html").rows if row.get("final")]
    first, last = [row for row in finals if row["emotion"] == "anger"][-2:]
    browser.open(tmp_path / "r.html", f"#at={first['end'] - 0.1}&order=time")
    assert chosen(browser) == clock(first["start"])
    browser.press(ANGER)
    browser.drag(in_chart(browser, last["end"] - 0.1))
    browser.press(JOY)

    start = Recording(second).header.start
    assert start > 9 and read_labels(saved(browser, folder))[1][:2] == pytest.approx(
        (last["start"] - start, last["end"] - start), abs=0.001
    )
    told = carmood(*replay, "--against", folder).out
    assert "joy -> anger" in told and "anger ->" not in told
    scored = carmood("evaluate", "--drives", folder, "--bundle", angry, "--no-words", "--json")
    assert scored.status == 0 and json.loads(scored.out)["labels"]["clips"] == 2


def test_several_drives_have_an_overview_addresses_and_one_archive(browser, carmood, short, tmp_path):
    for car, seconds in [("car 1", 6), ("wägen", 7)]:
        (tmp_path / car).mkdir()
        soundfile.write(tmp_path / car / "monday.wav", short[: seconds * 16000], 16000)
    (tmp_path / "broken.wav").write_text("no audio")
    quiet = RecordSettings(folder=tmp_path / "quiet", audio=False)
    with Analyser(Config(words=WordsSettings(enabled=False), record=quiet)) as analyser:
        list(analyser.analyse([short[: 6 * 16000], Mark("<b>a deer")]))
    drives = [*sorted(tmp_path.glob("*/monday.wav")), tmp_path / "broken.wav", tmp_path / "quiet"]
    assert carmood("replay", "--no-words", *drives, "--report", tmp_path / "r.html", "--with-audio").status == 2

    browser.open(tmp_path / "r.html")
    assert "broken.wav" in browser.text("#unread") and "car 1/monday.wav" in browser.text("#drives")
    browser.click("#drives a")
    browser.until("document.title === 'car 1/monday.wav'")
    browser.drag(in_chart(browser, 1), in_chart(browser, 4))
    span = browser.evaluate("[view.from, view.to]")
    assert span == pytest.approx([1, 4], abs=0.02)
    browser.click("#next")
    browser.until("document.title === 'wägen/monday.wav'")
    browser.press(JOY)
    browser.back()
    browser.until("document.title === 'car 1/monday.wav'")
    assert browser.evaluate("[view.from, view.to]") == pytest.approx(span, abs=0.01)
    browser.press(FEAR)

    browser.click("#home")
    browser.until("!view.drive")
    assert browser.text("#drives").count("1, not saved") == 2
    browser.click("#save-all")
    with zipfile.ZipFile(browser.downloaded()) as archive:
        archive.extractall(tmp_path)
    found = {file.parent.name: [each.emotion for each in read_labels(file)] for file in tmp_path.glob("*/*.csv")}
    assert found == {"car 1": ["fear"], "wägen": ["joy"]}
    browser.click("#drives tr:last-child a")
    browser.until("view.drive")
    assert "<b>a deer" in browser.text("#events") and "holds no audio" in browser.text("#review")


def test_each_kind_of_alert_shows_its_levels_at_the_terminals_times(browser, report):
    fright = [alert(22, 22, kind="fear"), alert(40, 22, ended="expired", kind="fear")]
    browser.open(report({"a.wav": sorted(eventful() + fright, key=lambda each: each.t)}), "#at=70")
    assert "0:24.6" in (text := browser.text("#events"))
    assert "notice, warning from 0:27.6; ended at 0:30.6, recovered; caused by 3 utterances" in text
    notice, warning, fear, none = (colour_at(browser, *at) for at in [(26, 1), (29, 1), (29, 2), (50, 2)])
    assert warning == "#d55e00" and len({notice, warning, fear, none}) == 4
    assert "by their seat" in browser.text("#attribution") and "Arousal 0.25" in browser.text("#details")
    browser.click("#events tbody tr:nth-child(2)")
    assert chosen(browser) == "0:20.0" and "anger alert" in browser.text("#verdict")


def test_an_hour_is_small_takes_clicks_where_they_fall_fits_any_screen_and_prints_whole(browser, report):
    starts, long = range(0, 3600, 12), "why does this car in front of us never ever move at all " * 3
    page = report({"x" * 200 + ".wav": drive(3600, *(said(start, seconds=8) for start in starts))}, {0: long + "zebra"})
    browser.open(page)
    assert page.stat().st_size < 200_000 and len(block(page, "detail-0")["utterances"]) == 300
    for start in np.random.default_rng(0).choice(starts, 8):
        browser.drag(in_chart(browser, start + 4))
        assert chosen(browser) == clock(start)

    browser.drag(in_chart(browser, 4))
    for width in (390, 1920):
        browser.resize(width, 800)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        browser.box("#utterances tbody tr:nth-child(60)")
        assert 0 < browser.evaluate("byId('choices').getBoundingClientRect().top") < 800
    need(shutil.which("pdftotext"), "poppler-utils is not installed")
    printed = subprocess.run(["pdftotext", "-", "-"], input=browser.pdf(), capture_output=True, check=True).stdout
    assert b"59:48.0" in printed and b"zebra" in printed
