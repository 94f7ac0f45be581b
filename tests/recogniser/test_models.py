import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from carmood.cli import main
from carmood.recogniser import models
from carmood.recogniser.models import MODELS, find_model, make_overlay, models_folder


def archive(name, text="x" * 100):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for each in ("am/final.mdl", "conf/mfcc.conf"):
            file.writestr(zipfile.ZipInfo(f"{name}/{each}"), text)
    return content.getvalue()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A local stand-in for Vosk's site, which serves `site.body`. The checksums are those of `archive`'s models."""
    for language, name in MODELS.items():
        monkeypatch.setitem(models.CHECKSUMS, language, hashlib.sha256(archive(name)).hexdigest())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.code)
            self.send_header("Content-Length", str(len(server.body) + server.withheld))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.code, server.body, server.withheld = [], 200, archive(MODELS["en"]), 0
        monkeypatch.setenv("CARMOOD_VOSK_URL", f"http://127.0.0.1:{server.server_port}/models/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_fetched_once_and_then_listed(site, capsys):
    site.body = archive(MODELS["de"])
    assert [main(["models", "fetch", "--language", "de"]) for _ in range(2)] == [0, 0]
    assert site.asked == [f"/models/{MODELS['de']}.zip"]
    assert list(models_folder().iterdir()) == [find_model("de")]
    assert (find_model("de") / "am" / "final.mdl").read_text() == "x" * 100
    capsys.readouterr()
    main(["models"])
    english, german = capsys.readouterr().out.splitlines()
    assert "not here" in english
    assert str(find_model("de")) in german


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"code": 404}, "Not Found"),
        ({"withheld": 50}, "incomplete"),
        ({"body": b"<html>Sign in to this network</html>"}, "checksum"),
        ({"body": archive(MODELS["en"], "x" * 99 + "y")}, "checksum"),
        ({"body": archive(MODELS["de"])}, "checksum"),
        ({"withheld": 10**9}, "larger than"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(site, capsys, monkeypatch, fault, complaint):
    monkeypatch.setattr(models, "MAX_BYTES", 100_000)
    vars(site).update(fault)
    assert main(["models", "fetch"]) == 2
    assert complaint in capsys.readouterr().err
    assert not list(models_folder().iterdir())


def test_an_unreachable_site_names_the_other_way(site, capsys):
    site.shutdown()
    site.server_close()
    assert main(["models", "fetch"]) == 2
    assert "--vosk-model" in capsys.readouterr().err


def test_a_site_that_never_answers_is_given_up(site, capsys, monkeypatch):
    monkeypatch.setattr(models, "_TIMEOUT_S", 0.1)
    site.shutdown()
    assert main(["models", "fetch"]) == 2
    assert "timed out" in capsys.readouterr().err


def test_a_folder_can_be_the_mirror(site, tmp_path, monkeypatch):
    (tmp_path / f"{MODELS['en']}.zip").write_bytes(site.body)
    monkeypatch.setenv("CARMOOD_VOSK_URL", tmp_path.as_uri())
    assert main(["models", "fetch"]) == 0
    assert find_model("en")


@pytest.mark.parametrize(
    "files",
    [
        ("am/final.mdl", "conf/mfcc.conf", "conf/model.conf"),
        ("am/final.mdl", "conf/fbank.conf", "conf/model.conf"),
        ("final.mdl", "mfcc.conf", "HCLr.fst"),
        ("final.mdl", "fbank.conf", "HCLr.fst"),
    ],
)
def test_the_overlay_adds_our_settings_and_leaves_the_model_alone(tmp_path, monkeypatch, files):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in files:
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_text("--as=shipped")
    overlay = make_overlay(tmp_path / "model")
    assert [(overlay / name).read_text() for name in files] == [
        "--as=shipped",
        "--as=shipped\n--dither=0\n",
        "--as=shipped\n--beam=8\n--min-active=10\n--max-active=400\n" if ".conf" in files[2] else "--as=shipped",
    ]
    assert (tmp_path / "model" / files[1]).read_text() == "--as=shipped"


def test_the_model_that_the_installer_fetched_is_found_by_any_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert find_model("en") is None
    (folder := tmp_path / "share" / "carmood" / "models" / MODELS["en"]).mkdir(parents=True)
    assert find_model("en") == folder
