import signal

import numpy as np
import pytest

from carmood.analyser import Analyser
from carmood.config import Config, DriverSettings, WordsSettings
from carmood.events import Hold
from carmood.messages import Estimate, State

VOICE = Config(words=WordsSettings(enabled=False))


def analyse(source, config=VOICE):
    with Analyser(config) as analyser:
        return list(analyser.analyse(source))


def test_int16_and_float_arrays_give_the_same_messages(short):
    pcm = np.rint(short * 32767).astype(np.int16)
    messages = analyse([pcm])
    assert any(isinstance(each, Estimate) for each in messages)
    assert messages == analyse([pcm / 32768]) == analyse(np.array_split(pcm / np.float32(32768), 77))


def test_stray_nan_and_infinite_samples_do_no_harm(short):
    damaged = short.copy()
    damaged[5000::20011], damaged[7000::30011] = np.nan, np.inf
    clean, found = ([m for m in analyse([x]) if isinstance(m, Estimate) and m.final] for x in (short, damaged))
    assert len(found) == len(clean) > 0
    for one, other in zip(clean, found, strict=True):
        np.testing.assert_allclose([*other.probabilities.values()], [*one.probabilities.values()], atol=0.1)


def test_an_interrupt_stays_one_wherever_it_lands():
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with Analyser(VOICE) as analyser:
            analyser.push(silence := np.zeros(320, np.float32))
            for _ in range(30):
                analyser.restart()
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                    for _ in range(100_000):
                        analyser.push(silence)
    finally:
        signal.signal(signal.SIGVTALRM, handler)


def test_events_may_stand_among_the_blocks(short):
    messages = analyse([Hold(60), short])
    assert {each.status for each in messages if isinstance(each, State)} == {"held", "stopping"}


def test_a_restart_leaves_nothing_of_the_earlier_drive(short, speech, vosk_model):
    with Analyser(Config(words=WordsSettings(vosk_model=vosk_model))) as analyser:
        first = list(analyser.analyse([short[:100000]]))
        analyser.restart()
        analyser.push(speech[200000:270000])
        analyser.restart()
        assert list(analyser.analyse([short[:100000]])) == first
    assert "heard" in {each.words for each in first if isinstance(each, Estimate)}


def test_a_named_profile_is_saved_and_taken_up(tmp_path, speech):
    config = Config(words=VOICE.words, driver=DriverSettings(profile=tmp_path / "anna.json", alerts=()))
    with Analyser(config) as analyser:
        analyser.push(speech)
        learnt = analyser.monitor.known.habit
    with Analyser(config) as analyser:
        assert analyser.monitor.known.habit == learnt
    assert learnt.weight > 0
