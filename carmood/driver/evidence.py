"""What one voice has lately said of its speaker's emotion."""

import math
from collections.abc import Sequence

import msgspec

from carmood.driver.alerts import Score
from carmood.emotions import NEUTRAL
from carmood.messages import Estimate, Probabilities

#: The weight of "any emotion" in the state, which keeps thin evidence from looking sure.
PRIOR_WEIGHT = 0.25
#: The share of its weight that earlier evidence keeps at each utterance, so that the state follows fast talk too.
CARRY = 0.7
#: The state names an emotion from this probability on.
NAMING_PROBABILITY = 0.5
#: What a scream may mean. It does not say which.
SCREAMED = ("anger", "fear", "surprise")


class Evidence(msgspec.Struct):
    #: When the newest came.
    t: float = -math.inf
    #: Whether it may be the driver's, and so reach the state and the alerts.
    counts: bool = True
    weights: dict[str, float] = {}
    arousal: float | None = None
    #: Emotion -> when a sure estimate last named it.
    named: dict[str, float] = {}
    #: Kind of alert -> its score, as it stood at `t`.
    scores: dict[str, Score] = {}

    def add(self, estimate: Estimate, weight: float, decay: float) -> None:
        """Earlier evidence first shrinks by the factor `decay`."""
        if estimate.arousal is not None:
            earlier = 0.0 if self.arousal is None else decay * CARRY * sum(self.weights.values())
            self.arousal = (earlier * (self.arousal or 0.0) + weight * estimate.arousal) / (earlier + weight)
        for name, probability in estimate.probabilities.items():
            self.weights[name] = self.weights.get(name, 0.0) * decay * CARRY + weight * probability
        if estimate.emotion:
            self.named[estimate.emotion] = estimate.t

    def scream(self, classes: Sequence[str], decay: float) -> None:
        """Whatever calm came before is over."""
        meant = [name for name in classes if name in SCREAMED] or [name for name in classes if name != NEUTRAL]
        self.weights = {name: self.weights.get(name, 0.0) * decay * CARRY + 1 / len(meant) for name in meant}
        self.named.pop(NEUTRAL, None)
        self.arousal = 1.0

    def probabilities(self, classes: Sequence[str]) -> Probabilities:
        total, prior = sum(self.weights.values()) + PRIOR_WEIGHT, PRIOR_WEIGHT / len(classes)
        return {name: round((self.weights.get(name, 0.0) + prior) / total, 4) for name in classes}

    def emotion(self, probabilities: Probabilities, since: float) -> str | None:
        """The likeliest, if it is likely enough and a sure estimate has named it `since` then."""
        likeliest = max(probabilities, key=probabilities.__getitem__)
        named_lately = self.named.get(likeliest, -math.inf) >= since
        return likeliest if named_lately and probabilities[likeliest] >= NAMING_PROBABILITY else None
