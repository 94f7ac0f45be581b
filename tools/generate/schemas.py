"""Write each message type's JSON Schema to clients/schemas/. Run it after changing carmood/messages.py."""

import json
from pathlib import Path

from carmood.messages import TOPICS
from carmood.recording.schemas import schema_of

FOLDER = Path(__file__).parents[2] / "clients" / "schemas"

if __name__ == "__main__":
    for topic, kind in TOPICS.items():
        (FOLDER / f"{topic}.json").write_text(json.dumps(schema_of(kind), indent=2) + "\n")
