import re
from pathlib import Path
from typing import get_args

import cantools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.messages import ActiveAlert, Attribution, Channel, Outburst, Status
from carmood.tomlfile import load_toml
from carmood.vehicle.bridge import Bridge
from carmood.vehicle.dbc import SHIPPED, Catalogue
from carmood.vehicle.frames import make_encoders
from carmood.vehicle.quantities import read_state
from carmood.vehicle.settings import CanSettings
from tests.service.samples import HEALTH, STATE
from tests.vehicle.control_unit import crc

ROOT = Path(__file__).parents[2]
LIVE = replace(STATE, source="live", arousal=0.625)
WARNING = ActiveAlert(id=0, kind="anger", level="warning", since=1.0)
#: The manual's example.
MOOD = re.search(r"```toml\n(\[send\.Mood\].*?)```", (ROOT / "docs" / "can.md").read_text(), re.DOTALL)[1]
(SHIPPED_ENCODER,) = make_encoders(Catalogue(None), None)
SHIPPED_MESSAGE = cantools.database.load_file(SHIPPED).get_message_by_name("CarmoodState")


def sent(state):
    signals = SHIPPED_MESSAGE.decode(SHIPPED_ENCODER(read_state(state)).data)
    return {
        name: getattr(value, "name", value) for name, value in signals.items() if name not in ("Counter", "Checksum")
    }


@pytest.mark.parametrize("state", [None, replace(LIVE, source="replay"), replace(LIVE, status="stopping", valid=False)])
def test_everything_is_unknown_without_a_live_state(state):
    assert set(sent(state and replace(state, alerts=[WARNING])).values()) == {"unknown"}


@pytest.mark.parametrize(("statuses", "value"), [([], "unknown"), (["ok", "ok"], "ok"), (["ok", "dead"], "degraded")])
def test_a_failed_channel_is_sent(statuses, value):
    health = replace(HEALTH, channels=[Channel(role="cabin", status=status) for status in statuses])
    assert SHIPPED_MESSAGE.decode(SHIPPED_ENCODER(read_state(LIVE, health=health)).data)["Channels"] == value


def test_no_alert_is_said_only_with_evidence_and_of_kinds_that_can_be_raised():
    assert [sent(LIVE)[name] for name in ("Alert", "AngerAlert", "FearAlert")] == ["none", "none", "unknown"]
    assert sent(replace(LIVE, alert_kinds=[]))["Alert"] == "unknown"
    stale = sent(replace(LIVE, valid=False, status="stale"))
    assert [stale[name] for name in ("Status", "Alert", "Emotion", "Arousal")] == ["stale", *["unknown"] * 3]


def test_the_highest_alert_is_sent_even_during_a_hold():
    notice = replace(WARNING, kind="fear", level="notice")
    held = sent(replace(LIVE, valid=False, status="held", alerts=[WARNING, notice]))
    assert [held[name] for name in ("Alert", "AngerAlert", "FearAlert")] == ["warning", "warning", "notice"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([status for status in get_args(Status) if status != "stopping"]),
    st.sampled_from([None, *EMOTIONS]),
    st.sampled_from(get_args(Attribution)),
    st.floats(0, 1),
)
def test_any_state_decodes_to_itself_with_the_shipped_dbc(status, emotion, attribution, share):
    state = replace(LIVE, status=status, valid=status == "ok", emotion=emotion, attribution=attribution, arousal=share)
    signals = sent(replace(state, probabilities={emotion: share}))
    assert (signals["Status"], signals["Attribution"]) == (status, attribution)
    assert signals["Emotion"] == ((emotion or "unsure") if state.valid else "unknown")
    assert signals["Arousal"] == (round(100 * share) if state.valid else "unknown")
    assert signals["Confidence"] == (round(100 * share) if state.valid and emotion else "unknown")


def test_agitation_has_a_signal_of_its_own_and_counts_in_the_highest_alert():
    watched = replace(LIVE, alert_kinds=["anger", "agitation"])
    states = [LIVE, watched, replace(watched, alerts=[replace(WARNING, kind="agitation")])]
    assert [[sent(state)[name] for name in ("AgitationAlert", "Alert", "AngerAlert")] for state in states] == [
        ["unknown", "none", "none"],
        ["none", "none", "none"],
        ["warning", "warning", "none"],
    ]


def test_a_copy_of_the_first_shipped_dbc_is_still_filled_and_still_decodes_what_is_sent():
    first = Path(__file__).with_name("first_release.dbc")
    message = cantools.database.load_file(first).get_message_by_name("CarmoodState")
    reading = read_state(replace(LIVE, alerts=[WARNING, replace(WARNING, kind="agitation")]))
    theirs, ours = (make_encoders(Catalogue(path), None)[0](reading).data for path in (first, None))
    assert theirs.hex() == "161052503e0f0000"
    assert message.decode(ours) | {"Checksum": 0} == message.decode(theirs) | {"Checksum": 0}


@pytest.mark.parametrize(("sign", "start", "byte"), [("-", "128", 0x80), ("-", "-2", 0xFE), ("+", "-1", 0xFF)])
def test_a_start_value_is_sent_as_its_bits_whatever_its_sign(configure, vehicle_dbc, sign, start, byte):
    text = vehicle_dbc.read_text().replace("39|8@0+", f"39|8@0{sign}").replace("Spare 170", f"Spare {start}")
    vehicle_dbc.write_text(text.replace("INT 0 255", "FLOAT 0 255") + 'BA_ "GenSigStartValue" SG_ 2364539904 Level 99;')
    (encoder,) = make_encoders(Catalogue(vehicle_dbc), configure(MOOD).send)
    assert encoder(read_state(None)).data[4] == byte


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("cp1252", "\r\n"), ("utf-8-sig", "\r")])
def test_a_vehicles_own_message_is_filled_as_its_dbc_says(configure, vehicle_dbc, encoding, end):
    message = cantools.database.load_file(vehicle_dbc, strict=False).get_message_by_name("Mood")
    vehicle_dbc.write_bytes(vehicle_dbc.read_text().replace("\n", end).encode(encoding))
    (encoder,) = make_encoders(Catalogue(vehicle_dbc), configure(MOOD).send)
    frames = [encoder(read_state(state)) for state in [None] + [replace(LIVE, alerts=[WARNING])] * 16]
    unknown, angry, *_ = decoded = [message.decode(frame.data, scaling=False) for frame in frames]
    assert (unknown["Level"], unknown["Stress"]) == (7, 1023)
    assert (angry["Level"], angry["Stress"], angry["Spare"]) == (2, 625, 170)
    assert [each["Alive"] for each in decoded] == [*range(15), 0, 1]
    assert all(frame.data[7] == crc([0x12, 0x34, *frame.data[:7]]) for frame in frames)
    assert (frames[0].arbitration_id, frames[0].is_extended_id) == (0x0CF00400, True)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("send.Mood", "send.Moody", "did you mean Mood"),
        ("send.Mood", "send.Phone", "multiplexed"),
        ("send.Mood", "send.Doors", "overlapping"),
        ("Level =", "level =", "did you mean Level"),
        ('"alert"', '"alerts"', "did you mean alert"),
        ("unknown = 7, ", "", "no raw value for unknown"),
        ("warning = 2", "warnung = 2", "never 'warnung'"),
        ("unknown = 7", "unknown = 8", "does not fit the 3 bits"),
        ("unknown = 7", "unknown = 0", "same raw value"),
        ("unknown = 1023", "unknown = 0", "outside 0 to 1000"),
        ('"arousal"', '"arousal", full = 0.1', "too coarse"),
        ('"arousal"', '"arousal", full = 200', "does not fit"),
        ('checksum = "Crc"', 'checksum = "Alive"', "two jobs"),
        ('counter = "Alive"\nchecksum = "Crc"', 'counter = ""\nchecksum = "Alive"', "one whole byte"),
        ('counter = "Alive"', "", 'needs `counter`: the name of that signal, or "" for none'),
        ("[0x12, 0x34]", "0x1234", "a list of bytes"),
    ],
)
def test_a_wrong_mapping_is_refused_at_the_start_with_its_cause(configure, right, wrong, cause):
    with pytest.raises(CarmoodError, match=cause):
        Bridge(configure(MOOD.replace(right, wrong)))


def test_a_misspelt_interface_is_refused_before_anything_is_opened():
    with pytest.raises(CarmoodError, match="did you mean socketcan"):
        Bridge(CanSettings(interface="socketcann"))


def test_the_shipped_message_is_not_sent_with_an_identifier_that_the_vehicle_uses(configure, vehicle_dbc):
    vehicle_dbc.write_text(vehicle_dbc.read_text().replace("257", "1696"))
    with pytest.raises(CarmoodError, match="0x6a0, which your DBC gives to Doors"):
        Bridge(configure(""))
    vehicle_dbc.write_text(SHIPPED.read_text().replace("1696", "1000"))
    assert make_encoders(Catalogue(vehicle_dbc), None)[0](read_state(None)).arbitration_id == 1000


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 1500), st.integers(0, 9), st.sampled_from([b"", b"0", b"99", b"-", b"\xff", b'"', b"(" * 2000]))
def test_a_damaged_dbc_works_or_is_refused(tmp_path_factory, at, cut, filling):
    content, path = SHIPPED.read_bytes(), tmp_path_factory.getbasetemp() / "damaged.dbc"
    path.write_bytes(content[:at] + filling + content[at + cut :])
    try:
        (encoder,) = make_encoders(Catalogue(path), None)
    except CarmoodError as error:
        assert len(str(error)) < 1000
    else:
        assert len(encoder(read_state(LIVE)).data) == encoder.message.length


def test_the_example_config_shows_the_defaults_and_its_examples_fit_the_shipped_dbc(tmp_path):
    example = ROOT / "configs" / "can.toml"
    assert load_toml(example, CanSettings) == CanSettings()
    (path := tmp_path / "can.toml").write_text(re.sub(r"# (\[[\w.]+]|(?!dbc)\w+ = )", r"\1", example.read_text()))
    config = load_toml(path, CanSettings)
    assert [*config.hold, *config.reset, *config.mark] == ["call", "prompt", "door", "ignition", "wrong_alert"]
    assert config.hold["call"].timeout_s == config.hold["prompt"].timeout_s
    assert config.listening and config.driver
    Bridge(config)


@pytest.mark.parametrize(
    ("alert", "scream", "sent"),
    [("driver", None, "driver"), (None, "driver", "driver"), ("driver", "unknown", "unknown"), (None, None, "unknown")],
)
def test_the_speaker_is_the_driver_only_if_all_that_the_frame_warns_of_is_theirs(alert, scream, sent):
    outburst = scream and Outburst(t=1, kind="scream", start=0, end=1, probability=0.9, speaker=scream)
    reading = read_state(replace(LIVE, alerts=[replace(WARNING, speaker=alert)] if alert else []), outburst)
    assert SHIPPED_MESSAGE.decode(SHIPPED_ENCODER(reading).data)["Speaker"] == sent
