"""Recording, replaying, comparing and reporting drives."""

from pathlib import Path

#: The demo's drive, made by tools/generate/demo_drive.py.
SYNTHETIC_DRIVE = Path(__file__).parent / "synthetic_drive.opus"
