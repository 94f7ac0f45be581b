import pytest

from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.report.page import Report
from tests.drives.conftest import angry, carmood, own_home, short, wav  # noqa: F401
from tests.drives.test_summary import vans  # noqa: F401
from tests.needs import need
from tools.rigs.browser import PROGRAMS, Browser, installed


@pytest.fixture(scope="module")
def browsers():
    """Each starts once, when it is first asked for."""
    started = {}

    def get(name):
        need(installed(name), f"{PROGRAMS[name]} is not installed")
        if name not in started:
            started[name] = Browser(name)
        return started[name]

    yield get
    for each in started.values():
        each.__exit__()


@pytest.fixture
def browser(request, browsers, tmp_path):
    """Chromium, unless the test names another. The page must throw nothing, and ask for nothing but itself."""
    browser = browsers(getattr(request, "param", "chromium"))
    (tmp_path / "downloads").mkdir()
    browser.download_into(tmp_path / "downloads")
    browser.resize(1280, 900)
    yield browser
    browser.evaluate("localStorage.clear()")
    assert not [each["params"]["text"] for each in browser.events if each["method"] == "log.entryAdded"]
    asked = [each["params"]["request"]["url"] for each in browser.events if "request" in each["params"]]
    assert all(url.startswith(("blob:", "data:", tmp_path.as_uri())) for url in asked)


@pytest.fixture(scope="module")
def analyser():
    with Analyser(Config(words=WordsSettings(enabled=False))) as analyser:
        yield analyser


@pytest.fixture
def report(analyser, tmp_path):
    """Write the page of constructed drives, given as name -> what was played."""

    def write(drives, texts=None, with_audio=False):
        report = Report(analyser, [tmp_path / name for name in drives], with_audio=with_audio)
        for name, played in drives.items():
            if not (path := tmp_path / name).exists():
                path.parent.mkdir(exist_ok=True)
                path.write_text(name)
            track = report.track(path)
            for item in played:
                track.add(item)
            report.add(path, track, texts or {})
        assert report.write(tmp_path / "report.html")
        return tmp_path / "report.html"

    return write
