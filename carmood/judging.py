"""Judging: observations become messages. It needs no audio, so it is cheap to run again with other settings."""

import numpy as np

from carmood.bundle import Bundle
from carmood.classifiers.mlp import log_softmax
from carmood.config import DriverSettings
from carmood.driver.state import Driver, DriverState, weight_of
from carmood.emotions import EMOTIONS
from carmood.fusion.verdict import judge, named
from carmood.fusion.voice import fuse_voice
from carmood.fusion.words import fuse, words_evidence
from carmood.messages import Estimate, Message, OtherSpeech, Outburst
from carmood.observations import Burst, Observation, Retraction, SetAside, Speech


class Judge:
    def __init__(self, bundle: Bundle, settings: DriverSettings, state: DriverState | None = None) -> None:
        self._bundle = bundle
        self.driver = Driver(bundle.classes, bundle.parts["mood"], settings, bundle.manifest.alerts, state)

    def __call__(self, t: float, observation: Observation) -> list[Message]:
        start, end = observation.start, observation.end
        match observation:
            case Speech():
                return self._speech(t, observation)
            case Retraction():
                return [self._retraction(t, observation)]
            case Burst(kind=kind, speaker=speaker):
                probability = round(observation.probability, 4)
                if kind == "scream":
                    self.driver.scream(t, speaker)
                return [Outburst(t=t, kind=kind, start=start, end=end, probability=probability, speaker=speaker)]
            case SetAside():
                return [OtherSpeech(t=t, start=start, end=end, why=observation.why)]

    def _speech(self, t: float, speech: Speech) -> list[Message]:
        classes, parts, words = self._bundle.classes, self._bundle.parts, speech.words
        scores, said = {name: vote.scores for name, vote in speech.votes.items()}, words.scores if words else None
        voice = fuse_voice(parts["voice"], scores)
        contrast = fuse_voice(parts["contrast"], {name: vote.compared for name, vote in speech.votes.items()})
        contrast += parts["mood"]["plain"] * (voice - contrast)
        weight = weight_of(speech.end - speech.start, speech.flaw)
        heard = self.driver.model.heard(
            t, weight, contrast, words_evidence(parts["fusion"], voice, said), speech.levels
        )
        fused = fuse(parts["fusion"], self.driver.estimate(speech.voice, voice, heard), said)
        verdict = judge(classes, np.exp(fused), speech.flaw)
        votes = {name: named(classes, np.exp(log_softmax(each))) for name, each in (scores | {"voice": voice}).items()}
        arousal = next((vote.arousal for vote in speech.votes.values() if vote.arousal is not None), None)
        if words and words.scores:
            votes["words"] = named(EMOTIONS, np.array(words.scores))
        estimate = Estimate(
            t=t,
            utterance=speech.utterance,
            start=speech.start,
            end=speech.end,
            final=words is not None,
            **verdict._asdict(),
            experts=votes,
            words=words.status if words else "pending",
            snr_db=round(speech.snr_db, 1),
            speaker="driver" if speech.voice.whose == "driver" else "unknown",
            arousal=None if arousal is None else round(arousal, 3),
        )
        return [estimate, *(self.driver.observe(estimate, heard, speech.voice) if estimate.final else ())]

    def _retraction(self, t: float, retraction: Retraction) -> Estimate:
        """It favours nothing, so a client that does not know `retracted` is not misled."""
        classes = self._bundle.classes
        even = named(classes, np.full(len(classes), 1 / len(classes)))
        return Estimate(
            t=t,
            utterance=retraction.utterance,
            start=retraction.start,
            end=retraction.end,
            final=True,
            emotion=None,
            probabilities=even,
            reason="low_confidence",
            experts={"voice": even},
            words="none",
            snr_db=round(retraction.snr_db, 1),
            retracted=True,
        )
