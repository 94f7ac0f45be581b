"""Replaying, comparing, classifying and exporting drives."""

from pathlib import Path

#: One driver on one microphone, made by tools/generate/demo_drive.py.
SYNTHETIC_DRIVE = Path(__file__).parent / "synthetic_drive.opus"
#: The demo: a driver, a passenger and a radio, made by tools/generate/cabin_drive.py; and its channels' roles.
CABIN_DRIVE, CABIN_ROLES = Path(__file__).parent / "cabin_drive.opus", ("driver", "cabin", "reference")
