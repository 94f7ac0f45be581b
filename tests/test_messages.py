import json
from itertools import permutations
from pathlib import Path

import pytest

from carmood.errors import CarmoodError
from carmood.messages import TOPICS, Message, OtherSpeech, Outburst, decode, encode
from tests.service.samples import ALERT, ESTIMATE, HEALTH, STATE

OUTBURST = Outburst(t=2.0, kind="scream", start=1.1, end=2.0, probability=0.9, speaker="driver")
OTHER = OtherSpeech(t=2.0, start=0.5, end=1.9, why="position")
SAMPLES = {message.topic: message for message in (ESTIMATE, STATE, ALERT, OUTBURST, OTHER, HEALTH)}


def test_every_message_type_has_a_topic_and_none_is_a_prefix_of_another():
    assert set(TOPICS.values()) == set(Message.__subclasses__())
    assert not any(one.startswith(other) for one, other in permutations(TOPICS, 2))


@pytest.mark.parametrize("topic", TOPICS)
def test_a_message_survives_the_wire(topic):
    assert decode(encode(SAMPLES[topic])) == SAMPLES[topic]
    assert {"topic", "v", "seq", "t"} <= json.loads(encode(SAMPLES[topic])).keys()


def test_unknown_fields_are_ignored():
    assert decode(json.dumps(json.loads(encode(STATE)) | {"heart_rate": 80})) == STATE


@pytest.mark.parametrize(
    ("payload", "complaint"),
    [
        (b'{"topic": "emotion.state", "v": 2}', "version 2"),
        (b'{"topic": "weather", "v": 1}', "unknown topic"),
        (b'{"topic": "emotion.state", "v": 1, "t": 0}', "missing required field"),
        (b"\xff", "no carmood message"),
    ],
)
def test_what_cannot_be_understood_is_refused(payload, complaint):
    with pytest.raises(CarmoodError, match=complaint):
        decode(payload)


@pytest.mark.parametrize("topic", TOPICS)
def test_the_protocol_page_names_every_field(topic):
    page = (Path(__file__).parents[1] / "docs" / "protocol.md").read_text()
    sections = {section.partition("\n")[0].strip("`"): section for section in page.split("\n## ")}
    described = sections["Every message"] + sections[topic]
    assert [name for name in TOPICS[topic].__struct_fields__ if f"`{name}`" not in described] == []
