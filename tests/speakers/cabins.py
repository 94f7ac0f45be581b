"""Short takes in simulated cabins, with the synthetic drive's voice."""

import numpy as np

from carmood.bundle import load_bundle
from carmood.channels.cues import OWN
from carmood.channels.microphones import Microphones
from carmood.corpora.noise import rms, road
from carmood.sound import RATE
from carmood.sound.detector import STEP
from carmood.speakers.place import Place

LEVEL = 0.04

NETWORK = load_bundle().parts["seats"]


def talk(speech, seconds, start_s=0):
    """Speech without pauses."""
    steps = speech[: len(speech) // STEP * STEP].reshape(-1, STEP)
    loud = steps[steps.std(axis=1) > 0.4 * rms(speech)].ravel()[round(start_s * RATE) :][: round(seconds * RATE)]
    return loud * (LEVEL / rms(loud))


def take(cabin, seconds, *sentences, snr_db=13):
    """(samples, microphones) of road noise, and of each (start in seconds, seat, speech)."""
    rng = np.random.default_rng(cabin.seed)
    heard = cabin.diffuse(rng, road(rng, 3 * RATE), round(seconds * RATE)) * LEVEL * 10 ** (-snr_db / 20)
    for start_s, seat, speech in sentences:
        said = cabin.say(rng, seat, speech)
        heard[round(start_s * RATE) :][: len(said)] += said
    return heard.astype(np.float32)


def roles_of(heard):
    return ("driver", *["cabin"] * (heard.shape[1] - 1))


def utterance(cues, start_s, end_s):
    """The cues of a stretch that is all speech, and its probabilities."""
    cues = cues[round(start_s * RATE / STEP) : round(end_s * RATE / STEP)]
    return cues, np.ones(len(cues), np.float32)


def whose(heard, roles, *spans):
    """The verdict on each (start, end) in turn, from a fresh start."""
    cues, place = Microphones(roles, heard.shape[1])(heard)[1], Place(NETWORK, roles)
    assert np.isfinite(cues).all() and cues[:, OWN].max() <= 1
    verdicts = []
    for span in spans:
        verdicts.append(place.whose(*utterance(cues, *span)))
        place.learn(*utterance(cues, *span))
    return verdicts
