"""The real process on a virtual microphone of three channels."""

import numpy as np
import soundfile

from carmood.drives import CABIN_DRIVE
from carmood.messages import Estimate, Health, OtherSpeech, State
from carmood.sound import RATE
from tests.needs import need
from tools.rigs import virtual_microphone
from tools.rigs.live_daemon import PATIENT, LiveDaemon
from tools.rigs.virtual_microphone import VirtualMicrophone


def test_the_passenger_and_the_radio_are_set_aside_live_and_the_driver_is_heard():
    need(virtual_microphone.available(), "PulseAudio is not installed")
    drive = soundfile.read(CABIN_DRIVE, dtype="float32")[0]
    # The passenger, the radio and then the driver, each with the noise before them.
    spans = (3.9, 6.8), (15.0, 21.5), (21.5, 25.4)
    played = np.concatenate([drive[round(start * RATE) : round(end * RATE)] for start, end in spans])
    options = "--roles", "driver,cabin,reference", "--no-words"
    with VirtualMicrophone(channels=3) as microphone, LiveDaemon(microphone, *options, program=PATIENT) as daemon:
        daemon.expect(Health, lambda each: each.microphone != "starting")
        microphone.play(played)
        estimate = daemon.expect(Estimate, final=True, retracted=False)
        state = daemon.expect(State, valid=True)
    others = [each for each in daemon.heard if isinstance(each, OtherSpeech)]
    assert others[0].why == "position" and {each.why for each in others[1:]} == {"loudspeaker"}
    assert estimate.speaker == "driver" and estimate.start > others[0].start + 8
    assert state.attribution == "position"
