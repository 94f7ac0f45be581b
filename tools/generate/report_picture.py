"""Remake docs/report.png, the README's picture of the demo's report. Needs Chromium.

python -m tools.generate.report_picture --vosk-model DIR
"""

import sys
import tempfile
from pathlib import Path

from carmood.cli import main
from tools.rigs.browser import Browser

PICTURE = Path(__file__).parents[2] / "docs" / "report.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Browser(1200, 900) as browser:
        page = Path(folder, "report.html")
        if status := main(["demo", "--speed=1000", f"--report={page}", *sys.argv[1:]]):
            sys.exit(status)
        browser.open(page)
        PICTURE.write_bytes(browser.screenshot(browser.evaluate("byId('utterances').offsetTop + 12")))
