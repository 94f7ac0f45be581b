import numpy as np
import pytest

from carmood.bundle import Bundle, Manifest
from carmood.classifiers.mlp import log_softmax
from carmood.emotions import EMOTIONS


@pytest.fixture
def toy_bundle():
    """Neutral speech leads by 3 nats, speakers differ by 0.7 and utterances by 1."""
    centring = np.eye(7) - 1 / 7
    part = {"neutral_mean": 3 * centring[4], "neutral_between": 0.5 * centring, "neutral_within": centring}
    return Bundle(Manifest(name="toy", classes=EMOTIONS, experts={}), {"baseline": part})


@pytest.fixture
def utterances():
    """Voice log-probabilities of the toy bundle's speaker, with the named emotions raised by so many nats."""
    rng = np.random.default_rng(0)

    def draw(count, **raised):
        mean = np.array([3.0 * (name == "neutral") + raised.get(name, 0) for name in EMOTIONS])
        return log_softmax(mean + rng.standard_normal((count, 7)))

    return draw
