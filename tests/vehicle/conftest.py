import pytest

from carmood.tomlfile import load_toml
from carmood.vehicle.settings import CanSettings

VEHICLE_DBC = """VERSION ""
NS_ :
BS_:
BU_: Body Mood
BO_ 2364539904 Mood: 8 Mood
 SG_ Level : 7|3@0+ (1,0) [0|7] "" Body
 SG_ Stress : 11|10@0+ (0.1,0) [0|100] "%" Body
 SG_ Spare : 39|8@0+ (1,0) [0|255] "" Body
 SG_ Alive : 51|4@0+ (1,0) [0|14] "" Body
 SG_ Crc : 63|8@0+ (1,0) [0|255] "" Body
BO_ 256 Phone: 2 Body
 SG_ Page M : 0|8@1+ (1,0) [0|255] "" Mood
 SG_ Call m1 : 8|2@1+ (1,0) [0|3] "" Mood
 SG_ Volume m2 : 8|8@1+ (1,0) [0|255] "" Mood
BO_ 257 Doors: 1 Body
 SG_ Driver : 0|1@1+ (1,0) [0|1] "" Mood
 SG_ Overlapping : 0|4@1+ (1,0) [0|15] "" Mood
CM_ SG_ 257 Driver "Fahrertür";
BA_DEF_ SG_ "GenSigStartValue" INT 0 255;
BA_DEF_DEF_ "GenSigStartValue" 0;
BA_ "GenSigStartValue" SG_ 2364539904 Spare 170;
VAL_ 256 Call 0 "Idle" 1 "Ringing" 2 "In Call" 3 "SNA" ;
"""


@pytest.fixture
def vehicle_dbc(tmp_path):
    (path := tmp_path / "vehicle.dbc").write_text(VEHICLE_DBC)
    return path


@pytest.fixture
def configure(tmp_path, vehicle_dbc):
    """Settings from TOML text, with a vehicle's own DBC."""

    def configure(text):
        (path := tmp_path / "can.toml").write_text(f'dbc = "vehicle.dbc"\n{text}')
        return load_toml(path, CanSettings)

    return configure
