"""Write each message type's JSON Schema to clients/schemas/. Run it after changing carmood/messages.py."""

import json
from pathlib import Path

from carmood.drives.schemas import schema_of
from carmood.messages import TOPICS

FOLDER = Path(__file__).parent.parent / "clients" / "schemas"

if __name__ == "__main__":
    for topic, kind in TOPICS.items():
        (FOLDER / f"{topic}.json").write_text(json.dumps(schema_of(kind), indent=2) + "\n")
