"""The loop on a clock of the test's own."""

from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.messages import State
from carmood.service.daemon import Daemon
from carmood.sound import RATE
from tools.rigs.fed_microphone import FedMicrophone


def test_a_state_decided_just_before_a_suspend_is_not_sent_after_it(talk):
    class Suspended(Analyser):
        def push(self, samples):
            messages = super().push(samples)
            if any(isinstance(message, State) and message.valid for message in messages):
                microphone.now += 3600
            else:
                microphone.feed(talk[round(microphone.now * RATE) :][: RATE // 2])
            return messages

    sent = []
    with Suspended(Config(words=WordsSettings(enabled=False))) as analyser, FedMicrophone() as microphone:
        microphone.feed(talk[: RATE // 2])
        Daemon(analyser, microphone, observe=sent.append).run(seconds=3600)
    states = [message for message in sent if isinstance(message, State)]
    assert not any(state.valid for state in states)
    assert [state.status for state in states[-2:]] == ["no_evidence", "stopping"]
    assert states[-2].t > 3600
