import csv
import json
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import soundfile

from carmood.analyser import Analyser
from carmood.config import Config, RecordSettings, WordsSettings
from carmood.corpora.labels import NOT_THE_DRIVER, label_file, label_files, read_labels
from carmood.events import Mark
from carmood.messages import OtherSpeech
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


def in_chart(browser, t, lane=3):
    box = browser.box("#chart")
    return box["x"] + browser.evaluate(f"xOf({t})"), box["y"] + 9 + 22 * lane


def in_sight(browser, selector):
    """Whether nothing covers its top or its bottom, without scrolling."""
    node = f"document.querySelector({json.dumps(selector)})"
    box = browser.evaluate(f"{node}.getBoundingClientRect()")
    found = (f"document.elementFromPoint({box['x'] + 5}, {y})" for y in (box["top"] + 2, box["bottom"] - 2))
    return all(browser.evaluate(f"{node}.contains({each})") for each in found)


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
    assert read_labels(file) == labels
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


def test_labels_of_speech_that_another_bundle_cuts_otherwise_do_not_contradict_each_other(browser, report, tmp_path):
    for start, key in (1, ANGER), (5, JOY):
        browser.open(report({"a.wav": drive(20, said(start, seconds=6))}))
        browser.press(key)
    assert read_labels(saved(browser, tmp_path)) == [(1, 5, "anger"), (5, 11, "joy")]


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


def table(browser, name):
    heads, *rows = browser.evaluate(f"[...byId('{name}').rows].map((row) => [...row.cells].map((td) => td.innerText))")
    return [dict(zip(heads, row, strict=True)) for row in rows]


def test_the_overview_groups_and_sorts_the_terminals_figures(browser, carmood, vans, tmp_path):
    folder = shutil.copytree(vans, tmp_path / "vans")
    sorted((folder / "van-7").iterdir())[1].with_suffix(".csv").write_text("start,end,emotion\n0,11,anger\n")
    options = "--as-recorded", "--json", "--group-by=driver", "--report", (page := tmp_path / "r.html")
    *drives, ada, bob, total = carmood("replay", folder, *options).rows
    browser.open(page)
    assert browser.text("#name") == "4 drives in vans" and page.stat().st_mode & 0o777 == 0o600
    assert [(row["vehicle"], row["drives"]) for row in table(browser, "groups")] == [("van-12", "2"), ("van-7", "2")]
    browser.click("#grouping [value=driver]")
    shown = [*table(browser, "groups"), *table(browser, "drives")]
    for row, told in zip(shown, [ada["group"], bob["group"], *drives, total["total"]], strict=True):
        assert row["driver"] == (told["driver"] or "") and row["state valid"] == f"{told['valid_share']:.0%}"
        assert row["anger an hour"].startswith(f"{told['alerts_per_hour']['anger']:.2f} (")
        assert (int(row["marks"]), int(row["faults"])) == (told["marks"], sum(told["faults"].values()))
    assert shown[0]["anger recall"].split()[1:] == [f"({ada['group']['recall']['anger']['count']}", "of", "1)"]

    browser.click("#drives th:nth-child(3) button")
    browser.press("Enter")
    browser.click("#drives tbody tr:nth-child(2) a:nth-of-type(2)")
    browser.until("view.drive")
    assert browser.text("#name").startswith("van-12/000002")
    browser.click("#home")
    browser.until("!view.drive")
    browser.reload()
    assert [row["driver"] for row in table(browser, "groups")] == ["Bob", "Ada"]
    assert [row["driver"] for row in table(browser, "drives")] == ["Bob", "Ada", "Ada", "Ada", ""]
    for width in (1400, 375):
        browser.resize(width, 700)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_each_kind_of_alert_shows_its_levels_and_a_click_on_it_goes_to_its_causes(browser, report):
    roused = [
        said(50, "joy", arousal=0.9),
        alert(51.6, 51.6, kind="agitation"),
        alert(60, 51.6, ended="expired", kind="agitation"),
    ]
    roused += [alert(21.6, 21.6, "warning", kind="agitation"), alert(40, 21.6, "warning", "expired", "agitation")]
    radio = OtherSpeech(t=66.0, start=63.0, end=66.0, why="position")
    browser.open(report({"a.wav": sorted([*eventful(), *roused, radio], key=lambda each: each.t)}), "#at=70")
    assert "0:24.6" in (text := browser.text("#events")) and "It is no emotion" in text
    assert "warning from 0:27.6; ended at 0:30.6, recovered; caused by 3 utterances; together with agitation" in text
    notice, warning, *others = (colour_at(browser, *at) for at in [(26, 1), (29, 1), (29, 2), (55, 2), (45, 2)])
    assert warning == "#d55e00" and len({notice, warning, *others}) == 5
    assert len({colour_at(browser, t, 5.4) for t in (11.9, 65.9, 40)}) == 3
    assert "by their seat" in browser.text("#attribution") and "Arousal 0.25" in browser.text("#details")
    browser.drag(in_chart(browser, 30, lane=1))
    assert chosen(browser) == "0:20.0" and "agitation, anger alert" in browser.text("#verdict")
    browser.click("#events tbody tr:nth-child(3)")
    assert chosen(browser) == "0:50.0" and "agitation alert" in browser.text("#verdict")
    browser.drag(in_chart(browser, 64))
    assert "give it an emotion" in browser.text("#advice")


def test_undo_outlasts_a_reload_and_a_filed_label_can_be_had_back(browser, report, tmp_path):
    (tmp_path / "a.csv").write_text("start,end,emotion\n0,9,sadness\n")
    browser.open(report({"a.wav": eventful()}), "#at=1&order=time")
    browser.press(ANGER, JOY, FEAR)
    browser.reload()
    browser.press("u", "u")
    assert chosen(browser) == "0:10.0" and browser.text("#progress").startswith("3 of")
    browser.drag(in_chart(browser, 2))
    assert browser.text("#advice") == "The file says sadness."
    browser.click("#discard")
    assert browser.text("#progress").strip() == "3 of 11 labelled."
    assert read_labels(saved(browser, tmp_path)) == [(0, 9, "sadness")]
    browser.press("u")
    assert read_labels(saved(browser, tmp_path))[0] == (1, 2.5, "anger")


def test_rows_deleted_from_a_saved_file_stay_deleted_and_later_labels_are_kept(browser, report, tmp_path):
    browser.open(report({"a.wav": eventful()}), "#at=1&order=time")
    earlier = shutil.copy(tmp_path / "report.html", tmp_path / "earlier.html")
    browser.press(ANGER, JOY, FEAR)
    file = saved(browser, tmp_path)
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:2]))
    browser.download_into(None)
    browser.press(NEUTRAL, "d")
    assert browser.downloaded() is None and "Not saved" in browser.text("#progress")

    browser.download_into(tmp_path / "downloads")
    browser.open(report({"a.wav": eventful()}))
    assert browser.text("#progress") == "2 of 11 labelled. Not saved yet."
    assert read_labels(saved(browser, tmp_path)) == [(1, 2.5, "anger"), (10, 12, "neutral")]
    browser.open(report({"a.wav": eventful()}))
    assert browser.text("#progress").strip() == "2 of 11 labelled."
    # This page knows of no file, so it must not save one that lacks them.
    browser.open(earlier)
    assert browser.text("#progress") == "4 of 11 labelled. Not saved yet."


@pytest.mark.parametrize(
    ("was_saved", "progress"), [(True, "1 of 11 labelled."), (False, "2 of 11 labelled. Not saved yet.")]
)
def test_labels_that_release_0_2_0_kept_in_the_browser_are_taken_up(browser, report, tmp_path, was_saved, progress):
    (tmp_path / "a.csv").write_text("start,end,emotion\n1,2.5,joy\n")
    browser.open(page := report({"a.wav": eventful()}))
    edits = [{"start": start, "end": start + 1.5, "emotion": "joy", "replaced": [None]} for start in (1, 4)]
    key = f"carmood labels {block(page, 'data')['drives'][0]['labelling']['key']}"
    browser.evaluate(f"localStorage.setItem('{key}', '{json.dumps({'edits': edits, 'saved': was_saved})}')")
    browser.reload()
    assert browser.text("#progress").strip() == progress


@in_both
def test_a_double_click_labels_once_and_each_download_is_found_as_the_browser_names_it(browser, report, tmp_path):
    browser.open(report({"downloads/8:30 why? a|b.wav": eventful()}))
    browser.click("#choices button", times=2)
    browser.press("d")
    browser.downloaded()
    assert read_labels(label_file(path := tmp_path / "downloads/8:30 why? a|b.wav")) == [(70, 71.5, "anger")]
    browser.press("u")
    assert browser.text("#progress") == "0 of 11 labelled. Not saved yet."
    browser.press("d")
    second = browser.downloaded()
    assert second in label_files(path) and read_labels(second) == []


def test_a_damaged_drive_says_so_and_keeps_its_times(browser, carmood, short, tmp_path):
    for name in ("cut.wav", "hole.ogg", "whole.wav"):
        soundfile.write(path := tmp_path / name, short, 16000)
        content = path.read_bytes()
        head, tail = content[: len(content) // 3], content[len(content) // 2 :]
        path.write_bytes({"cut.wav": head, "hole.ogg": head + tail}.get(name, content))
    told = carmood("replay", "--no-words", tmp_path, "--report", page := tmp_path / "r.html")
    assert "cut.wav is cut off" in told.err
    assert [round(each["end"]) for each in block(page, "data")["drives"]][1:] == [16, 16]
    browser.open(page)
    assert re.findall(r"(\S+) damaged", browser.text("#drives")) == ["cut.wav", "hole.ogg"]
    browser.open(page, "#drive=hole.ogg")
    assert browser.text("#damage").startswith("hole.ogg has lost")


def test_small_windows_keep_the_digits_the_columns_the_warning_and_the_chosen_row(browser, report):
    browser.open(report({"a.wav": drive(480, *map(said, range(0, 480, 4)), audio=True)}, {0: "hello"}, with_audio=True))
    browser.press(ANGER)
    columns = []
    for width, height in [(375, 600), (800, 600), (960, 700), (1100, 700), (1400, 700)]:
        browser.resize(width, height)
        browser.press(*"jjjj")
        shown = ["#progress", "#save", "#choices button:last-child kbd", "tr[aria-current=true]"]
        assert [each for each in shown if not in_sight(browser, each)] == [], width
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        columns.append(len(browser.text("#utterances thead").split("\t")))
    assert columns == [4, 7, 7, 7, 7]
    browser.evaluate("byId('page-on').focus()")
    browser.press("Enter")
    assert browser.text("#page") == "101 to 120" and browser.evaluate("document.activeElement.id") == "page-back"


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
