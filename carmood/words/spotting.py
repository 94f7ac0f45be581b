"""What the belief network makes of typed words, and why."""

import msgspec

from carmood.emotions import EMOTIONS
from carmood.words.network import BeliefNetwork, certain, length_factor

#: Learnt phrases that move the log-odds by less are not worth showing.
_LEAST_WEIGHT = 1.0


class Phrase(msgspec.Struct):
    text: str
    #: The emotion that it favours, and by how many nats over the mean of all seven.
    emotion: str
    weight: float
    negated: bool
    extent: float
    #: Whether it stands in a phrase file.
    listed: bool


class Spotted(msgspec.Struct):
    emotion: str
    probabilities: dict[str, float]
    phrases: list[Phrase]

    def __str__(self) -> str:
        reasons = (
            f"{'not ' * phrase.negated}{phrase.text}: {phrase.emotion} {phrase.weight:+.1f}" for phrase in self.phrases
        )
        return f"{self.emotion:8} {self.probabilities[self.emotion]:.2f}  {', '.join(reasons)}".rstrip()


def spot(network: BeliefNetwork, words: list[str]) -> Spotted:
    scores = network.infer(certain(words))
    factor, phrases = length_factor(len(words)), []
    for found in network.spotter.spot(words):
        weights = network.weights(found).tolist()
        weight = factor * (max(weights) - sum(weights) / len(weights))
        if found.emotion or weight >= _LEAST_WEIGHT:
            text, emotion = " ".join(found.words).strip(), EMOTIONS[weights.index(max(weights))]
            phrases.append(Phrase(text, emotion, round(weight, 2), found.negated, found.extent, bool(found.emotion)))
    return Spotted(EMOTIONS[scores.argmax()], dict(zip(EMOTIONS, scores.round(5).tolist(), strict=True)), phrases)
