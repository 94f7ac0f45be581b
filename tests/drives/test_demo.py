import hashlib
import os
import zipfile

from carmood.recogniser.models import CHECKSUMS, MODELS


def test_the_demo_goes_on_without_words_when_the_fetch_fails(carmood):
    ran = carmood("demo")
    assert ran.status == 0 and "synthetic" in ran.err and "going on without words" in ran.err
    assert ran.out.count("estimate") > 5 and "voice and words" not in ran.out
    assert {row["kind"] for row in carmood("demo", "--json").rows if row["topic"] == "emotion.alert"} == {
        "anger",
        "agitation",
    }


def test_the_demo_fetches_a_model_and_uses_it(carmood, vosk_model, tmp_path, monkeypatch):
    mirror = tmp_path / "no-models"
    assert os.environ["CARMOOD_VOSK_URL"] == mirror.as_uri()
    mirror.mkdir()
    with zipfile.ZipFile(mirror / f"{MODELS['en']}.zip", "w") as archive:
        for path in vosk_model.rglob("*"):
            archive.write(path, MODELS["en"] / path.relative_to(vosk_model))
    monkeypatch.setitem(CHECKSUMS, "en", hashlib.sha256(next(mirror.iterdir()).read_bytes()).hexdigest())
    ran = carmood("demo", "--json")
    assert ran.status == 0 and sum(row.get("words") == "heard" for row in ran.rows) > 1
    assert {row["why"] for row in ran.rows if row["topic"] == "speech.other"} == {"position", "loudspeaker"}
    alerts = [row for row in ran.rows if row["topic"] == "emotion.alert"]
    assert len({row["id"] for row in alerts if row["kind"] == "anger"}) == 1
    assert min(row["since"] for row in alerts) > 22 and alerts[0]["since"] < 40, "only the driver's anger counts"
