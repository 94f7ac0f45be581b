import pytest
from cantools.autosar import check_profile2_crc, check_profile5_crc
from msgspec.structs import replace

from carmood.errors import CarmoodError
from carmood.vehicle.checksums import CHECKSUMS
from carmood.vehicle.dbc import Catalogue
from carmood.vehicle.frames import make_encoders
from carmood.vehicle.quantities import read_state
from tests.service.samples import STATE

DBC = """
BO_ 1 Short: 8 Mood
 SG_ Crc : 0|8@1+ (1,0) [0|255] "" Body
 SG_ Alive : 8|4@1+ (1,0) [0|15] "" Body
 SG_ Beside : 12|4@1+ (1,0) [0|15] "" Body
 SG_ Level : 24|8@1+ (1,0) [0|255] "" Body
BO_ 2 Long: 8 Mood
 SG_ Crc : 0|16@1+ (1,0) [0|0] "" Body
 SG_ Alive : 16|8@1+ (1,0) [0|0] "" Body
 SG_ Level : 24|8@1+ (1,0) [0|255] "" Body
"""
IDS = list(range(100, 116))


@pytest.fixture
def frames(configure, vehicle_dbc):
    def frames(profile, data_id, count=1, message="Short", signal="Level", counter="Alive"):
        vehicle_dbc.write_text(DBC)
        settings = configure(
            f'[send.{message}]\ncounter = "{counter}"\nchecksum = "Crc"\nalgorithm = "e2e_profile_{profile}"\n'
            f'data_id = {data_id}\nsignals.{signal} = {{ quantity = "status", values = {{ unknown = 0, ok = 9 }} }}'
        )
        (encoder,) = make_encoders(Catalogue(vehicle_dbc), settings.send)
        return [bytes(encoder(read_state(replace(STATE, source="live"))).data) for _ in range(count)]

    return frames


def test_the_plain_checksums_give_their_published_check_values():
    checks = {"crc8_sae_j1850": 0x4B, "crc8_autosar": 0xDF, "xor": 0x31, "sum": 0xDD}
    assert {name: CHECKSUMS[name](b"123456789") for name in checks} == checks


# These checksums are those that the library autosar-e2e 1.0.0 gives the same frames.
@pytest.mark.parametrize(
    ("variant", "nibble", "checksums"),
    [
        ("1a", 0x0, "d18c6b36b8e5025f035eb9e46a37d0"),
        ("1b", 0x0, "d31f69a5ba7600cc01cdbb7768a4d2"),
        ("1c", 0x10, "376a8dd05e03e4b9e5b85f028cd136"),
    ],
)
def test_profile_1_counts_to_14_and_agrees_with_another_implementation(frames, variant, nibble, checksums):
    expected = [bytes([crc, nibble | count, 0, 9, 0, 0, 0, 0]) for count, crc in enumerate(bytes.fromhex(checksums))]
    assert frames(variant, 0x123, 16) == [*expected, expected[0]]


def test_profile_2_passes_the_check_of_cantools(frames):
    sent = frames(2, IDS, 17)
    assert [frame[1] for frame in sent] == [*range(16), 0]
    assert all(check_profile2_crc(frame, IDS[frame[1]]) for frame in sent)


def test_profile_5_passes_the_check_of_cantools(frames):
    sent = frames(5, 0x1234, 257, "Long")
    assert [frame[2] for frame in sent] == [*range(256), 0]
    assert all(check_profile5_crc(frame, 0x1234) for frame in sent)


@pytest.mark.parametrize(
    ("profile", "data_id", "changes", "cause"),
    [
        ("1a", [1, 2], {}, "one number, from 0 to 0xffff"),
        ("1c", 0x1000, {}, "from 0 to 0xfff"),
        ("1c", 1, {"signal": "Beside"}, "bits 12 to 15, where Beside is"),
        ("1a", 1, {"counter": ""}, "a counter of 4 bits"),
        (2, [1, 2], {}, "a list of 16 bytes"),
        (2, IDS, {"counter": "Beside"}, "the counter in bits 8 to 11"),
        (5, 1, {}, "two whole bytes"),
        (5, 1, {"message": "Long", "counter": "Level", "signal": "Alive"}, "the byte after the checksum"),
    ],
)
def test_what_no_receiver_of_the_profile_would_accept_is_refused(frames, profile, data_id, changes, cause):
    with pytest.raises(CarmoodError, match=cause):
        frames(profile, data_id, **changes)
