import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.drives.player import Audio
from carmood.events import Gap
from carmood.messages import Estimate
from carmood.report.page import Report
from tests.needs import need
from tools.rigs.browser import Browser, chromium

ANGER_PIXELS = """(() => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).filter((pixel) => pixel === 0xff005ed5).length;
})()"""
VOICE = Config(words=WordsSettings(enabled=False))


@pytest.fixture(scope="module")
def browser():
    need(chromium(), "Chromium is not installed")
    with Browser() as browser:
        yield browser


def look(browser, page):
    """Open the page, which must ask for nothing else and raise no error, and give its text."""
    browser.open(page)
    text = browser.evaluate("document.body.innerText")
    asked = [e["params"]["request"]["url"] for e in browser.events if e["method"] == "Network.requestWillBeSent"]
    assert [url for url in asked if not url.startswith(("blob:", "data:"))] == [page.as_uri()]
    assert not [e for e in browser.events if e["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")]
    return text


def data_of(page):
    return json.loads(re.search('application/json">(.*?)</script>', page.read_text())[1])


def test_the_page_shows_the_drive_and_holds_neither_audio_nor_words(carmood, browser, wav, angry, vosk_model, bundle):
    page = wav.with_suffix(".html")
    rows = carmood("replay", "--json", "--bundle", angry, "--vosk-model", vosk_model, wav, "--report", page).rows
    finals = [row for row in rows if row.get("final") and len(row["experts"]) > 1]
    text = look(browser, page)
    assert f"Utterances in view: {len(finals)}" in text and "Alerts: 1" in text and "0:16" in text
    assert all(name.replace("_", " ") in text for name in [*bundle.manifest.experts, "voice", "words"])
    assert browser.evaluate(ANGER_PIXELS) > 20000
    assert "station" not in page.read_text() and data_of(page)["drives"][0]["audio"] is None

    def point(t):
        return browser.evaluate(f"[canvas.offsetLeft + xOf({t}), canvas.offsetTop + 150]")

    middle = (finals[0]["start"] + finals[0]["end"]) / 2
    browser.drag(point(middle), point(middle))
    assert f"{round(100 * finals[0]['probabilities']['anger'])}%" in browser.evaluate("byId('chosen').innerText")
    browser.drag(point(0.1), point(finals[1]["start"] - 0.1))
    assert "Utterances in view: 1" in browser.evaluate("document.body.innerText")


def test_audio_and_words_come_on_request_for_the_owner_alone(carmood, browser, wav, vosk_model):
    page = wav.with_suffix(".html")
    carmood("replay", "--vosk-model", vosk_model, wav, "--report", page, "--with-audio", "--with-words")
    assert "station" in look(browser, page)
    wait = "new Promise((done) => player.readyState ? done() : (player.onloadedmetadata = player.onerror = done))"
    assert browser.evaluate(f"{wait}.then(() => player.duration)") == pytest.approx(16, abs=0.1)
    assert soundfile.read(io.BytesIO(base64.b64decode(data_of(page)["drives"][0]["audio"])))[0].std() > 0.01
    assert page.stat().st_mode & 0o777 == 0o600


def test_names_stay_text_and_each_drive_can_be_chosen(carmood, browser, wav, tmp_path):
    name = "<!--<script><img src=x onerror=alert(1)>$data.wav"
    soundfile.write(tmp_path / name, np.zeros(0), 16000)
    page = tmp_path / "both.html"
    carmood("replay", "--no-words", tmp_path / name, wav, "--report", page, "--with-audio")
    assert name in look(browser, page)
    browser.evaluate("byId('drives').selectedIndex = 1; byId('drives').dispatchEvent(new Event('change'))")
    assert browser.evaluate("[document.title, document.images.length]") == ["drive.wav", 0]


def test_levels_and_audio_keep_their_place_across_a_gap(browser, tmp_path):
    with Analyser(VOICE) as analyser:
        report = Report(analyser, with_audio=False)
        track = report.track("gap")
        for level in (0.1, 0.01):
            track.add(Audio(analyser.monitor.t, block := np.full(32000, level, np.float32)))
            for message in analyser.push(block) + analyser.handle(Gap(8 * 3600)):
                track.add(message)
        report.add(track, {})
        report.write(tmp_path / "gap.html")
    assert "16:00:04" in look(browser, tmp_path / "gap.html")
    assert browser.evaluate("[convertTime(8 * 3600 + 3, 0), levels[19] + data.quietestDb, levels[20] - 100]") == [
        3,
        -20,
        -40,
    ]


def test_two_hours_make_a_small_page_with_few_elements(browser, short, tmp_path):
    with Analyser(VOICE) as analyser:
        messages, report = list(analyser.analyse([short])), Report(analyser, with_audio=False)
    track = report.track("two hours")
    for start in range(0, 7200, 16):
        track.add(Audio(start, short))
        for each in messages:
            times = {"start": each.start + start, "end": each.end + start} if isinstance(each, Estimate) else {}
            track.add(replace(each, t=each.t + start, **times))
    report.add(track, {})
    report.write(page := tmp_path / "long.html")
    assert "2:00:00" in look(browser, page)
    assert page.stat().st_size < 1.5e6 and browser.evaluate("document.querySelectorAll('*').length") < 5000
