import base64
import io

import numpy as np
import pytest
import soundfile

from carmood.drives.player import Audio
from carmood.events import Gap
from tests.report.drives import alert, block, drive, eventful, said


def test_audio_and_words_come_only_on_request_and_then_for_the_owner_alone(carmood, wav, vosk_model):
    command = ["replay", "--vosk-model", vosk_model, wav, "--report", page := wav.with_suffix(".html")]
    finals = [row for row in carmood(*command, "--json").rows if row.get("final") and not row["retracted"]]
    shown = [each for each in block(page, "detail-0")["utterances"] if "votes" in each]
    assert [(each["start"], each["t"]) for each in shown] == [(row["start"], row["t"]) for row in finals] != []
    assert "station" not in page.read_text() and 'id="audio-0"' not in page.read_text()
    assert str(wav.parent) not in page.read_text()

    carmood(*command, "--with-audio", "--with-words")
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(block(page, "audio-0"))))
    assert len(samples) / rate == pytest.approx(16, abs=0.1) and samples.std() > 0.01
    assert "station" in page.read_text() and page.stat().st_mode & 0o777 == 0o600


def test_marks_come_first_then_alerts_outbursts_and_the_least_certain(report):
    detail = block(report({"a.wav": eventful()}), "detail-0")
    starts = [detail["utterances"][index]["start"] for index in detail["order"]]
    assert starts == [70, 20, 23, 26, 16, 13, 7, 1, 29, 10, 4]


def test_an_alert_keeps_each_level_and_is_not_blamed_on_calm_or_long_past_speech(report):
    early, late = said(5, "anger", 0.99), [said(start, "anger", 0.99) for start in (300, 306, 309)]
    changes = [alert(307.6, 307.6), alert(310.6, 307.6, "warning"), alert(320, 307.6, "warning", "expired")]
    (shown,) = block(report({"a.wav": drive(330, early, said(303), *late, *changes)}), "data")["drives"][0]["alerts"]
    assert shown["levels"] == [[307.6, "notice"], [310.6, "warning"]]
    assert shown["causes"] == [300, 306, 309]


@pytest.mark.parametrize("arousals", [(0.3, 0.2, 0.7, 0.35, 0.8, 0.9, 0.3), (None,) * 7])
def test_agitation_is_put_down_to_the_speech_that_is_more_worked_up_than_the_rest(report, arousals):
    emotions = ["neutral", "neutral", "joy", "neutral", "fear", "anger", "neutral"]
    talk = [said(100 + 3 * n, emotion, arousal=arousals[n]) for n, emotion in enumerate(emotions)]
    played = drive(130, said(1, arousal=arousals[0]), *talk, alert(113.6, 113.6, kind="agitation"))
    assert block(report({"a.wav": played}), "data")["drives"][0]["alerts"][0]["causes"] == [106, 112, 115]


def test_a_suspend_is_unknown_and_the_audio_keeps_its_place_across_it(report, analyser):
    analyser.restart()
    played = [Audio(0.0, first := np.full(32000, 0.1, np.float32)), *analyser.push(first), *analyser.handle(Gap(200))]
    played += [Audio(analyser.monitor.t, second := first / 10), *analyser.push(second)]
    for each in played:
        if hasattr(each, "valid"):
            each.valid, each.emotion = True, "neutral"
    page = report({"a.wav": played})
    detail = block(page, "detail-0")
    assert [name for _, name, _ in detail["states"]] == ["neutral", "gap", "neutral"]
    assert block(page, "data")["drives"][0]["valid"] == pytest.approx(4, abs=0.6)
    assert detail["stretches"] == [[0, 0], [202, 2]]
    assert list(base64.b64decode(detail["levels"])[19:21]) == [80, 60]


def test_labels_that_cannot_be_read_or_are_another_drives_are_never_saved_over(report, tmp_path, caplog):
    (tmp_path / "a.csv").write_text("start,end,emotion\n1,2,grumpy\n")
    page = report({name: drive(2) for name in ("a.wav", "b.flac", "b.wav")})
    faults = [each["labelling"]["fault"] for each in block(page, "data")["drives"]]
    assert "grumpy" in faults[0] and "grumpy" in caplog.text
    assert faults[1] is None and "b.flac" in faults[2]
