"""Remake docs/report.png, the picture of the demo's report. Needs Debian's chromium-driver.

python -m tools.generate.report_picture --vosk-model DIR
"""

import sys
import tempfile
from pathlib import Path

from carmood.cli import main
from tools.rigs.browser import Browser

PICTURE = Path(__file__).parents[2] / "docs" / "report.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        if status := main(["demo", "--speed=1000", f"--report={page}", "--with-audio", "--with-words", *sys.argv[1:]]):
            sys.exit(status)
        with Browser("chromium", 1400, 860) as browser:
            browser.open(page)
            PICTURE.write_bytes(browser.screenshot())
